package hook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/hint"
	"jevctl/hook/verify"
)

func TestAPassingTaskLeavesOneRecordAndNoneOfTheUsersWords(t *testing.T) {
	w := newWorld(t)
	w.fire(eventUserPromptSubmit)
	w.prompt = "a secret afterthought"
	w.fire(eventUserPromptSubmit)
	w.event.AgentID, w.prompt = "sub-agent", "not the user's"
	w.fire(eventUserPromptSubmit)
	w.event.AgentID = ""
	w.change(func(s *record.TaskSummary) { s.Reviews, s.ReviewsSkipped, s.UnmetMandate = 2, 1, "frontier" })

	want := reply{Message: "jevctl: luna:high ×1 · 0 switches · 1 of 2 reviews skipped · could not use frontier as you asked · verification PASS"}
	if got := w.fire(eventStop); got != want {
		t.Errorf("got %+v", got)
	}
	if job := w.jobs[0]; !slices.Equal(job.Turn.Requests, []string{"the secret request", "a secret afterthought"}) || job.JudgeModel != "sol-model" {
		t.Errorf("job %+v", job)
	}
	// Another hook may keep the turn going, with no more edits.
	w.idle = true
	for _, name := range []string{eventUserPromptSubmit, eventStop, eventInterrupt} {
		w.fire(name)
	}
	w.event.TurnID = ""
	w.fire(eventSessionEnd)
	w.check(filepath.WalkDir(w.handler.Home.Dir, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("secret")) || bytes.Contains(text, []byte(w.event.Dir)) {
			t.Errorf("%s holds %s", path, text)
		}
		return err
	}))
	if r := w.theRecord(); !r.FirstPass || !r.Routed || r.Ending != record.EndingStop || len(w.jobs) != 1 {
		t.Errorf("record %+v after %d verifications", r, len(w.jobs))
	}
	if left := taskstate.All(w.handler.Home); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAPassSaysWhatItDoesNotCover(t *testing.T) {
	w := newWorld(t)
	w.results[0].Checks = []verify.Check{{Status: verify.FailedBefore, OldFailures: []string{"TestFetch", "TestDatabase"}}}
	w.fire(eventUserPromptSubmit)
	if got := w.fire(eventStop).Message; !strings.HasSuffix(got, "PASS (not covered: 2 tests that already failed in the sandbox)") || w.theRecord().OldFailures != 2 {
		t.Errorf("got %q and %+v", got, w.theRecord())
	}
}

func TestTasksThatAreNotVerifiedAreNotNoted(t *testing.T) {
	unrouted := func(prepare func(*world)) func(*world) {
		return func(w *world) {
			w.change(func(s *record.TaskSummary) { s.Routed, s.Lighter = false, false })
			prepare(w)
		}
	}
	for name, c := range map[string]struct {
		prepare func(*world)
		want    record.Unverified
	}{
		"shadow":              {unrouted(func(w *world) { w.configure("[router]\nsend = 'facts'") }), record.UnverifiedNotRouted},
		"no consent":          {unrouted(func(w *world) { w.configure("[router]\nmode = 'active'") }), record.UnverifiedNotRouted},
		"other model":         {unrouted(func(w *world) { w.event.Model = "sol-model" }), record.UnverifiedNotRouted},
		"other effort":        {unrouted(func(w *world) { w.setTurn("high", workspace) }), record.UnverifiedNotRouted},
		"routed later":        {func(w *world) { w.event.Model = "sol-model" }, record.UnverifiedNoSnapshot},
		"verify off":          {func(w *world) { w.configure(routedSettings + "[verify]\nmode = 'off'") }, record.UnverifiedOff},
		"off for the project": {func(w *world) { w.configure(routedSettings + "[verify.projects.'" + w.event.Dir + "']\nmode = 'off'") }, record.UnverifiedOff},
		"agent down":          {func(w *world) { w.check(w.stopAgent()) }, record.UnverifiedAgentDown},
		"ephemeral":           {func(w *world) { w.event.Transcript = "" }, record.UnverifiedUnknownRights},
		"no git":              {func(w *world) { w.check(os.RemoveAll(filepath.Join(w.event.Dir, ".git"))) }, record.UnverifiedNoRepository},
		"hidden files": {func(w *world) {
			w.setTurn("medium", strings.Replace(workspace, "[]", `[{"path":{"pattern":"**/*.env"},"access":"deny"}]`, 1))
		}, record.UnverifiedHiddenFiles},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c.prepare(w)
			w.fire(eventUserPromptSubmit)
			if _, err := os.Stat(taskstate.Of(w.handler.Home, "turn").Work()); err == nil {
				t.Error("the work tree was noted")
			}
			answer := w.fire(eventStop)
			if r := w.theRecord(); r.Verification != record.VerdictUnverified || r.Unverified != c.want || len(w.jobs) > 0 {
				t.Errorf("record %+v after %d verifications", r, len(w.jobs))
			}
			// Where jevctl changed nothing, it has nothing to say.
			if answer.Decision != "" || strings.Contains(answer.Message, c.want.Explain()) != w.theRecord().Routed {
				t.Errorf("reply %+v", answer)
			}
		})
	}
}

