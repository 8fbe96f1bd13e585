package hook

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
)

// unverified is the state with no verdict: an earlier FAIL was of other files.
func unverified(state taskstate.State, reason record.Unverified) taskstate.State {
	r := &state.Record
	r.Verification, r.Unverified = record.VerdictUnverified, reason
	r.EvidenceRefs, r.Checks, r.OldFailures, r.CriticalFailure = nil, 0, 0, false
	return state
}

// end writes the task's record, unless another process has. After a Stop the note stays
// until the thread moves on, since another hook may keep the turn going.
func (h Handler) end(task taskstate.Task, state taskstate.State, ending record.Ending) error {
	first, err := task.End()
	if first {
		r := state.Record
		r.Ending, r.FirstPass = ending, r.Verification == record.VerdictPass && !state.SentBack()
		state.Concluded = time.Now()
		err = errors.Join(h.append(&r), task.Save(state))
	}
	if ending != record.EndingStop {
		err = errors.Join(err, home.RemoveAll(task.Work()))
	}
	return err
}

// reopen takes up a task that has ended if its turn went on and may have changed files,
// so that its record no longer describes them.
func reopen(task taskstate.Task, state *taskstate.State) bool {
	if state.Concluded.IsZero() || !(rollout.File{Path: state.Rollout}).WentOn(state.Concluded) || task.Reopen() != nil {
		return false
	}
	state.Record.Revision++
	state.Record.Unverified = ""
	return true
}

func (h Handler) interrupt(ctx context.Context, e event) error {
	task := taskstate.Of(h.Home, e.TurnID)
	state, err := task.Load()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return h.cutShort(ctx, task, state, record.EndingInterrupted, record.UnverifiedInterrupted)
}

// cutShort ends a task that reached no Stop.
func (h Handler) cutShort(ctx context.Context, task taskstate.Task, state taskstate.State, ending record.Ending, reason record.Unverified) error {
	// Only a verdict, or the finding that nothing changed, can go out of date.
	if r := state.Record; task.Ended() && (r.Unverified != "" && r.Unverified != record.UnverifiedNoChange || !reopen(task, &state)) {
		return nil
	}
	summary, _ := h.summary(ctx, state.Record.TaskID) // with no agent, what the state knows stands
	state.Record.Routed, state.Record.Lighter = state.Record.Routed || summary.Routed, state.Record.Lighter || summary.Lighter
	return h.end(task, unverified(state, reason), ending)
}

// sweep ends and forgets the tasks that are over: the earlier ones of this
// event's session, and any that a crash left behind.
func (h Handler) sweep(ctx context.Context, e event) error {
	var errs []error
	for _, task := range taskstate.All(h.Home) {
		state, err := task.Load()
		earlier := err == nil && state.Record.SessionID == e.SessionID && state.Record.TaskID != e.TurnID
		if !earlier && !task.Stale() {
			if err == nil && task.Ended() {
				errs = append(errs, dropSnapshot(task, state))
			}
			continue
		}
		// Another session may only be asleep. The ended task stays until it is stale
		// again, so that a late Stop does not record it twice.
		forget := earlier || err != nil || task.Ended()
		if err == nil {
			errs = append(errs, h.cutShort(ctx, task, state, record.EndingAbandoned, record.UnverifiedAbandoned))
		}
		if forget {
			errs = append(errs, task.Forget())
		}
	}
	return errors.Join(errs...)
}

// dropSnapshot deletes the note of an ended task once no other hook is likely to keep its
// turn going. Its thread may stay open, or have been killed, and never move on.
func dropSnapshot(task taskstate.Task, state taskstate.State) error {
	const otherHooksTime = 10 * time.Minute
	_, err := os.Stat(task.Work())
	if err != nil || time.Since(state.Concluded) < otherHooksTime || (rollout.File{Path: state.Rollout}).WentOn(state.Concluded) {
		return nil
	}
	return home.RemoveAll(task.Work())
}
