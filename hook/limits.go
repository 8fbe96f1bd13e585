package hook

import (
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/notice"
)

// nearlyFull is the used share of a usage limit, in percent, that the user is told of.
const nearlyFull = 90

// withLimits adds each nearly full usage limit to a turn's summary line, once until it resets.
// A client that shows no hook's message does not use up that one time.
func (h Handler) withLimits(e event, limits codex.Limits, answer reply) reply {
	now := time.Now()
	for _, w := range limits.Windows() {
		if w.UsedPercent < nearlyFull || w.HasReset(now) || !(rollout.File{Path: e.Transcript}).Interactive() {
			continue
		}
		until := w.ResetsAt
		if until.IsZero() { // then once a day
			until = now.Truncate(24 * time.Hour)
		}
		if !notice.Once(h.Home, w.Name(), until) {
			continue
		}
		if answer.Message == "" {
			answer.Message = "jevctl: " + w.Describe(now)
		} else {
			answer.Message += " · " + w.Describe(now)
		}
	}
	return answer
}
