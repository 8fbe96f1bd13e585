package hook

import (
	"context"
	"errors"
	"io/fs"

	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
)

// unverified is the state with no verdict: an earlier FAIL was of other files.
func unverified(state taskstate.State, reason record.Unverified) taskstate.State {
	r := &state.Record
	r.Verification, r.Unverified = record.VerdictUnverified, reason
	r.EvidenceRefs, r.Checks, r.CriticalFailure = nil, 0, false
	return state
}

// end writes the task's one record, unless another process has, and deletes the
// user's words and files.
func (h Handler) end(task taskstate.Task, state taskstate.State, ending record.Ending) error {
	first, err := task.End()
	if first {
		r := state.Record
		r.Ending, r.FirstPass = ending, r.Verification == record.VerdictPass && !state.SentBack()
		err = h.append(&r)
	}
	return errors.Join(err, home.RemoveAll(task.Work()))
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
	if task.Ended() {
		return nil
	}
	summary, _ := h.summary(ctx, state.Record.TaskID) // with no agent, what the state knows stands
	state.Record.Routed = state.Record.Routed || summary.Routed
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
