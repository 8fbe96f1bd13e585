package taskstate

import (
	"os"

	"jevctl/agent/store/home"
)

// Routing is what verification asks of the router for one task.
type Routing struct {
	// Takeover means that routing has stopped and the sol tier finishes.
	Takeover bool
	// FrontierReason is set while the frontier tier may be offered for one call.
	FrontierReason string
}

// Read costs one small file for a task that has not failed. A task with no
// state, or with state that cannot be read, is granted nothing.
func Read(h home.Home, taskID string) Routing {
	task := Of(h, taskID)
	state, err := task.Load()
	if err != nil || !state.SentBack() || task.Ended() {
		return Routing{}
	}
	reason, _ := os.ReadFile(task.path(frontierFile)) // absent while closed
	return Routing{Takeover: state.Record.TakeoverCause != "", FrontierReason: string(reason)}
}

// OpenFrontier makes the frontier tier eligible for one call.
func (t Task) OpenFrontier(reason string) error {
	return home.WriteFile(t.path(frontierFile), []byte(reason))
}

// SpendFrontier closes the eligibility. Of any number of callers, only the one
// that closed it gets true.
func SpendFrontier(h home.Home, taskID string) bool {
	return os.Remove(Of(h, taskID).path(frontierFile)) == nil
}
