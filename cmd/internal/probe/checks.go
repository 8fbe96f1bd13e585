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

// finding is a check without its item.
type finding struct {
	verdict proof.Verdict
	detail  string
}

func pass() finding { return finding{verdict: proof.Pass} }

func fail(format string, args ...any) finding {
	return finding{proof.Fail, fmt.Sprintf(format, args...)}
}

func unobserved(detail string) finding { return finding{proof.NotObservable, detail} }

func (o *observations) checks() (checks []proof.Check) {
	add := func(item proof.Item, f finding) {
		checks = append(checks, proof.Check{Item: item, Verdict: f.verdict, Detail: f.detail})
	}
	add(proof.Authentication, o.authentication())
	add(proof.ServedModel, o.served(func(p codex.Pair) string { return p.Model }, codex.SameModel))
	add(proof.ServedEffort, o.served(func(p codex.Pair) string { return p.Effort }, strings.EqualFold))
	add(proof.CallIDs, o.callIDs())
	add(proof.EventFidelity, o.eventFidelity())
	add(proof.Cancellation, o.cancellation())
	add(proof.Continuation, o.continuation())
	add(proof.Compaction, o.compacted())
	add(proof.Reasoning, o.reasoning())
	return checks
}

// wholeStages are those that ran and were meant to run to their end.
func (o *observations) wholeStages() []*stage {
	return slices.DeleteFunc([]*stage{o.loop, o.resumed, o.compaction, o.recall, o.control}, func(s *stage) bool { return s == nil })
}

func (o *observations) attempts() (all []attempt) {
	for _, s := range o.wholeStages() {
		all = append(all, s.attempts...)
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

func (o *observations) recalled(s *stage) bool {
	return strings.Contains(strings.ToLower(s.Message), o.word)
}

// switchedAndBack reports whether the tool loop ran on the baseline, the target and the baseline again.
func (o *observations) switchedAndBack() bool {
	want := []codex.Pair{o.baseline, o.target, o.baseline}
	for _, a := range o.loop.attempts {
		if len(want) > 0 && a.completed() && a.sent == want[0] {
			want = want[1:]
		}
	}
	return len(want) == 0 && o.loop.trouble() == ""
}

func (o *observations) authentication() finding {
	denials := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}
	all := o.attempts()
	for _, a := range all {
		if slices.Contains(denials, a.reply.Status) && !completedOn(all, a.sent) {
			return fail("this login may not use %s (status %d)", a.sent.Model, a.reply.Status)
		}
	}
	if !completedOn(all, o.target) {
		return unobserved("no call on this pair was answered")
	}
	return pass()
}

// served compares one half of each pair that was sent with what upstream says that it ran.
func (o *observations) served(half func(codex.Pair) string, same func(served, sent string) bool) finding {
	result := unobserved("upstream did not say")
	for _, a := range o.attempts() {
		switch served := half(a.reply.Served); {
		case served == "" || !a.completed():
		case !same(served, half(a.sent)):
			return fail("a call on %s was served by %s", a.sent, served)
		case a.sent == o.target:
			result = pass()
		}
	}
	return result
}

func (o *observations) callIDs() finding {
	result := unobserved("this pair called no tool")
	var issued []string
	for i, a := range o.loop.attempts {
		for _, id := range a.reply.Output.ToolCallIDs() {
			answers := func(later attempt) bool { return slices.Contains(later.answered, id) }
			switch {
			case id == "":
				return fail("a tool call from %s had no id", a.sent)
			case slices.Contains(issued, id):
				return fail("a tool call from %s reused an id", a.sent)
			case !slices.ContainsFunc(o.loop.attempts[i+1:], answers):
				return fail("a tool call from %s got no output under its id", a.sent)
			case a.sent == o.target:
				result = pass()
			}
			issued = append(issued, id)
		}
	}
	return result
}

func (o *observations) eventFidelity() finding {
	for _, a := range o.attempts() {
		switch {
		case a.reply.End == "" && a.reply.Began:
			return fail("a stream from %s ended before its last event", a.sent)
		case a.completed() && a.reply.ID == "":
			return fail("a reply from %s had no response id", a.sent)
		}
	}
	for _, s := range o.wholeStages() {
		if s == o.compaction || s.trouble() != "" || len(s.attempts) == 0 {
			continue
		}
		last := s.attempts[len(s.attempts)-1]
		if text := last.reply.Text(); text != "" && strings.TrimSpace(text) != strings.TrimSpace(s.Message) {
			return fail("Codex showed another message than %s sent", last.sent)
		}
	}
	if !completedOn(o.attempts(), o.target) {
		return unobserved("no call on this pair was answered")
	}
	return pass()
}

func (o *observations) cancellation() finding {
	if o.interrupted == nil {
		return unobserved(notReached)
	}
	cutShort := func(a attempt) bool {
		return a.sent == o.target && a.reply.Began && !a.completed() && a.reply.End != codex.EndFailed
	}
	switch {
	case o.interrupted.open:
		return fail("the reply went on streaming after the interrupt")
	case o.resumed.trouble() != "":
		return fail("after the interrupt, %s", o.resumed.trouble())
	case o.interrupted.Status != "interrupted" || !slices.ContainsFunc(o.interrupted.attempts, cutShort):
		return unobserved("the reply had ended before it could be interrupted")
	}
	return pass()
}

func (o *observations) continuation() finding {
	switch {
	case o.loop.trouble() != "":
		return fail("%s", o.loop.trouble())
	case !o.switchedAndBack():
		return unobserved("the tool loop did not pass through both pairs")
	case !o.recalled(o.loop):
		return fail("the answer lacks what the tools had read")
	}
	return pass()
}

// reasoning can only show a loss: a server that drops reasoning need not say so.
func (o *observations) reasoning() finding {
	for _, a := range o.loop.attempts {
		if len(a.reply.InputTransformations) > 0 {
			return finding{proof.Lost, fmt.Sprintf("upstream dropped earlier reasoning when the tool loop switched to %s", a.sent)}
		}
	}
	return unobserved("upstream reported no loss, but need not report one")
}

func (o *observations) compacted() finding {
	if o.compaction == nil {
		return unobserved(notReached)
	}
	switch {
	case o.compaction.trouble() != "":
		return fail("%s", o.compaction.trouble())
	case o.recall.trouble() != "":
		return fail("after the compaction, %s", o.recall.trouble())
	case !completedOn(o.recall.attempts, o.target):
		return unobserved("the call after the compaction did not run on this pair")
	case o.recalled(o.recall):
		return pass()
	case o.recalled(o.control):
		return fail("%s could not read the compaction, though %s could", o.target, o.baseline)
	}
	return unobserved("the compaction kept nothing to recall")
}
