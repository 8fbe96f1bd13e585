package hook

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git"
	"jevctl/hook/verify"
)

// begin opens a task. It touches the repository only for one that may be verified.
func (h Handler) begin(ctx context.Context, e event) error {
	settings := h.settingsIn(e.Dir)
	// A code review fires the prompt hook, but changes nothing and never fires the Stop.
	if !settings.Enabled || e.thread().CodeReview() {
		return nil
	}
	t, err := h.load(taskstate.Of(h.Home, e.TurnID))
	if !errors.Is(err, fs.ErrNotExist) {
		return err // the prompt steers a task that is running
	}
	turn := e.thread().Turn(e.TurnID)
	skip := h.admit(ctx, e, settings, turn)
	if turn.Goal != "" || len(turn.Requests) > 0 {
		// The prompt steers work whose start we missed. A snapshot would hide what that has written.
		if writes, _ := e.thread().Writes(turn.Started); !writes.None() {
			return errors.Join(t.start(e, turn.Started, skip), h.sweep(ctx, e))
		}
	}
	// Saved before the slow part, so that an interrupt during it finds a task to record.
	if err = t.start(e, time.Now(), cmp.Or(skip, record.UnverifiedNoSnapshot)); err == nil && skip == "" {
		err = t.snapshot(ctx, e, settings, turn)
	}
	return errors.Join(err, h.sweep(ctx, e))
}

// admit says why a task will not be verified, if that is known from its start.
func (h Handler) admit(ctx context.Context, e event, settings config.Settings, turn rollout.Turn) record.Unverified {
	unrouted := func() bool {
		return settings.Verify.Mode == config.ModeRouted && !router.MayRoute(&settings, e.SessionID, codex.Pair{Model: e.Model, Effort: turn.Effort}, e.Dir)
	}
	switch {
	case settings.Verify.Mode == config.ModeOff:
		return record.UnverifiedOff
	case unrouted():
		return record.UnverifiedNotRouted
	}
	status, up := h.status(ctx)
	if !up {
		return record.UnverifiedAgentDown
	}
	// This is the baseline, if the settings name none.
	if settings.Router.Tiers.Terra.Model = status.ModelOf(settings, config.Terra); unrouted() {
		return record.UnverifiedNotRouted
	}
	return ""
}

// snapshot keeps the work tree as the task finds it, or the reason why it cannot be verified.
func (t *task) snapshot(ctx context.Context, e event, settings config.Settings, turn rollout.Turn) error {
	ctx, cancel := context.WithTimeout(ctx, gitDeadline)
	defer cancel()
	job, reason, err := t.job(ctx, e, settings, turn)
	if reason == "" {
		if t.Before, err = job.Store.Snapshot(ctx); err != nil {
			reason = verify.SnapshotProblem(err)
			_ = t.DropWork() // or it goes with the task
		}
	}
	t.Record.Unverified = reason
	return errors.Join(err, t.save())
}

// job describes the task for a verification, or says why there can be none.
func (t *task) job(ctx context.Context, e event, settings config.Settings, turn rollout.Turn) (verify.Job, record.Unverified, error) {
	// The rights come from the rollout, which, unlike anything that reaches the agent, a sandboxed command cannot write.
	rights, err := cli.ThreadRights(turn.Permissions, e.Dir, !turn.NetworkFiltered)
	if err != nil {
		return verify.Job{}, record.UnverifiedUnknownRights, err
	}
	ctx, cancel := context.WithTimeout(ctx, gitDeadline)
	defer cancel()
	repo, err := git.Open(ctx, cmp.Or(t.Root, verify.Scope(settings.Verify, e.Dir)), usercodex.Writable(t.Home))
	switch {
	case err != nil:
		return verify.Job{}, verify.SnapshotProblem(err), err
	case rights.Hides(repo.Root): // the sandbox can read our home, so a copy there would give those files away
		return verify.Job{}, record.UnverifiedHiddenFiles, nil
	case len(strings.Join(turn.Requests, "")) > verify.MaxRequest:
		return verify.Job{}, record.UnverifiedTooLarge, nil
	}
	t.Root = repo.Root
	return verify.Job{
		Home: t.Home, Settings: settings, TaskID: e.TurnID, Turn: turn, Dir: e.Dir, Rights: rights,
		Store: git.Store{Repo: repo, Dir: t.Work()}, Before: t.Before,
	}, "", nil
}
