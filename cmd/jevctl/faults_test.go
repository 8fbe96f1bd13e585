//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/record"
)

// troubled is an open Codex thread, routed to luna, to which a test does harm.
type troubled struct {
	*agenttest.Machine
	t      *testing.T
	server *cli.AppServer
	thread string
	tasks  int
}

func newTroubled(t *testing.T, httpOnly bool) *troubled {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex, HTTPOnly: httpOnly})
	m.Install("router.mode=active", "router.send=request")
	m.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
	w := &troubled{Machine: m, t: t, server: m.AppServer()}
	var err error
	w.thread, err = w.server.StartThread(agenttest.Context(t), cli.Thread{Dir: m.Project, ApprovalPolicy: "never"})
	w.must(err)
	return w
}

func onBothTransports(t *testing.T, test func(*testing.T, *troubled)) {
	eachTransport(t, func(t *testing.T, httpOnly bool) { test(t, newTroubled(t, httpOnly)) })
}

func (w *troubled) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// task runs one turn, which must finish whatever happens meanwhile, and returns its id.
func (w *troubled) task(meanwhile ...func()) string {
	w.t.Helper()
	ctx := agenttest.Context(w.t)
	w.tasks++ // so that no task can reuse the answer to an earlier one
	id, err := w.server.StartTurn(ctx, w.thread, fmt.Sprint("tidy the notes of day ", w.tasks))
	w.must(err)
	for _, harm := range meanwhile {
		harm()
	}
	turn, err := w.server.WaitTurn(ctx, w.thread)
	if err != nil || turn.Status != "completed" {
		w.t.Fatalf("the task ended as %q: %s %v", turn.Status, turn.Failure, err)
	}
	return id
}

// inMidStream does harm while upstream holds a reply.
func (w *troubled) inMidStream(harm func()) {
	w.t.Helper()
	gate := agenttest.NewGate()
	w.OpenAI.Script(agenttest.Main, agenttest.Say("done").Held(gate))
	w.task(func() { gate.Wait(w.t) }, harm, gate.Release)
}

// recordedOnce stops the agent, and requires one record for each call that reached upstream, but for those that died with a process.
func (w *troubled) recordedOnce(died int) {
	w.t.Helper()
	w.Agent().Stop()
	records, calls := w.WaitRecords(record.KindCall, 0, "call_kind=main"), w.OpenAI.Requests(agenttest.Main)
	if len(records) != len(calls)-died {
		w.t.Errorf("%d records for %d calls: %v", len(records), len(calls), records)
	}
}

func TestATaskFinishesWhateverJevDoes(t *testing.T) {
	w := newTroubled(t, false)
	reasons := map[string]bool{}
	for _, fault := range agenttest.JevFaults() {
		w.task() // a good answer between two faults keeps the breaker closed
		if fault == agenttest.Hang || fault == agenttest.Drip {
			w.Set("router.timeout=300ms")
		}
		w.Jev.Always(agenttest.Route, agenttest.JevReply{Labels: []string{"luna"}, Fault: fault})
		call := agenttest.Records[record.Call](w.Machine, record.KindCall, 1, "call_kind=main", "task_id="+w.task())[0]
		if reasons[call.FallbackReason] = true; call.RouteSource != record.SourceFallback || call.ActualModel != call.AskedModel {
			t.Errorf("%s: got %+v", fault, call)
		}
		w.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
		w.Set("router.timeout=1m")
	}
	if len(reasons) != len(agenttest.JevFaults())-1 { // hanging and dripping are both timeouts
		t.Errorf("the reasons were %v", reasons)
	}
	w.recordedOnce(0)
}

func TestATaskFinishesWhateverUpstreamDoes(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, w *troubled) {
		enormous := agenttest.Say("done")
		enormous.Items[0]["padding"] = strings.Repeat("x", 17<<20)
		for _, reply := range []agenttest.Reply{
			{Fault: agenttest.Cut}, {Fault: agenttest.Reset}, agenttest.Fail(502, "", "busy"), agenttest.Fail(400, "unsupported_value", "no"), enormous,
		} {
			w.OpenAI.Script(agenttest.Main, reply)
			w.task()
		}
		w.recordedOnce(0)
	})
}

func TestATaskFinishesWhateverHappensToTheAgent(t *testing.T) {
	onBothTransports(t, func(t *testing.T, w *troubled) {
		w.inMidStream(func() {
			w.Agent().Kill() // which leaves a stale socket
			w.StartAgent()
		})
		w.inMidStream(func() {
			w.Agent().Stop()
			w.StartAgent()
		})
		w.inMidStream(func() {
			if second := w.Run("jevctl", "agent", "run"); second.ExitCode != 1 || !strings.Contains(second.Stderr, "another jevctl agent") {
				t.Errorf("a second agent: %s", second)
			}
		})
		w.recordedOnce(1)
	})
}

