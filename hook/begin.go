package hook

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/realpath"
	"jevctl/hook/verify"
)

// begin opens a task, or adds a steering message to the one that is running.
func (h Handler) begin(ctx context.Context, e event) error {
	settings := h.settingsIn(e.Dir)
	// A code review fires the prompt hook, but changes nothing and never fires the Stop.
	if !settings.Enabled || (rollout.File{Path: e.Transcript}).CodeReview() {
		return nil
	}
	task := taskstate.Of(h.Home, e.TurnID)
	state, err := task.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		state = newState(e)
		return errors.Join(h.open(ctx, e, settings, task, &state), h.sweep(ctx, e))
	case err != nil:
		return err
	}

	n, err := loadNote(task)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it is not to be verified
	}
	if err == nil {
		n.Requests = append(n.Requests, e.Prompt)
		err = n.save(task)
	}
	if err != nil {
		// Judged without this message, the task might be failed for obeying it.
		state.Record.Unverified = verify.SnapshotProblem(err)
		return errors.Join(err, task.Save(state), home.RemoveAll(task.Work()))
	}
	return nil
}

func newState(e event) taskstate.State {
	return taskstate.State{
		Record:  record.Task{TaskID: e.TurnID, SessionID: e.SessionID},
		Started: time.Now(), Project: taskstate.Key(realpath.Project(e.Dir)), Rollout: e.Transcript,
	}
}

// settingsIn are the settings, with the verify.mode of a thread that works in dir.
func (h Handler) settingsIn(dir string) config.Settings {
	settings := h.settings()
	settings.Verify.Mode = verify.ModeIn(settings.Verify, dir)
	return settings
}

// open saves a task that has no note yet. It touches the repository only for one that may be verified.
func (h Handler) open(ctx context.Context, e event, settings config.Settings, task taskstate.Task, state *taskstate.State) error {
	turn, rights, unknownRights := readTurn(e)
	if e.Name == eventStop && !turn.Started.IsZero() {
		state.Started = turn.Started
	}
	reason := h.admit(ctx, e, settings, turn)
	var err error
	if reason == "" && unknownRights != nil {
		reason, err = record.UnverifiedUnknownRights, unknownRights
	}
	state.Record.Unverified = reason
	// Saved before the slow part, so that an interrupt during it finds a task to record.
	if err := task.Save(*state); err != nil {
		state.Record.Unverified = cmp.Or(reason, record.UnverifiedNoSnapshot)
		return err
	}
	if h.meet(task, *state); reason != "" {
		return err
	}
	if state.Record.Unverified, err = takeNote(ctx, e, settings.Verify, turn, rights, task); state.Record.Unverified != "" {
		err = errors.Join(err, task.Save(*state), home.RemoveAll(task.Work()))
	}
	return err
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

// readTurn takes the thread's rights from its rollout, which, unlike anything
// that reaches the agent, a sandboxed command cannot write.
func readTurn(e event) (rollout.Turn, cli.Rights, error) {
	turn, err := rollout.File{Path: e.Transcript}.Turn(e.TurnID)
	if err != nil {
		return turn, cli.Rights{}, err
	}
	rights, err := cli.ThreadRights(turn.Permissions, e.Dir, !turn.NetworkFiltered)
	return turn, rights, err
}
