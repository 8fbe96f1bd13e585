package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/record"
)

// routedMachine has an active router whose Jev picks another tier after most steps.
func routedMachine(t *testing.T, options agenttest.Options) *agenttest.Machine {
	t.Helper()
	t.Parallel()
	m := agenttest.NewMachine(t, options)
	m.Install("router.mode=active", "router.send=facts", "router.scope=call", "verify.mode=off")
	after := map[string]string{"": "luna", "apply_patch": "sol", "exec_command": "sol"}
	m.Jev.Handle(agenttest.Route, func(r *agenttest.JevRequest) agenttest.JevReply {
		if r.Get("state.outcome").Str == "failure" {
			return agenttest.Choose("luna")
		}
		return agenttest.Choose(after[r.Get("state.tool").Str], "terra")
	})
	return m
}

// conversation is a thread in Codex's app-server, on which the TUI is built.
type conversation struct {
	t      *testing.T
	server *cli.AppServer
	thread string
}

func converse(t *testing.T, m *agenttest.Machine, args ...string) conversation {
	t.Helper()
	server := m.AppServer(args...)
	thread, err := server.StartThread(agenttest.Context(t), cli.Thread{Dir: m.Project})
	if err != nil {
		t.Fatal(err)
	}
	return conversation{t, server, thread}
}

// turn sends a prompt and waits for the turn's end. With a gate, it interrupts the reply held there.
func (c conversation) turn(prompt string, interruptAt *agenttest.Gate) (turn cli.Turn) {
	c.t.Helper()
	ctx := agenttest.Context(c.t)
	id, err := c.server.StartTurn(ctx, c.thread, prompt)
	if err == nil && interruptAt != nil {
		interruptAt.Wait(c.t)
		err = c.server.Interrupt(ctx, c.thread, id)
	}
	if err == nil {
		turn, err = c.server.WaitTurn(ctx, c.thread)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return turn
}

// alarms returns the errors, reconnections and reroutes that the user would have been shown.
func alarms(turns ...cli.Turn) (shown []string) {
	for _, turn := range turns {
		for _, event := range turn.Events {
			text := event.Method + " " + string(event.Params)
			if event.Method == "error" || event.Method == "model/rerouted" || strings.Contains(text, "flagged") || strings.Contains(text, "Falling back") {
				shown = append(shown, text)
			}
		}
	}
	return shown
}

// The upstream is strict, so a switch that loses history or sends what a model
// does not take fails this test even though jevctl would recover from it.
func TestATaskSurvivesSwitchingWithASubAgentACompactionAndAnInterrupt(t *testing.T) {
	t.Parallel()
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		for _, login := range []agenttest.Login{agenttest.APIKey, agenttest.ChatGPT} {
			for _, transport := range []string{"websocket", "http"} {
				t.Run(fmt.Sprintf("%s,%s,%s", version, login, transport), func(t *testing.T) {
					m := routedMachine(t, agenttest.Options{Codex: version, Login: login, HTTPOnly: transport == "http"})
					switchThroughATask(t, m)
					checkSwitchedCalls(t, m, transport)
				})
			}
		}
	}
}

func switchThroughATask(t *testing.T, m *agenttest.Machine) {
	overflow := agenttest.Shell("cat notes.txt")
	overflow.Usage = &agenttest.Usage{Input: 490_000}
	endless := agenttest.Reply{Gate: agenttest.NewGate(), Midway: true}
	m.OpenAI.Script(agenttest.Subagent, agenttest.Shell("echo found > scout.txt"), agenttest.Say("scouted"))
	m.OpenAI.Script(agenttest.Main,
		agenttest.AddFile("notes.txt", "noted"), agenttest.Spawn("scout", "Look around."), agenttest.AwaitAgents(),
		overflow, agenttest.Shell("ls"), agenttest.Shell("false"), endless,
		agenttest.Shell("cat notes.txt scout.txt > result.txt"), agenttest.Say("finished"))

	c := converse(t, m)
	first, second := c.turn("Do the work.", endless.Gate), c.turn("Join the notes.", nil)

	if first.Status != "interrupted" || second.Status != "completed" || second.Message != "finished" {
		t.Fatalf("the turns ended %s and %s: %s", first.Status, second.Status, second.Failure)
	}
	if got := m.ReadFile("result.txt"); got != "noted\nfound\n" {
		t.Errorf("the tools wrote %q", got)
	}
	if shown := alarms(first, second); shown != nil {
		t.Errorf("the user saw %q", shown)
	}
}

