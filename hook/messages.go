package hook

import (
	"cmp"
	"context"
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/router/checkup"
	"jevctl/agent/store/config"
	"jevctl/agent/store/notice"
	"jevctl/agent/store/record"
)

// tell gives the summary line, unless jevctl changed nothing about the task.
func tell(summary record.TaskSummary, result *record.Task, settings config.Settings) reply {
	routed := summary.Routed || result != nil && result.Routed
	verified := settings.Verify.Mode == config.ModeAlways && result != nil && !result.ChangedNothing()
	if !routed && !verified && summary.ReviewsSkipped == 0 && summary.UnmetMandate == "" {
		return reply{}
	}
	return reply{Message: summary.Line(result)}
}

// nearlyFull is the used share of a usage limit, in percent, that the user is told of.
const nearlyFull = 90

// withLimits adds each nearly full usage limit to a turn's summary line, once until it resets, or
// else once a day. A client that shows no hook's message does not use up that one time.
func (h Handler) withLimits(e event, limits codex.Limits, answer reply) reply {
	now := time.Now()
	for _, w := range limits.Windows() {
		switch until := cmp.Or(w.ResetsAt, now.Truncate(24*time.Hour)); {
		case w.UsedPercent < nearlyFull || w.HasReset(now) || !e.thread().Interactive() || !notice.Once(h.Home, w.Name(), until):
		case answer.Message == "":
			answer.Message = "jevctl: " + w.Describe(now)
		default:
			answer.Message += " · " + w.Describe(now)
		}
	}
	return answer
}

// withNotices adds the waiting notices to the reply at the start or end of a turn.
// Where nobody would see them they keep waiting. The checkup of routing is left for
// the end, so that it holds up no prompt.
func (h Handler) withNotices(ctx context.Context, e event, answer reply) reply {
	ending := e.Name == eventStop && answer.Decision == ""
	waiting := (e.Name == eventUserPromptSubmit || e.Name == eventStop) && notice.Waiting(h.Home)
	if !ending && !waiting || e.AgentID != "" || !e.thread().Interactive() {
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
