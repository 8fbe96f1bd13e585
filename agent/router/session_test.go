package router_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
)

func TestCallsThatJevNeverHearsOf(t *testing.T) {
	exclude := func(folders ...string) func(*rig) {
		return func(r *rig) { r.settings.Privacy.Exclude, r.facts.Folders = []string{"/private"}, folders }
	}
	for _, c := range []struct {
		reason, prompt string
		change         func(*rig)
	}{
		{router.ReasonOff, "Use Sol.", func(r *rig) { r.settings.Enabled = false }},
		{router.ReasonRouterOff, "", func(r *rig) { r.settings.Router.Mode = config.ModeOff }},
		{router.ReasonNotRoutable, "", func(r *rig) { r.facts.Kind = codex.KindCompaction }},
		{router.ReasonNoConsent, "", func(r *rig) { r.settings.Router.Send = config.SendNothing }},
		{router.ReasonUserChoice, "", func(r *rig) { r.facts.Asked = sol }},
		{router.ReasonUserChoice, "", func(r *rig) { r.facts.Asked.Effort = "high" }},
		{router.ReasonExcluded, "", exclude("/private/app", "/open")},
		{router.ReasonExcluded, "", exclude()},
		{router.ReasonControl, "", func(r *rig) { r.settings.Router.ControlShare = 1 }},
		{router.ReasonNoCatalogue, "", func(r *rig) { r.facts.Catalogue = nil }},
		{router.ReasonNoAlternative, "", func(r *rig) { r.facts.ReviewRequired = []string{luna.Model, sol.Model} }},
		{router.ReasonRequestTooLong, strings.Repeat("word ", 2000), func(*rig) {}},
		{router.ReasonSecret, "connect to postgres://app:hunter2hunter2@db.internal/app", func(*rig) {}},
		{router.ReasonMandateUnmet, "Use gpt-5.5.", func(*rig) {}},
	} {
		r := newRig(t, terra)
		c.change(r)
		for _, d := range []router.Decision{r.prompt(c.prompt + " Rename the flag."), r.step()} {
			if len(r.jev.asked) > 0 || d.Reason != c.reason || d.Pair != asAsked {
				t.Errorf("want %q and no question; got %+v", c.reason, d)
			}
			hookSays := router.MayRoute(r.settings, r.facts.SessionID, r.facts.Asked, r.facts.Folders...)
			if r.facts.Kind.Loop() && hookSays != (d.Mode == record.ModeActive) {
				t.Errorf("%s: the mode is %s, and the hook is told %v", c.reason, d.Mode, hookSays)
			}
		}
	}
}

func TestReadingAnAnswer(t *testing.T) {
	for _, c := range []struct {
		baseline, want codex.Pair
		says           byTier
		reason         string
	}{
		{astra, luna, byTier{"luna": 0.75, "frontier": 0.25}, ""},
		{astra, terra, byTier{"luna": 0.74, "terra": 0.01, "frontier": 0.25}, ""},
		{astra, sol, byTier{"luna": 0.25, "terra": 0.25, "sol": 0.25, "frontier": 0.25}, ""},
		{astra, astra, byTier{"luna": 0.7, "frontier": 0.3}, router.ReasonLowProbability},
		{astra, astra, byTier{"frontier": 1}, ""},
		{terra, sol, byTier{"sol": 0.75, "luna": 0.25}, ""},
		{terra, terra, byTier{"sol": 0.74, "luna": 0.26}, router.ReasonLowProbability},
		{terra, terra, byTier{"frontier": 1}, router.ReasonLowProbability},
	} {
		r := newRig(t, c.baseline)
		r.jev.says = c.says
		if d := r.prompt("rename the flag"); d.Route() != c.want || d.Reason != c.reason || d.Lighter != (c.want != c.baseline && c.baseline == astra) {
			t.Errorf("%v on %s: got %+v", c.says, c.baseline, d)
		}
	}
}

