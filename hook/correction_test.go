package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/hook/verify"
)

func TestTheLoopEndsAcrossRestartsOfTheAgent(t *testing.T) {
	w := newWorld(t)
	w.results = failures(verify.NoBlocker, "a", "b", "c", "d")
	w.fire(eventUserPromptSubmit)
	for _, want := range []taskstate.Routing{{}, {}, {Takeover: true}} {
		if !w.blocks() || w.routing() != want {
			t.Fatalf("routing %+v, want %+v", w.routing(), want)
		}
		if state, err := taskstate.Of(w.handler.Home, w.event.TurnID).Load(); err != nil || !state.SentBack() {
			t.Fatalf("state %+v, %v", state, err)
		}
		w.check(w.stopAgent())
		w.change(func(s *record.TaskSummary) { *s = record.TaskSummary{LastTier: "sol"} })
		w.startAgent()
	}
	answer := w.fire(eventStop)
	if answer.Decision != "" || !strings.HasSuffix(answer.Message, "verification FAIL after 2 corrections and a takeover") {
		t.Errorf("reply %+v", answer)
	}
	if r := w.theRecord(); r.Verification != record.VerdictFail || r.TakeoverCause != record.CauseMaxCycles || r.FirstPass {
		t.Errorf("record %+v", r)
	}
}

func TestEachImmediateCauseOfTakeover(t *testing.T) {
	first := failure("a", verify.NoBlocker)
	sameTree, sameWords, runaway := failure("b", verify.NoBlocker), first, first
	sameTree.Tree, sameWords.Tree, runaway.OutOfScope = first.Tree, "b", []string{"1", "2", "3", "4", "5"}
	for name, c := range map[string]struct {
		tier    string
		results []verify.Result
		want    record.Cause
	}{
		"nothing changed":  {"luna", []verify.Result{first, sameTree}, record.CauseSameDefect},
		"same failure":     {"luna", []verify.Result{first, sameWords}, record.CauseSameDefect},
		"runaway":          {"luna", []verify.Result{runaway}, record.CauseScopeRunaway},
		"permission":       {"luna", failures(verify.Permission, "a"), record.CausePermission},
		"context":          {"luna", failures(verify.Context, "a"), record.CauseUnclearContext},
		"unknown executor": {"", []verify.Result{first}, record.CauseUnknownExecutor},
		"frontier avoided": {"sol", failures(verify.Reasoning, "a", "b"), record.CauseFrontierAvoided},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.results = c.results
			w.call(c.tier)
			w.fire(eventUserPromptSubmit)
			for i := range c.results {
				if !w.blocks() || w.routing().Takeover != (i == len(c.results)-1) {
					t.Fatalf("failure %d: routing %+v", i+1, w.routing())
				}
			}
			if w.routing().FrontierReason != "" || w.blocks() {
				t.Error("the takeover left the frontier open, or its verification blocked")
			}
			if r := w.theRecord(); r.TakeoverCause != c.want || !r.RootTakeover || r.CorrectionCycles != len(c.results)-1 {
				t.Errorf("record %+v", r)
			}
		})
	}
}

func TestOnlyASolAttemptWithAReasoningBlockerOpensTheFrontier(t *testing.T) {
	w := newWorld(t)
	w.configure(routedSettings + "[verify]\nmax_cycles = 9")
	w.fire(eventUserPromptSubmit)
	for i, step := range []struct {
		tier    string
		blocker verify.Blocker
		open    bool
	}{
		{"luna", verify.Reasoning, false},
		{"sol", verify.NoBlocker, false},
		{"terra", verify.Reasoning, false},
		{"sol", verify.Reasoning, true},
		{"frontier", verify.Reasoning, false},
	} {
		w.call(step.tier)
		w.results = failures(step.blocker, strings.Repeat("x", i+1))
		if !w.blocks() || w.routing().Takeover || (w.routing().FrontierReason != "") != step.open {
			t.Errorf("%+v: routing %+v", step, w.routing())
		}
	}
}

func TestAFailureDoesNotBlock(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"when switched off":     func(w *world) { w.configure("enabled = false") },
		"with broken settings":  func(w *world) { w.configure("[") },
		"with the agent down":   func(w *world) { w.check(w.stopAgent()) },
		"after a question":      func(w *world) { w.event.LastMessage = "Which port should it use?" },
		"with a lost count":     func(w *world) { w.check(os.WriteFile(stateFile(w), nil, 0o600)) },
		"with nowhere to count": func(w *world) { w.check(os.Remove(stateFile(w))); w.check(os.MkdirAll(stateFile(w)+"/x", 0o700)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.results = failures(verify.NoBlocker, "a")
			w.fire(eventUserPromptSubmit)
			if prepare(w); w.blocks() {
				t.Error("blocked")
			}
		})
	}
}

func stateFile(w *world) string {
	return filepath.Join(taskstate.Of(w.handler.Home, w.event.TurnID).Work(), "..", "state.json")
}

func TestAsksUser(t *testing.T) {
	for message, want := range map[string]bool{
		"Done. Shall I commit it?":                              true,
		"**Which one?** I would pick the first.\r\n":            true,
		"Which database?\n\n1. Postgres\n2. SQLite\n\n- Other":  true,
		"Should I run this?\n\n```sh\nmake\n\nmake all\n```":    true,
		"どちらにしますか？":                                             true,
		"I stopped here. Please confirm the table name.":        true,
		"Why did it fail? A typo.\n\nIt is fixed now.":          false,
		"Fixed `a ? b : c` and https://example.com/?q=1 works.": false,
		"Done. Let me know if you want more.":                   false,
		"":                                                      false,
	} {
		if got := asksUser(message); got != want {
			t.Errorf("%q: got %v", message, got)
		}
	}
}
