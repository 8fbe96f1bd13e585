package hook

import (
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
	settings := h.settings()
	if !settings.Enabled {
		return nil
	}
	task := taskstate.Of(h.Home, e.TurnID)
	state, err := task.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.Join(h.open(ctx, e, settings, task), h.sweep(ctx, e))
	case err != nil || task.Ended() || state.Record.Unverified != "":
		return err
	}

	n, err := loadNote(task)
	if err == nil {
		n.Requests = append(n.Requests, e.Prompt)
		err = n.save(task)
	}
	if err != nil {
		// Judged without this message, the task might be failed for obeying it.
		state.Record.Unverified = verify.SnapshotProblem(err)
		return errors.Join(err, task.Save(state))
	}
	return nil
}

func newState(e event) taskstate.State {
	return taskstate.State{
		Record:  record.Task{TaskID: e.TurnID, SessionID: e.SessionID},
		Started: time.Now(), Project: taskstate.Key(realpath.Project(e.Dir)), Rollout: e.Transcript,
	}
}

// open saves a new task. It touches the repository only for one that may be verified.
func (h Handler) open(ctx context.Context, e event, settings config.Settings, task taskstate.Task) error {
	state := newState(e)
	rights, reason, err := h.admit(ctx, e, settings)
	state.Record.Unverified = reason
	// Saved before the slow part, so that an interrupt during it finds a task to record.
	if err := task.Save(state); err != nil {
		return err
	}
	if settings.Verify.Mode == config.ModeOff {
		return nil
	}
	others := h.meet(state)
	if reason != "" {
		return err
	}
	if state.Record.Unverified, err = takeNote(ctx, e, rights, task, others); state.Record.Unverified != "" {
		err = errors.Join(err, task.Save(state), home.RemoveAll(task.Work()))
	}
	return err
}

// admit returns the rights of a task that may be verified, or why it will not be.
func (h Handler) admit(ctx context.Context, e event, settings config.Settings) (cli.Rights, record.Unverified, error) {
	unrouted := func(effort string) bool {
		return settings.Verify.Mode == config.ModeRouted && !router.MayRoute(&settings, e.SessionID, codex.Pair{Model: e.Model, Effort: effort}, e.Dir)
	}
	switch {
	case settings.Verify.Mode == config.ModeOff:
		return cli.Rights{}, record.UnverifiedOff, nil
	case unrouted(""):
		return cli.Rights{}, record.UnverifiedNotRouted, nil
	}
	status, up := h.status(ctx)
	if !up {
		return cli.Rights{}, record.UnverifiedAgentDown, nil
	}
	settings.Router.Tiers.Terra.Model = status.ModelOf(settings, config.Terra) // the baseline, if the settings name none
	turn, rights, err := readTurn(e)
	if err != nil {
		return cli.Rights{}, record.UnverifiedUnknownRights, err
	}
	if unrouted(turn.Effort) {
		return cli.Rights{}, record.UnverifiedNotRouted, nil
	}
	return rights, "", nil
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