func TestWhatTheQuestionHolds(t *testing.T) {
	for send, want := range map[config.Send]string{
		config.SendFacts:   `"state":{"step":"user_turn","plan_mode":true,"request_length":"a_sentence_or_two"}`,
		config.SendRequest: `"state":{"step":"user_turn","plan_mode":true,"request_length":"a_sentence_or_two","request":"rename the flag"}`,
	} {
		r := newRig(t, astra)
		r.settings.Router.Send, r.facts.PlanMode = send, true
		r.prompt("rename the flag")
		asked := r.jev.asked[0]
		if !strings.Contains(asked, want) || !strings.Contains(asked, `"criteria":{"frontier:low":`) || !strings.Contains(asked, `unclear.","sol:high"`) {
			t.Errorf("send = %s: %s", send, asked)
		}
	}
}

func TestASpawnedAgentsTaskIsNotCalledShort(t *testing.T) {
	r := newRig(t, astra)
	r.facts.Kind = codex.KindAgent
	if r.call(codex.StepUserTurn); !strings.Contains(r.jev.asked[0], `"state":{"step":"user_turn","sub_agent":true}`) {
		t.Error(r.jev.asked[0])
	}
}

func TestATurnIsOneQuestionAndItsLoopReadsNoDetails(t *testing.T) {
	r := newRig(t, astra)
	reads := 0
	r.facts.ReadDetails = func(context.Context) router.Details { reads++; return r.facts.Details }
	r.prompt("rename the flag")
	r.jev.says = byTier{"frontier": 1}
	r.step()
	r.step()
	r.prompt("find the deadlock")
	r.step()
	if r.expect(2, luna, luna, luna, astra, astra); reads != 2 {
		t.Errorf("the details were read %d times", reads)
	}
}

func TestASaveOfTheSettingsKeepsTheTurnOnItsPair(t *testing.T) {
	r := newRig(t, astra)
	r.prompt("rename the flag")
	r.settings, r.jev.says = new(*r.settings), byTier{"sol": 1}
	r.step()
	r.expect(1, luna, luna)
}

func TestAPromptThatOnlyContinuesNeverMovesDown(t *testing.T) {
	for _, prompt := range []string{
		"go on", "Continue.", "Implement the plan.", "yes please", "OK, go ahead with option 2", "keep going!", "try again",
		"Sounds good, let's do it", "still failing", "y", "2", "👍", "继续", "Pick up where you left off",
		"1", "yes, the second one", "the latter", "I prefer the third one", "contnue", "go ahaed", "go nuts", "fix the remaining failures",
		"Continue with the refactoring, and be careful", "the tests are still red", "ok, devam et", "lanjutkan", "ga door", "vas-y, fais-le",
		"haz la segunda, por favor", "tak, zrób to", "да, давай второй вариант", "好的，按这个方案做吧", "それでお願いします", "그렇게 해주세요", "जारी रखें", "ทำต่อเลย",
	} {
		r := newRig(t, astra)
		r.jev.says = byTier{"frontier": 1}
		r.prompt("find the deadlock")
		r.jev.says = byTier{"luna": 1}
		if d := r.prompt(prompt); d.Reason != router.ReasonContinuation {
			t.Errorf("%q: got %+v", prompt, d)
		}
		r.step()
		r.expect(1, astra, astra, astra)
	}
	for _, prompt := range []string{
		"go on and rename the flag", "run the tests", "fix the typo", "commit it", "bump version", "git status", "ok, update the changelog",
		"what is the capital of France?", "Benenne bitte die Variable foo in der Datei main.go um", "把 main.go 里的变量 foo 改名为 bar",
	} {
		r := newRig(t, astra)
		r.facts.HasReplies = true
		if d := r.prompt(prompt); d.Pair != luna {
			t.Errorf("%q: got %+v", prompt, d)
		}
	}
}

func TestAContinuationMayMoveUpAndAfterARestartRunsOnTheBaseline(t *testing.T) {
	r := newRig(t, astra)
	for _, turn := range [][2]string{{"add a flag", "terra"}, {"go on", "luna"}, {"try again", "sol"}} {
		r.jev.says = byTier{turn[1]: 1}
		r.prompt(turn[0])
	}
	r.start(r.balances)
	r.facts.HasReplies = true
	r.prompt("go on")
	r.expect(3, terra, terra, sol, astra)
}

