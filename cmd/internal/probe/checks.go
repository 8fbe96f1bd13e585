package probe

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/store/proof"
)

const notReached = "the thread did not get that far"

func pass() proof.Check { return proof.Check{Verdict: proof.Pass} }

func fail(format string, args ...any) proof.Check {
	return proof.Check{Verdict: proof.Fail, Detail: fmt.Sprintf(format, args...)}
}

func unobserved(detail string) proof.Check {
	return proof.Check{Verdict: proof.NotObservable, Detail: detail}
}

func (t *trial) checks() (checks []proof.Check) {
	add := func(item proof.Item, check proof.Check) {
		check.Item = item
		checks = append(checks, check)
	}
	add(proof.Authentication, t.authentication())
	add(proof.ServedModel, t.served(func(p codex.Pair) string { return p.Model }, codex.SameModel))
	add(proof.ServedEffort, t.served(func(p codex.Pair) string { return p.Effort }, strings.EqualFold))
	add(proof.CallIDs, t.callIDs())
	add(proof.EventFidelity, t.eventFidelity())
	add(proof.Cancellation, t.cancellation())
	add(proof.Continuation, t.continuation())
	add(proof.Compaction, t.compacted())
	add(proof.Reasoning, t.reasoning())
	return checks
}

// attempts are those of the stages that ran and were meant to run to their end.
func (t *trial) attempts() (all []attempt) {
	for _, s := range []*stage{t.loop, t.resumed, t.compaction, t.recall, t.control} {
		if s != nil {
			all = append(all, s.attempts...)
		}
	}
	return all
}

func completedOn(attempts []attempt, pair codex.Pair) bool {
	return slices.ContainsFunc(attempts, func(a attempt) bool { return a.sent == pair && a.completed() })
}

// trouble says why a stage did not go through, or returns "". Codex renews a login
// and reconnects by itself, so a request counts as refused only if its pair never recovered.
func (s *stage) trouble() string {
	for i, a := range s.attempts {
		if a.reply.End != codex.EndFailed || completedOn(s.attempts[i:], a.sent) {
			continue
		}
		if a.reply.Status >= http.StatusBadRequest {
			return fmt.Sprintf("upstream refused the call on %s with status %d", a.sent, a.reply.Status)
		}
		return fmt.Sprintf("upstream failed the call on %s", a.sent)
	}
	if s.Status != "completed" {
		return "Codex could not finish the turn"
	}
	return ""
}

func (t *trial) recalled(s *stage) bool {
	return strings.Contains(strings.ToLower(s.Message), t.word)
}

// switchedAndBack reports whether the tool loop ran on the baseline, the target and the baseline again.
func (t *trial) switchedAndBack() bool {
	want := []codex.Pair{t.baseline, t.target, t.baseline}
	for _, a := range t.loop.attempts {
		if len(want) > 0 && a.completed() && a.sent == want[0] {
			want = want[1:]
		}
	}
	return len(want) == 0 && t.loop.trouble() == ""
}

func (t *trial) authentication() proof.Check {
	denials := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}
	for _, a := range t.attempts() {
		if slices.Contains(denials, a.reply.Status) && !completedOn(t.attempts(), a.sent) {
			return fail("this login may not use %s (status %d)", a.sent.Model, a.reply.Status)
		}
	}
	if !completedOn(t.attempts(), t.target) {
		return unobserved("no call on this pair was answered")
	}
	return pass()
}

// served compares one half of each pair that was sent with what upstream says that it ran.
func (t *trial) served(half func(codex.Pair) string, same func(served, sent string) bool) proof.Check {
	result := unobserved("upstream did not say")
	for _, a := range t.attempts() {
		switch served := half(a.reply.Served); {
		case served == "" || !a.completed():
		case !same(served, half(a.sent)):
			return fail("a call on %s was served by %s", a.sent, served)
		case a.sent == t.target:
			result = pass()
		}
	}
	return result
}

func (t *trial) callIDs() proof.Check {
	result := unobserved("this pair called no tool")
	var issued []string
	for i, a := range t.loop.attempts {
		for _, id := range a.reply.Output.ToolCallIDs() {
			answers := func(later attempt) bool { return slices.Contains(later.answered, id) }
			switch {
			case id == "":
				return fail("a tool call from %s had no id", a.sent)
			case slices.Contains(issued, id):
				return fail("a tool call from %s reused an id", a.sent)
			case !slices.ContainsFunc(t.loop.attempts[i+1:], answers):
				return fail("a tool call from %s got no output under its id", a.sent)
			case a.sent == t.target:
				result = pass()
			}
			issued = append(issued, id)
		}
	}
	return result
}

func (t *trial) eventFidelity() proof.Check {
	for _, a := range t.attempts() {
		switch {
		case a.reply.End == "" && a.reply.Began:
			return fail("a stream from %s ended before its last event", a.sent)
		case a.completed() && a.reply.ID == "":
			return fail("a reply from %s had no response id", a.sent)
		}
	}
	for _, s := range []*stage{t.loop, t.resumed, t.recall, t.control} {
		if s == nil || s.trouble() != "" || len(s.attempts) == 0 {
			continue
		}
		last := s.attempts[len(s.attempts)-1]
		if text := last.reply.Text(); text != "" && strings.TrimSpace(text) != strings.TrimSpace(s.Message) {
			return fail("Codex showed another message than %s sent", last.sent)
		}
	}
	if !completedOn(t.attempts(), t.target) {
		return unobserved("no call on this pair was answered")
	}
	return pass()
}

func (t *trial) cancellation() proof.Check {
	cutShort := func(a attempt) bool {
		return a.sent == t.target && a.reply.Began && !a.completed() && a.reply.End != codex.EndFailed
	}
	switch {
	case t.interrupted == nil:
		return unobserved(notReached)
	case t.interrupted.open:
		return fail("the reply went on streaming after the interrupt")
	case t.resumed.trouble() != "":
		return fail("after the interrupt, %s", t.resumed.trouble())
	case t.interrupted.Status != "interrupted" || !slices.ContainsFunc(t.interrupted.attempts, cutShort):
		return unobserved("the reply had ended before it could be interrupted")
	}
	return pass()
}

func (t *trial) continuation() proof.Check {
	switch {
	case t.loop.trouble() != "":
		return fail("%s", t.loop.trouble())
	case !t.switchedAndBack():
		return unobserved("the tool loop did not pass through both pairs")
	case !t.recalled(t.loop):
		return fail("the answer lacks what the tools had read")
	}
	return pass()
}

// reasoning can only show a loss: a server that drops reasoning need not say so.
func (t *trial) reasoning() proof.Check {
	for _, a := range t.loop.attempts {
		if len(a.reply.InputTransformations) > 0 {
			return proof.Check{Verdict: proof.Lost, Detail: "upstream dropped earlier reasoning when the tool loop switched to " + a.sent.String()}
		}
	}
	return unobserved("upstream reported no loss, but need not report one")
}

func (t *trial) compacted() proof.Check {
	switch {
	case t.compaction == nil:
		return unobserved(notReached)
	case t.compaction.trouble() != "":
		return fail("%s", t.compaction.trouble())
	case t.recall.trouble() != "":
		return fail("after the compaction, %s", t.recall.trouble())
	case !completedOn(t.recall.attempts, t.target):
		return unobserved("the call after the compaction did not run on this pair")
	case t.recalled(t.recall):
		return pass()
	case t.recalled(t.control):
		return fail("%s could not read the compaction, though %s could", t.target, t.baseline)
	}
	return unobserved("the compaction kept nothing to recall")
}
