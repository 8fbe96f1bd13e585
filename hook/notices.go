package hook

import (
	"context"
	"strings"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/router/checkup"
	"jevctl/agent/store/notice"
)

// withNotices adds the waiting notices to the reply at the start or end of a turn.
// Where nobody would see them they keep waiting. The checkup of routing is left for
// the end, so that it holds up no prompt.
func (h Handler) withNotices(ctx context.Context, e event, answer reply) reply {
	ending := e.Name == eventStop && answer.Decision == ""
	waiting := (e.Name == eventUserPromptSubmit || e.Name == eventStop) && notice.Waiting(h.Home)
	if !ending && !waiting || e.AgentID != "" || !(rollout.File{Path: e.Transcript}).Interactive() {
		return answer
	}
	if ending {
		ctx, cancel := context.WithTimeout(ctx, checkupDeadline)
		defer cancel()
		summary, _ := h.summary(ctx, e.TurnID) // an agent that is down saw no call
		checkup.PostNotices(ctx, h.Home, e.Dir, len(summary.Calls) > 0)
	}
	for _, n := range notice.Deliver(h.Home) {
		answer.Message = strings.TrimPrefix(answer.Message+"\njevctl: "+n.String(), "\n")
	}
	return answer
}
