package hook

import (
	"strings"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/notice"
)

// withNotices adds the waiting notices to the reply at the start or end of a turn.
// Where nobody would see them they keep waiting.
func (h Handler) withNotices(e event, answer reply) reply {
	startOrEnd := e.Name == eventUserPromptSubmit || e.Name == eventStop
	if !startOrEnd || e.AgentID != "" || !notice.Waiting(h.Home) || !(rollout.File{Path: e.Transcript}).Interactive() {
		return answer
	}
	for _, n := range notice.Deliver(h.Home) {
		answer.Message = strings.TrimPrefix(answer.Message+"\njevctl: "+n.String(), "\n")
	}
	return answer
}
