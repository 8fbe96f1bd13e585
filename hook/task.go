package hook

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/git"
)

// A task is one user turn: its folder, and its state as this event leaves it.
type task struct {
	Handler
	taskstate.Task
	taskstate.State
}

func (h Handler) load(folder taskstate.Task) (*task, error) {
	state, err := folder.Load()
	return &task{h, folder, state}, err
}

func (t *task) save() error { return t.Save(t.State) }

// start saves the first state of the event's task.
func (t *task) start(e event, started time.Time, reason record.Unverified) error {
	t.State = taskstate.State{Record: record.Task{TaskID: e.TurnID, SessionID: e.SessionID, Unverified: reason}, Started: started, Rollout: e.Transcript}
	return t.save()
}

// unverified leaves the task with no verdict: an earlier FAIL was of other files.
func (t *task) unverified(reason record.Unverified) {
	r := &t.Record
	r.Verification, r.Unverified = record.VerdictUnverified, reason
	r.EvidenceRefs, r.Checks, r.OldFailures, r.CriticalFailure = nil, 0, 0, false
}

// count takes in what the agent has seen of the task's calls.
func (t *task) count(summary record.TaskSummary) {
	t.Record.Routed, t.Record.Lighter = t.Record.Routed || summary.Routed, t.Record.Lighter || summary.Lighter
}

// end writes the task's record, unless another process has. After a Stop the snapshot stays
// until the thread moves on, since another hook may keep the turn going.
func (t *task) end() error {
	r := t.Record
	r.Ending, r.FirstPass = record.EndingStop, r.Verification == record.VerdictPass && !t.SentBack()
	if r.Unverified == record.UnverifiedInterrupted || r.Unverified == record.UnverifiedAbandoned {
		r.Ending = record.Ending(r.Unverified) // the same word
	}
	first, err := t.End()
	if first {
		t.Concluded = time.Now()
		err = errors.Join(t.append(&r), t.save())
	}
	if r.Ending != record.EndingStop {
		err = errors.Join(err, t.DropWork())
	}
	return err
}

// wentOn reports whether an ended task's turn may have changed files, so that its record no longer describes them.
func (t *task) wentOn() bool {
	return !t.Concluded.IsZero() && rollout.File{Path: t.Rollout}.WentOn(t.Concluded)
}

// reopen takes up an ended task if its turn went on.
func (t *task) reopen() bool {
	if !t.wentOn() || t.Reopen() != nil {
		return false
	}
	if !t.HasWork() {
		t.Before = git.Snapshot{}
	}
	t.Record.Revision++
	t.Record.Unverified = ""
	return true
}

func (h Handler) interrupt(ctx context.Context, e event) error {
	t, err := h.load(taskstate.Of(h.Home, e.TurnID))
	if err == nil {
		return t.cutShort(ctx, record.UnverifiedInterrupted)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// cutShort ends a task that reached no Stop.
func (t *task) cutShort(ctx context.Context, reason record.Unverified) error {
	// Only a verdict, or the finding that nothing changed, can go out of date.
	if was := t.Record.Unverified; t.Ended() && (was != "" && was != record.UnverifiedNoChange || !t.reopen()) {
		return nil
	}
	summary, _ := t.summary(ctx, t.Record.TaskID) // with no agent, what the state knows stands
	t.count(summary)
	t.unverified(reason)
	return t.end()
}

// otherHooksTime is how long after a task's end another hook is likely to keep its turn going.
const otherHooksTime = 10 * time.Minute

// sweep ends and forgets the tasks that are over: the earlier ones of this
// event's session, and any that a crash left behind.
func (h Handler) sweep(ctx context.Context, e event) (errs error) {
	for _, folder := range taskstate.All(h.Home) {
		t, err := h.load(folder)
		earlier := t.Record.SessionID == e.SessionID && t.Record.TaskID != e.TurnID
		switch stale := t.Stale(); {
		case err != nil && stale:
			errs = errors.Join(errs, t.Forget())
		case err != nil:
		case earlier || stale && t.Ended():
			errs = errors.Join(errs, t.cutShort(ctx, record.UnverifiedAbandoned), t.Forget())
		case stale:
			// Its session may only be asleep. It stays until it is stale again, so that a late Stop does not record it twice.
			errs = errors.Join(errs, t.cutShort(ctx, record.UnverifiedAbandoned))
		case t.Ended() && t.HasWork() && time.Since(t.Concluded) > otherHooksTime && !t.wentOn():
			// Its thread may stay open, or have been killed, and never move on.
			errs = errors.Join(errs, t.DropWork())
		}
	}
	return errs
}