func TestAnAnswerIsReusedAcrossTasksButAFailureIsNot(t *testing.T) {
	r := newRig(t, astra)
	r.jev.err = jev.RateLimited
	r.prompt("rename the flag")
	r.step()
	r.jev.err = nil
	r.prompt("rename the flag")
	r.session = r.router.Session("another")
	if d := r.prompt("rename the flag"); d.Answer.JevAnswer != record.Reused || d.Answer.JevInputTokens != nil {
		t.Errorf("got %+v", d.Answer)
	}
	r.expect(2, astra, astra, luna, luna)
}

func TestAgentsThatAreSpawnedAtOnceShareOneQuestion(t *testing.T) {
	for _, mode := range []config.Mode{config.ModeActive, config.ModeShadow} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, astra)
			r.settings.Router.Mode, r.jev.takes = mode, 500*time.Millisecond
			r.facts.Kind, r.facts.Step.Type = codex.KindAgent, codex.StepUserTurn
			var all sync.WaitGroup
			decisions := make([]router.Decision, 4)
			for i := range decisions {
				all.Go(func() { decisions[i] = r.router.Session(fmt.Sprint(i)).Decide(t.Context(), r.settings, r.facts) })
			}
			all.Wait()
			answers := map[string]int{}
			for _, d := range decisions {
				answers[d.Answer.JevAnswer]++
				r.routes = append(r.routes, d.Route())
			}
			if r.expect(1, luna, luna, luna, luna); answers[record.Fresh] != 1 || answers[record.Reused] != 3 {
				t.Errorf("%s: the answers are %v", mode, answers)
			}
		})
	}
}

func TestAQuestionThatItsAskerCancelsIsAskedAgainForThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, astra)
		r.jev.takes, r.facts.Kind, r.facts.Step.Type = 500*time.Millisecond, codex.KindAgent, codex.StepUserTurn
		ctx, cancel := context.WithCancel(t.Context())
		go r.router.Session("first").Decide(ctx, r.settings, r.facts)
		synctest.Wait()
		time.AfterFunc(time.Millisecond, cancel)
		d := r.router.Session("second").Decide(t.Context(), r.settings, r.facts)
		r.routes = append(r.routes, d.Route())
		r.expect(1, luna)
	})
}

// sendBack leaves what the Stop hook does after a failed verification.
func (r *rig) sendBack(takeover record.Cause) taskstate.Task {
	task := taskstate.Of(r.home, r.facts.TaskID)
	r.must(task.Save(taskstate.State{Record: record.Task{CorrectionCycles: 1, TakeoverCause: takeover}}))
	return task
}

func TestTheFrontierGrantLastsForOneAnswer(t *testing.T) {
	r := newRig(t, terra)
	r.jev.says = byTier{"sol": 1}
	r.prompt("prove it")
	r.must(r.sendBack("").OpenFrontier("blocked"))
	r.facts.Needs.Tokens = 60_000 // the middle of real threads, and more than the balance could pay for on the frontier tier
	r.jev.err = jev.Timeout
	r.call(codex.StepCorrection)
	r.jev.says, r.jev.err = byTier{"frontier": 1, "sol": 0.9}, nil
	if d := r.step(); d.FrontierReason != "blocked" {
		t.Errorf("got %+v", d)
	}
	r.facts.Needs.Tokens = 10_000
	r.step()
	r.step()
	r.expect(4, sol, terra, frontier, sol, sol)
}

func TestATakeoverNeverRunsBelowTheBaseline(t *testing.T) {
	for baseline, want := range map[codex.Pair]codex.Pair{terra: sol, astra: astra} {
		r := newRig(t, baseline)
		r.prompt("rename the flag")
		r.sendBack(record.CauseSameDefect)
		if d := r.call(codex.StepCorrection); d.Source != record.SourceTakeover || d.Lighter {
			t.Errorf("got %+v", d)
		}
		r.step()
		r.expect(1, luna, want, want)
	}
}

