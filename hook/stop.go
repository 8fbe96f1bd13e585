package hook

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	settings, task := h.settingsIn(e.Dir), taskstate.Of(h.Home, e.TurnID)
	state, err := task.Load()
	if !settings.Enabled {
		if err != nil {
			return reply{}, nil
		}
		return reply{}, h.end(task, unverified(state, record.UnverifiedOff), record.EndingStop)
	}
	summary, agentErr := h.summary(ctx, e.TurnID)
	switch ended := task.Ended(); {
	case ended && !reopen(task, &state):
		return tell(summary, nil, settings), nil
	case ended:
		if _, err = loadNote(task); err != nil {
			err = h.open(ctx, e, settings, task, &state)
		}
	case errors.Is(err, fs.ErrNotExist):
		state = newState(e)
		err = errors.Join(h.open(ctx, e, settings, task, &state), h.sweep(ctx, e))
	case err != nil:
		// With no count of its corrections, the task must never be sent back.
		state = unverified(newState(e), record.UnverifiedNoSnapshot)
	}
	if state.Record.Unverified == "" {
		summary = h.completed(summary, state)
	}
	r := &state.Record
	r.Routed, r.Lighter = r.Routed || summary.Routed, r.Lighter || summary.Lighter
	writes, unread := rollout.File{Path: e.Transcript}.Writes(state.Started)

	reason := r.Unverified
	switch {
	case unread == nil && writes.None():
		reason = record.UnverifiedNoChange
	case agentErr != nil:
		reason = record.UnverifiedAgentDown
	case settings.Verify.Mode == config.ModeOff:
		reason = record.UnverifiedOff
	case settings.Verify.Mode == config.ModeRouted && !r.Lighter:
		reason = record.UnverifiedNotRouted
	case reason == record.UnverifiedNotRouted:
		// Routing began after the task did, so no snapshot was taken at its start.
		reason = record.UnverifiedNoSnapshot
	}
	var block reply
	if reason != "" {
		state = unverified(state, reason)
	} else if block, err = h.verifyTask(ctx, e, settings, summary, writes, &state); block.Decision != "" {
		return block, err
	}
	ending := record.EndingStop
	if state.Record.Unverified == record.UnverifiedInterrupted {
		ending = record.EndingInterrupted
	}
	return h.withLimits(e, summary.Limits, tell(summary, &state.Record, settings)), errors.Join(err, h.end(task, state, ending))
}

// verifyTask puts the result of one verification in state. If the task goes
// back to the worker, it returns the reply that blocks the Stop.
func (h Handler) verifyTask(ctx context.Context, e event, settings config.Settings, summary record.TaskSummary, writes rollout.Writes, state *taskstate.State) (reply, error) {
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
	job.Authors.Worker, job.Authors.Others, job.Authors.Since = writes, othersWrites(task, state.Started), state.Started
	// A thread whose calls did not come through the proxy has a URL of its own.
	job.OtherProvider = job.Turn.Provider != "openai" || allCalls(summary) == 0
	watched, cancel := h.whileWanted(ctx, e)
	defer cancel()
	started := time.Now()
	result := h.Verify(watched, job)
	conclude(&state.Record, result, time.Since(started))
	if errors.Is(context.Cause(watched), errSwitchedOff) {
		*state = unverified(*state, record.UnverifiedOff)
	}
	if len(result.Changed) > 0 || result.Problem != "" {
		err = verify.SaveDetails(h.Home, e.TurnID, result)
	}
	if result.Problem != "" {
		err = fmt.Errorf("%s: %s", result.Unverified, result.Problem)
	}

	if state.Record.Verification != record.VerdictFail || state.Record.TakeoverCause != "" || asksUser(e.LastMessage) {
		return reply{}, err
	}
	// Much may have changed while the user waited.
	if _, up := h.status(watched); !up || h.unwanted(e) != nil {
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
	turn.Requests = n.Requests
	return verify.Job{
		Home: h.Home, Settings: settings, JudgeModel: status.ModelOf(settings, settings.Verify.Tier),
		TaskID: e.TurnID, Turn: turn, Dir: e.Dir, Rights: rights,
		Store: git.Store{Repo: repo, Dir: task.Work()}, Before: n.Before,
		Authors: &verify.Authors{FromCommit: n.FromCommit},
	}, "", nil
}

var errSwitchedOff = errors.New("switched off")

// unwanted says why nobody is waiting for a verification any more, or is nil.
func (h Handler) unwanted(e event) error {
	if !taskstate.Running(h.Home, e.TurnID) {
		return context.Canceled
	}
	if settings := h.settingsIn(e.Dir); !settings.Enabled || settings.Verify.Mode == config.ModeOff {
		return errSwitchedOff
	}
	return nil
}

// whileWanted ends with an interrupt, which another process of ours receives, or with `jevctl off`.
func (h Handler) whileWanted(ctx context.Context, e event) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			if cause := h.unwanted(e); cause != nil {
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
	r.OldFailures = result.OldFailures()
	total := record.Millis(waited)
	if r.VerifyMS != nil {
		*total += *r.VerifyMS
	}
	r.VerifyMS = total
}