func checkSwitchedCalls(t *testing.T, m *agenttest.Machine, transport string) {
	luna, sol, terra := m.Tier("luna"), m.Tier("sol"), m.Tier("terra")
	calls := m.OpenAI.Requests(agenttest.Main)
	agenttest.Await(t, "the interrupt to reach upstream", calls[len(calls)-3].Abandoned())
	if got := agenttest.Pairs(calls); !slices.Equal(got, []string{luna, sol, terra, terra, luna, sol, luna, luna, sol}) {
		t.Fatalf("the main loop ran on %q", got)
	}
	if got := agenttest.Pairs(m.OpenAI.Requests(agenttest.Subagent)); len(got) != 2 || got[0] == sol || got[1] != sol {
		t.Errorf("the sub-agent ran on %q", got)
	}
	if got := agenttest.Pairs(m.OpenAI.Requests(agenttest.Compaction)); !slices.Equal(got, []string{terra}) {
		t.Errorf("the compaction ran on %q", got)
	}
	records := agenttest.Records[record.Call](m, record.KindCall, len(calls), "call_kind=main")
	if len(records) != len(calls) {
		t.Fatalf("%d records of %d calls", len(records), len(calls))
	}
	for i, r := range records {
		if r.ActualModel+":"+r.ActualEffort != calls[i].Pair() || r.Transport != transport || calls[i].WebSocket != (transport == "websocket") {
			t.Errorf("call %d ran on %s, and is recorded as %s:%s over %s", i, calls[i].Pair(), r.ActualModel, r.ActualEffort, r.Transport)
		}
	}
}

func TestNothingOfTheUsersWorkReachesJevARecordOrALog(t *testing.T) {
	const marker = "zebrafinch"
	m := routedMachine(t, agenttest.Options{
		Codex: agenttest.NewCodex, Login: agenttest.ChatGPT, Project: filepath.Join(agenttest.ScratchDir(t), marker+"-project"),
	})
	m.TrustHooks()
	m.WriteFile("AGENTS.md", "Mind the "+marker+".")
	m.WriteFile(marker+".txt", "error: "+marker+" output")
	madeUpTool := agenttest.Reply{Items: []agenttest.Item{{"type": "function_call", "name": marker + "_tool", "arguments": "{}"}}}
	m.OpenAI.Script(agenttest.Main,
		agenttest.Shell("cat "+marker+".txt; exit 3"), agenttest.AddFile(marker+"/new.txt", marker), madeUpTool,
		agenttest.Code("await tools."+marker+"()"), agenttest.Escalate("rm -rf "+marker, "for the "+marker),
		agenttest.Spawn(marker, "Find the "+marker), agenttest.AwaitAgents(),
		agenttest.Fail(400, marker+"_code", marker+" message"))
	m.OpenAI.Always(agenttest.Main, agenttest.Say("The "+marker+" is done."))
	m.OpenAI.Script(agenttest.Guardian, agenttest.Deny("because of the "+marker))

	m.StartExec("--approve-for-me", "Please feed the "+marker+".").Wait()

	m.WaitRecords(record.KindCall, 1, "call_status=failed")
	m.WaitRecords(record.KindCall, 1, "call_kind=guardian")
	m.WaitRecords(record.KindHook, 1)
	places := map[string]string{"the agent's output": m.Agent().Stop().String()}
	for i, r := range m.Jev.WaitRequests(agenttest.Route, 3) {
		places[fmt.Sprint("request ", i, " to Jev")] = fmt.Sprint(r.Header, string(r.Body))
	}
	for _, dir := range []string{m.Paths.Records(), filepath.Dir(m.Paths.Log())} {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				places[path] = m.ReadFile(path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for place, text := range places {
		for _, secret := range []string{marker, agenttest.AccountID, "Bearer ey"} {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q:\n%s", place, secret, text)
			}
		}
	}
	if n := len(m.Jev.Requests(agenttest.Review, agenttest.Other)); n > 0 {
		t.Errorf("Jev got %d requests without consent", n)
	}
}