func TestARefusedPairIsLeftOut(t *testing.T) {
	for refusal, next := range map[codex.Refusal]codex.Pair{codex.Busy: luna, codex.Unsupported: terra, codex.ForeignHistory: astra} {
		r := newRig(t, astra)
		completed := r.outcome
		r.jev.says, r.outcome = byTier{"luna": 1, "terra": 1}, router.Outcome{Status: record.StatusFailed, Refusal: refusal}
		r.prompt("rename the flag")
		r.outcome = completed
		if d := r.step(); d.Reason != router.ReasonRejected || d.Pair != asAsked {
			t.Errorf("the rest of the turn: got %+v", d)
		}
		if d := r.prompt("rename another"); d.Route() != next {
			t.Errorf("the next turn: got %+v, want %v", d, next)
		}
	}
}

func TestOnlyFailuresThatMayPassEndInTheOriginal(t *testing.T) {
	for stopped, last := range map[bool]codex.Pair{false: astra, true: luna} {
		r := newRig(t, astra)
		r.facts.Fingerprint, r.outcome = 7, router.Outcome{Status: record.StatusFailed, Stopped: stopped}
		r.prompt("rename the flag")
		for range 3 {
			r.call(codex.StepUserTurn)
		}
		r.expect(1, luna, luna, luna, last)
	}
}

func TestAContextsSizeComesFromItsUsage(t *testing.T) {
	r := newRig(t, sol)
	r.jev.says = byTier{"sol": 1}
	r.facts.Needs.Tokens, r.outcome.Usage = 260_000, usage(100_000, 90_000, 100)
	r.prompt("find the deadlock")
	r.jev.says, r.facts.Needs.Tokens = byTier{"luna": 1}, 262_000
	if d := r.prompt("rename the flag"); d.Pair != luna {
		t.Errorf("102,000 tokens fit luna, but got %+v", d)
	}
}

func TestTheControlGroupIsItsShareOfWholeThreads(t *testing.T) {
	r := newRig(t, astra)
	r.settings.Router.ControlShare = 0.1
	groups := map[record.Group]int{}
	for i := range 2000 {
		r.facts.SessionID, r.facts.Kind = fmt.Sprintf("019a0000-0000-7000-8000-%012x", i), codex.KindMain
		r.session = r.router.Session(r.facts.SessionID)
		r.outcome.Usage = usage(0, 0, 10_000) // which keeps the balance full
		main := r.prompt("rename the flag")
		r.session, r.facts.Kind = r.router.Session("spawned"), codex.KindAgent
		if spawned := r.step(); spawned.Group != main.Group || (main.Pair == asAsked) != (main.Group == record.GroupControl) {
			t.Fatalf("got %+v, and for its agent %+v", main, spawned)
		}
		groups[main.Group]++
	}
	if n := groups[record.GroupControl]; n < 160 || n > 240 || n+groups[record.GroupRouted] != 2000 {
		t.Errorf("got %v", groups)
	}
}

func TestShadowFollowsItsOwnRouteFromAnyModel(t *testing.T) {
	for _, model := range []string{"gpt-6.3-astra", "gpt-5.6-sol", "gpt-5.5", "gpt-5.1-codex-max"} {
		r := newRig(t, terra)
		r.settings.Router.Mode, r.facts.Asked = config.ModeShadow, codex.Pair{Model: model, Effort: "high"}
		r.prompt("rename the flag")
		r.step()
		d := r.prompt("go on")
		r.expect(2, luna, luna, luna)
		var rec record.Call
		if d.Describe(&rec); d.Pair != asAsked || rec.WouldModel != luna.Model || rec.BaselineModel != model || !rec.Lighter || rec.FallbackReason != router.ReasonShadow {
			t.Errorf("got %+v", rec)
		}
		if gained := r.balances.Gained(r.facts.Asked); gained != 0 {
			t.Errorf("shadow added %v to the real balance", gained)
		}
	}
}