func TestATaskIsNotJudgedOnPartOfItsRequest(t *testing.T) {
	w := newWorld(t)
	w.fire(eventUserPromptSubmit)
	w.prompt = strings.Repeat("x", verify.MaxRequest)
	w.fire(eventUserPromptSubmit)
	w.fire(eventStop)
	if r := w.theRecord(); r.Unverified != record.UnverifiedTooLarge {
		t.Errorf("record %+v", r)
	}
}

func TestATurnThatWasUnderWayAtItsFirstPromptHookIsJudgedWhole(t *testing.T) {
	w := newWorld(t)
	w.configure("enabled = false")
	w.fire(eventUserPromptSubmit)
	w.configure(routedSettings)
	w.fire(eventUserPromptSubmit)
	w.fire(eventStop)
	if job := w.jobs[0]; job.Before.Tree != "" || len(job.Turn.Requests) != 2 {
		t.Errorf("both requests were to be met after the first had been: %+v", job)
	}
}

func TestATaskWithNoStopStillEndsInOneRecord(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*world)
		want record.Ending
	}{
		"interrupt":   {func(w *world) { w.fire(eventInterrupt) }, record.EndingInterrupted},
		"next turn":   {func(w *world) { w.event.TurnID = "next"; w.fire(eventUserPromptSubmit) }, record.EndingAbandoned},
		"session end": {func(w *world) { w.event.TurnID = ""; w.fire(eventSessionEnd) }, record.EndingAbandoned},
		"crash": {func(w *world) {
			w.event.SessionID, w.event.TurnID = "another", ""
			if w.fire(eventSessionEnd); !taskstate.Running(w.handler.Home, "turn") {
				w.t.Error("another session's task was ended")
			}
			folder := filepath.Dir(taskstate.Of(w.handler.Home, "turn").Work())
			w.check(os.Chtimes(folder, time.Time{}, time.Now().Add(-49*time.Hour)))
			w.fire(eventSessionEnd)
			// It was only asleep.
			w.event.SessionID, w.event.TurnID = "session", "turn"
			w.fire(eventStop)
		}, record.EndingAbandoned},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.fire(eventUserPromptSubmit)
			c.end(w)
			if r := w.theRecord(); r.TaskID != "turn" || r.Ending != c.want || r.Verification != record.VerdictUnverified || !r.Routed {
				t.Errorf("record %+v", r)
			}
		})
	}
}