// A test cannot set the machine's clock. It can freeze the agent past a deadline, as a laptop's sleep
// does, and give its files times from another decade.
func TestATaskFinishesAfterTheClockJumps(t *testing.T) {
	w := newTroubled(t, false)
	w.task()
	const deadline = 500 * time.Millisecond
	w.Set("router.timeout=" + deadline.String())
	w.Jev.Script(agenttest.Route, agenttest.JevReply{Fault: agenttest.Hang})
	w.task(func() {
		w.Jev.WaitRequests(agenttest.Route, 2)
		w.must(w.Agent().Cmd.Process.Signal(syscall.SIGSTOP))
		<-time.After(deadline)
		w.must(w.Agent().Cmd.Process.Signal(syscall.SIGCONT))
	})
	w.Jevctl("off")
	past := time.Now().AddDate(-10, 0, 0)
	w.must(os.Chtimes(w.Paths.Config(), past, past))
	w.Set()
	w.WaitRecords(record.KindCall, 1, "task_id="+w.task(), "fallback_reason=off")
	w.recordedOnce(0)
}

func TestRecordsOutliveAFullOrReadOnlyDisk(t *testing.T) {
	w := newTroubled(t, false)
	w.must(os.MkdirAll(w.Paths.Records(), 0o700))
	// Every write to /dev/full fails for lack of space, and not even root can write to a kernel's version.
	for _, disk := range []string{"/dev/full", "/proc/version"} {
		today := filepath.Join(w.Paths.Records(), record.FileName(time.Now()))
		_ = os.Rename(today, today+".kept")
		w.must(os.Symlink(disk, today))
		id := w.task()
		agenttest.Eventually(t, "status to name the problem", func() bool {
			status, _ := w.Status()
			return status.RecordProblem != ""
		})
		w.must(os.Remove(today))
		_ = os.Rename(today+".kept", today)
		w.WaitRecords(record.KindCall, 1, "task_id="+w.task())
		w.WaitRecords(record.KindCall, 1, "task_id="+id, "tier=luna")
	}
	w.recordedOnce(0)
}

func TestATaskFinishesWhileTheConfigIsSaved(t *testing.T) {
	onBothTransports(t, func(t *testing.T, w *troubled) {
		path, elsewhere := w.Paths.Config(), filepath.Join(w.Home, "dotfile.toml")
		text := w.ReadFile(path)
		for _, save := range []func(){
			func() { w.WriteFile(path, text) },
			func() { w.WriteFile(path, text[:strings.Index(text, `"active"`)+3]) },
			func() { w.WriteFile(elsewhere, text); w.must(os.Rename(elsewhere, path)) },
			func() { w.must(os.Remove(path)) },
			func() { w.WriteFile(elsewhere, "enabled = false"); w.must(os.Symlink(elsewhere, path)) },
			func() { w.WriteFile(elsewhere, text) },
		} {
			w.inMidStream(save)
			w.Set()
			w.task()
		}
		var tiers []string
		for _, call := range w.OpenAI.Requests(agenttest.Main) {
			tiers = append(tiers, call.Model[strings.LastIndexByte(call.Model, '-')+1:])
		}
		if got, want := strings.Join(tiers, " "), "luna luna luna terra terra luna luna terra terra terra terra luna"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		w.recordedOnce(0)
	})
}

func TestAnAgentWithNoUsableConfigOnlyForwards(t *testing.T) {
	w := newTroubled(t, false)
	w.Agent().Stop()
	w.must(os.Chmod(w.Paths.Config(), 0o666))
	w.StartAgent()
	w.WaitRecords(record.KindCall, 1, "task_id="+w.task(), "tier=terra", "fallback_reason=config_invalid")
	if status, _ := w.Status(); !strings.Contains(status.ConfigProblem, "writable by other users") || len(w.Jev.Requests()) > 0 {
		t.Errorf("got %+v, and Jev %d requests", status, len(w.Jev.Requests()))
	}
}

func TestATakenPortIsNamedAndInstallMovesOn(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	m.Jevctl("install", "--apply", "--no-service")
	manifest, err := m.Paths.ReadManifest()
	squatter, listenErr := net.Listen("tcp", manifest.Address())
	if err := errors.Join(err, listenErr); err != nil {
		t.Fatal(err)
	}
	defer squatter.Close()
	if got := m.Run("jevctl", "agent", "run"); got.ExitCode != 1 || !strings.Contains(got.Stderr, fmt.Sprint(manifest.Port)) || !strings.Contains(got.Stderr, "install --apply") {
		t.Fatalf("got %s", got)
	}
	m.Install()
	m.Exec("hello")
	m.WaitRecords(record.KindCall, 1, "call_kind=main", "call_status=completed")
}
