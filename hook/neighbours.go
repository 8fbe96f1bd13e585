package hook

import (
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/taskstate"
)

// meet tells a new task and each task that is running in its work tree of one another.
// The new task must be saved first, so that of two that begin together one sees the other.
func (h Handler) meet(own taskstate.Task, state taskstate.State) {
	for _, task := range taskstate.All(h.Home) {
		if task.Ended() || task.Stale() {
			continue
		}
		if other, err := task.Load(); err == nil && other.Project == state.Project && other.Record.SessionID != state.Record.SessionID {
			_, _ = own.Share(other.Rollout), task.Share(state.Rollout)
		}
	}
}

// othersWrites is what the threads that shared a task's work tree have written since it began.
// An ephemeral thread leaves no rollout, so its changes count as the user's do.
func othersWrites(task taskstate.Task, since time.Time) (all []rollout.Writes) {
	for _, path := range task.SharedWith() {
		if writes, err := (rollout.File{Path: path}).Writes(since); err == nil {
			all = append(all, writes)
		}
	}
	return all
}