func TestWhatAnotherThreadInTheWorkTreeWroteIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, writes, elsewhere, want bool
	}{
		"began during the task": {writes: true, want: true},
		"began earlier":         {earlier: true, writes: true, want: true},
		"only read":             {},
		"works elsewhere":       {writes: true, elsewhere: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			own, other := w.event, w.event
			other.SessionID, other.TurnID, other.Model, other.Transcript = "other", "other", "not routed", strings.Replace(own.Transcript, "-own", "-other", 1)
			if c.elsewhere {
				other.Dir = gittest.New(t, nil)
			}
			order := []event{own, other}
			if c.earlier {
				slices.Reverse(order)
			}
			for _, w.event = range order {
				w.idle = w.event == other
				w.setTurn("medium", workspace)
				w.fire(eventUserPromptSubmit)
			}
			if w.event = own; c.writes {
				w.patch(other.Transcript, "b")
			}
			w.fire(eventStop)
			if got := slices.ContainsFunc(w.jobs[0].Authors.Others, func(o rollout.Writes) bool { return !o.None() }); got != c.want {
				t.Errorf("another thread wrote = %v", got)
			}
		})
	}
}

func TestOnlyALighterModelsChangesAreVerifiedOrMentioned(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*world)
		reason  record.Unverified
		line    string
	}{
		"the baseline": {func(w *world) { w.change(func(s *record.TaskSummary) { s.Lighter = false }) }, record.UnverifiedNotRouted, "jevctl: luna:high ×1 · 0 switches"},
		"no edit":      {func(w *world) { w.idle = true }, record.UnverifiedNoChange, "jevctl: luna:high ×1 · 0 switches"},
		"no edit, not routed": {func(w *world) {
			w.idle = true
			w.configure("[verify]\nmode = 'always'")
			w.change(func(s *record.TaskSummary) { *s = record.TaskSummary{} })
		}, record.UnverifiedNoChange, ""},
	} {
		w := newWorld(t)
		c.prepare(w)
		w.fire(eventUserPromptSubmit)
		if got := w.fire(eventStop).Message; got != c.line || len(w.jobs) > 0 || w.theRecord().Unverified != c.reason {
			t.Errorf("%s: %q and %+v after %d verifications", name, got, w.theRecord(), len(w.jobs))
		}
	}
}

func TestATurnThatGoesOnAfterItsPassGetsANewRecord(t *testing.T) {
	for last, want := range map[string]record.Verdict{eventStop: record.VerdictFail, eventInterrupt: record.VerdictUnverified, eventSessionEnd: record.VerdictUnverified} {
		w := newWorld(t)
		w.results = append(w.results, failure("a", verify.NoBlocker))
		w.event.LastMessage = "Is that right?"
		w.fire(eventUserPromptSubmit)
		w.fire(eventStop)
		if w.patch(w.event.Transcript, "b"); last == eventSessionEnd {
			w.event.TurnID = ""
		}
		w.fire(last)
		all := w.records()
		if r := all[len(all)-1].(*record.Task); len(all) != 2 || r.Revision != 1 || r.Verification != want || r.FirstPass {
			t.Errorf("%s: %d records, the last %+v", last, len(all), r)
		}
	}
}

func TestTheSnapshotOfAThreadThatNeverMovesOnIsDropped(t *testing.T) {
	w := newWorld(t)
	w.idle = true
	w.fire(eventUserPromptSubmit)
	w.fire(eventStop)
	task := taskstate.Of(w.handler.Home, "turn")
	state, err := task.Load()
	w.check(err)
	w.event.SessionID, w.event.TurnID = "another", ""
	for _, age := range []time.Duration{time.Minute, time.Hour} {
		state.Concluded = time.Now().Add(-age)
		w.check(task.Save(state))
		w.fire(eventSessionEnd)
		if _, err := os.Stat(task.Work()); (err == nil) != (age == time.Minute) {
			t.Errorf("after %s: %v", age, err)
		}
	}
}

