package hook

import (
	"context"
	"errors"
	"fmt"
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/git"
	"jevctl/hook/verify"
)

// stop verifies the task if it should be, and then ends it or sends it back.
func (h Handler) stop(ctx context.Context, e event) (reply, error) {
	settings, task := h.settings(), taskstate.Of(h.Home, e.TurnID)
	state, loadErr := task.Load()
	if !settings.Enabled {
		if loadErr != nil {
			return reply{}, nil
		}
		return reply{}, h.end(task, unverified(state, record.UnverifiedOff), record.EndingStop)
	}
	summary, agentErr := h.summary(ctx, e.TurnID)
	if task.Ended() {
		// Another hook kept the turn going after its result was recorded.
		return tell(summary, nil, settings), nil
	}
	if loadErr != nil {
		// With no count of its corrections, the task must never be sent back.
		state = unverified(newState(e), record.UnverifiedNoSnapshot)
		if err := task.Save(state); err != nil {
			return tell(summary, &state.Record, settings), err
		}
	}
	if state.Record.Unverified == "" {
		summary = h.completed(summary, state)
	}
	state.Record.Routed = state.Record.Routed || summary.Routed

	var err error
	switch {
	case agentErr != nil:
		state = unverified(state, record.UnverifiedAgentDown)
	case settings.Verify.Mode == config.ModeOff:
		state = unverified(state, record.UnverifiedOff)
	case settings.Verify.Mode == config.ModeRouted && !state.Record.Routed:
		state = unverified(state, record.UnverifiedNotRouted)
	case state.Record.Unverified == record.UnverifiedNotRouted:
		// Routing began after the task did, so its start was not noted.
		state = unverified(state, record.UnverifiedNoSnapshot)
	case state.Record.Unverified != "":
		state = unverified(state, state.Record.Unverified)
	default:
		var block reply
		if block, err = h.verifyTask(ctx, e, settings, summary, &state); block.Decision != "" {
			return block, err
		}
	}
	ending := record.EndingStop
	if state.Record.Unverified == record.UnverifiedInterrupted {
		ending = record.EndingInterrupted
	}
	return h.withLimits(e, summary.Limits, tell(summary, &state.Record, settings)), errors.Join(err, h.end(task, state, ending))
}

// verifyTask puts the result of one verification in state. If the task goes
// back to the worker, it returns the reply that blocks the Stop.
func (h Handler) verifyTask(ctx context.Context, e event, settings config.Settings, summary record.TaskSummary, state *taskstate.State) (reply, error) {
	task := taskstate.Of(h.Home, e.TurnID)
	// The attempt that the eligibility was meant for is over.
	taskstate.SpendFrontier(h.Home, e.TurnID)
	// From here on, an interrupt's record knows that the task was routed.
	if err := task.Save(*state); err != nil {
		*state = unverified(*state, record.UnverifiedNoSnapshot)
		return reply{}, err
	}
	job, reason, err := h.prepare(ctx, e, settings, task)
	if reason != "" {
		*state = unverified(*state, reason)
		return reply{}, err
	}
	watched, cancel := h.whileWanted(ctx, e.TurnID)
	defer cancel()
	started := time.Now()
	result := h.Verify(watched, job)
	conclude(&state.Record, result, time.Since(started))
	if errors.Is(context.Cause(watched), errSwitchedOff) {
		*state = unverified(*state, record.UnverifiedOff)
	}
	if result.Problem != "" {
		err = fmt.Errorf("%s: %s", result.Unverified, result.Problem)
	}

	if state.Record.Verification != record.VerdictFail || state.Record.TakeoverCause != "" || asksUser(e.LastMessage) {
		return reply{}, err
	}
	// Much may have changed while the user waited.
	if _, up := h.status(watched); !up || h.unwanted(e.TurnID) != nil {
		return reply{}, nil
	}
	next, frontier := sendBack(*state, result, summary, settings)
	// Only a count that is on the disk can end the loop.
	if err := task.Save(next); err != nil {
		return reply{}, err
	}
	if frontier {
		err = task.OpenFrontier(frontierReason)
	}
	return blockWith(next.Record, result, settings), err
}

func (h Handler) prepare(ctx context.Context, e event, settings config.Settings, task taskstate.Task) (verify.Job, record.Unverified, error) {
	n, err := loadNote(task)
	if err != nil {
		return verify.Job{}, record.UnverifiedNoSnapshot, err
	}
	turn, rights, err := readTurn(e)
	if err != nil {
		return verify.Job{}, record.UnverifiedUnknownRights, err
	}
	status, up := h.status(ctx)
	if !up {
		return verify.Job{}, record.UnverifiedAgentDown, nil
	}
	ctx, cancel := context.WithTimeout(ctx, noteDeadline)
	defer cancel()
	repo, err := git.Open(ctx, n.Root)
	if err != nil {
		return verify.Job{}, verify.SnapshotProblem(err), err
	}
	return verify.Job{
		Home: h.Home, Settings: settings, JudgeModel: status.ModelOf(settings, settings.Verify.Tier),
		TaskID: e.TurnID, Requests: n.Requests, Earlier: turn.Earlier, Dir: e.Dir, Rights: rights,
		Store: git.Store{Repo: repo, Dir: task.Work()}, Before: n.Before,
		Shared:  func() bool { return task.Shared() || n.Neighbours.worked() },
		Foreign: func(paths []string) []string { return rollout.File{Path: e.Transcript}.Unnamed(e.TurnID, paths) },
	}, "", nil
}

var errSwitchedOff = errors.New("switched off")

// unwanted says why nobody is waiting for a verification any more, or is nil.
func (h Handler) unwanted(taskID string) error {
	if !taskstate.Running(h.Home, taskID) {
		return context.Canceled
	}
	if settings := h.settings(); !settings.Enabled || settings.Verify.Mode == config.ModeOff {
		return errSwitchedOff
	}
	return nil
}

// whileWanted ends with an interrupt, which another process of ours receives, or with `jevctl off`.
func (h Handler) whileWanted(ctx context.Context, taskID string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			if cause := h.unwanted(taskID); cause != nil {
				cancel(cause)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// conclude makes a result the task's latest.
func conclude(r *record.Task, result verify.Result, waited time.Duration) {
	r.Verification, r.Unverified, r.EvidenceRefs = result.Verdict, result.Unverified, result.Evidence
	r.Checks, r.Sensitive, r.CriticalFailure = len(result.Checks), result.Sensitive, result.Critical()
	total := record.Millis(waited)
	if r.VerifyMS != nil {
		*total += *r.VerifyMS
	}
	r.VerifyMS = total
}
