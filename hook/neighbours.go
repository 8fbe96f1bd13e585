package hook

import (
	"os"

	"jevctl/agent/store/taskstate"
)

// neighbours are the threads that were in the middle of a task in the same work
// tree when one began: the size of each one's rollout at that moment, by its path.
type neighbours map[string]int64

// meet finds a new task's neighbours, and tells each that it is no longer alone.
// The new task must be saved first, so that of two that begin together one sees the other.
func (h Handler) meet(own taskstate.State) neighbours {
	found := neighbours{}
	for _, task := range taskstate.All(h.Home) {
		if task.Ended() || task.Stale() {
			continue
		}
		state, err := task.Load()
		if err != nil || state.Project != own.Project || state.Record.SessionID == own.Record.SessionID {
			continue
		}
		found[state.Rollout] = fileSize(state.Rollout)
		if state.Record.Unverified == "" {
			_ = task.Share() // it fails for a task that has just been forgotten
		}
	}
	return found
}

// worked reports whether any neighbour has done something since. One that crashed
// has not, and one that is ephemeral leaves no way to tell.
func (n neighbours) worked() bool {
	for rollout, size := range n {
		if rollout == "" || fileSize(rollout) != size {
			return true
		}
	}
	return false
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