func TestCallsThatARestartedAgentForgotStillCount(t *testing.T) {
	w := newWorld(t)
	w.fire(eventUserPromptSubmit)
	for _, task := range []string{"turn", "another"} {
		w.check(w.handler.append(&record.Call{
			TaskID: task, Mode: record.ModeActive, Status: record.StatusCompleted, CallKind: "main", Lighter: true, Tier: "luna", ActualEffort: "max",
		}))
	}
	w.change(func(s *record.TaskSummary) { *s = record.TaskSummary{} })
	if got := w.fire(eventStop).Message; got != "jevctl: luna:max ×1 · 0 switches · verification PASS" {
		t.Errorf("got %q", got)
	}
}

func TestAVerificationStopsWhenNobodyWaitsForIt(t *testing.T) {
	for want, act := range map[record.Unverified]func(*world){
		record.UnverifiedInterrupted: func(w *world) { w.fire(eventInterrupt) },
		record.UnverifiedOff:         func(w *world) { w.configure("enabled = false") },
	} {
		w := newWorld(t)
		w.handler.Verify = func(ctx context.Context, _ verify.Job) verify.Result {
			act(w)
			<-ctx.Done()
			return failure("late", verify.NoBlocker)
		}
		w.fire(eventUserPromptSubmit)
		if w.blocks() || w.theRecord().Unverified != want {
			t.Errorf("want %s, got %+v", want, w.theRecord())
		}
	}
}

func TestAnApprovalIsNeverAnsweredAndOnlyItsMetadataIsKept(t *testing.T) {
	w := newWorld(t)
	var out bytes.Buffer
	w.check(w.handler.Handle(t.Context(), strings.NewReader(`{"hook_event_name":"PermissionRequest","turn_id":"turn","cwd":"/secret",
		"tool_name":"Bash","tool_input":{"command":"secret","description":"secret"}}`), &out))
	text, err := os.ReadFile(filepath.Join(w.handler.Home.Records(), record.FileName(w.records()[0].(*record.Hook).Time)))
	if out.Len() > 0 || err != nil || bytes.Contains(text, []byte("secret")) || !bytes.Contains(text, []byte(`"tool_name":"Bash"`)) {
		t.Errorf("replied %q and recorded %s (%v)", out.String(), text, err)
	}
}

func TestSessionStartNamesTheRepairEvenWhenSwitchedOff(t *testing.T) {
	w := newWorld(t)
	w.configure("enabled = false")
	w.handler.Revive = func(context.Context, home.Home) error { return hint.With(errors.New("it is down"), "start it") }
	if got := w.fire(eventSessionStart); got != (reply{Message: "jevctl: it is down; start it"}) {
		t.Errorf("got %+v", got)
	}
	w.handler.Revive = func(context.Context, home.Home) error { panic("a bug") }
	if got := w.fire(eventSessionStart); got != (reply{}) {
		t.Errorf("after a panic: %+v", got)
	}
}

func TestWaitingForInputEnds(t *testing.T) {
	silent, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (Handler{}).Handle(ctx, silent, io.Discard); err == nil {
		t.Error("no error")
	}
}

func FuzzHandle(f *testing.F) {
	for _, definition := range Definitions() {
		f.Add(`{"hook_event_name":"` + definition.Event + `","turn_id":"../..","transcript_path":null,"last_assistant_message":"ok?"}`)
	}
	f.Add(`{"hook_event_name":7}`)
	f.Add(strings.Repeat("[", 20000))
	handler := Handler{Home: home.Home{Dir: f.TempDir()}, Revive: func(context.Context, home.Home) error { return nil }}
	if err := home.WriteFile(handler.Home.Config(), []byte(routedSettings)); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, input string) {
		asksUser(input)
		var out strings.Builder
		err := handler.Handle(t.Context(), strings.NewReader(input), &out)
		if strings.Contains(out.String(), "decision") || err != nil && strings.HasPrefix(err.Error(), "panic") {
			t.Errorf("replied %q (%v)", out.String(), err)
		}
	})
}
