package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/record"
	"jevctl/agent/util/git/gittest"
)

// A goalThread is a verified thread whose project has answer.txt, and a check that it holds no "wrong".
type goalThread struct {
	*agenttest.Machine
	t      *testing.T
	server *cli.AppServer
	id     string
}

func newGoalThread(t *testing.T, version string) *goalThread {
	t.Helper()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
	gittest.Init(t, m.Project, map[string]string{"answer.txt": "one\ntwo\n"})
	m.Install("verify.mode=always", "router.mode=off", `verify.checks=["! grep wrong answer.txt"]`)
	m.TrustHooks()
	m.OpenAI.Always(agenttest.Judge, agenttest.Say(answerIsThere))
	server := m.AppServer()
	id, err := server.StartThread(agenttest.Context(t), cli.Thread{Dir: m.Project, Sandbox: "workspace-write"})
	if err != nil {
		t.Fatal(err)
	}
	return &goalThread{m, t, server, id}
}

func (g *goalThread) call(method, params string) {
	g.t.Helper()
	if err := g.server.Call(agenttest.Context(g.t), method, jsontext.Value(fmt.Sprintf(`{"threadId":%q%s}`, g.id, params)), nil); err != nil {
		g.t.Fatal(err)
	}
}

// pursue sets a goal, which the model declares complete after those replies. Its closing question keeps a FAIL from going back.
func (g *goalThread) pursue(replies ...agenttest.Reply) {
	g.t.Helper()
	g.OpenAI.Script(agenttest.Main, append(replies, agenttest.Code(`text(await tools.update_goal({status: "complete"}))`), agenttest.Say("Is that it?"))...)
	g.call("thread/goal/set", `,"objective":"answer"`)
}

// judged waits for a turn's end, and returns its record and what the judge last heard of the request and the work.
func (g *goalThread) judged(turn int) (record.Task, string) {
	g.t.Helper()
	if _, err := g.server.WaitTurn(agenttest.Context(g.t), g.id); err != nil {
		g.t.Fatal(err)
	}
	prompt := g.OpenAI.WaitRequests(agenttest.Judge, turn)[turn-1].Get("input|@reverse|0.content.0.text").Str
	_, sections, _ := strings.Cut(prompt, "\n=====")
	return agenttest.Records[record.Task](g.Machine, record.KindTask, turn)[turn-1], sections
}

func patchAnswer(hunk string) agenttest.Reply {
	return agenttest.Code(fmt.Sprintf("// @exec: {\"yield_time_ms\": %d}\ntext(await tools.apply_patch(%q))",
		agenttest.Patience.Milliseconds(), "*** Begin Patch\n*** Update File: answer.txt\n@@\n"+hunk+"*** End Patch"))
}

func TestAGoalIsNotHeldToEarlierEditsInItsFiles(t *testing.T) {
	patches := []agenttest.Reply{patchAnswer("-one\n+draft\n"), patchAnswer("-draft\n+42\n")}
	format := agenttest.Shell("sed -i 's/ *$//' answer.txt")
	for name, c := range map[string]struct {
		version, earlier string
		work             []agenttest.Reply
		diff, want       string
	}{
		"patches":              {agenttest.NewCodex, "wrong\n", patches, "\n-one\n+42\n two\n wrong\n", "UNVERIFIED check_failed_before"},
		"patches of old Codex": {agenttest.OldCodex, "mine\n", patches, "\n-one\n+42\n two\n mine\n", "PASS "},
		"a command":            {agenttest.NewCodex, "wrong\n", []agenttest.Reply{agenttest.Shell("sed -i s/one/42/ answer.txt")}, "+42", "UNVERIFIED shared_work_tree"},
		"a patch and a format": {agenttest.OldCodex, "wrong\n", []agenttest.Reply{patchAnswer("-one\n+42\n"), format}, "+42", "UNVERIFIED shared_work_tree"},
		"with no earlier edit": {agenttest.NewCodex, "", []agenttest.Reply{patchAnswer("-one\n+wrong\n"), format}, "+wrong", "FAIL "},
		"a file written anew":  {agenttest.NewCodex, "mine\n", []agenttest.Reply{agenttest.AddFile("answer.txt", "wrong "), format}, "+wrong", "FAIL "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGoalThread(t, c.version)
			g.WriteFile("answer.txt", "one\ntwo\n"+c.earlier)
			g.pursue(c.work...)
			if task, prompt := g.judged(1); !strings.Contains(prompt, c.diff) || fmt.Sprint(task.Verification, " ", task.Unverified) != c.want {
				t.Errorf("task %+v, judged on %s", task, prompt)
			}
		})
	}
}

func TestAGoalIsJudgedWholeWithWhatTheUserAddedToIt(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			g, working := newGoalThread(t, version), agenttest.NewGate()
			g.pursue(patchAnswer("-one\n+42\n"), agenttest.Say("so far").Held(working), agenttest.AddFile("extra", "added"), agenttest.Say("more to do"))
			working.Wait(t)
			g.call("turn/start", `,"input":[{"type":"text","text":"add extra too"}]`)
			working.Release()
			for turn := 1; turn <= 2; turn++ {
				if _, prompt := g.judged(turn); !strings.Contains(prompt, "REQUEST\nadd extra too") || !strings.Contains(prompt, "+42") || strings.Contains(prompt, "EARLIER") {
					t.Errorf("turn %d was judged on %s", turn, prompt)
				}
			}
			// The same words are another goal.
			g.call("thread/goal/clear", "")
			g.pursue(patchAnswer("-two\n+three\n"))
			if _, prompt := g.judged(3); strings.Contains(prompt, "REQUEST") || !strings.Contains(prompt, "\n 42\n-two\n+three\n") {
				t.Errorf("the second goal was judged on %s", prompt)
			}
		})
	}
}
