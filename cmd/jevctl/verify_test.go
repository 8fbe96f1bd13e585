package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/git/gittest"
	"jevctl/agent/record"
)

const answerIsThere = `{"conditions":[{"text":"answer","status":"met","evidence":[{"source":"answer.txt","detail":"written"}]}],"blocker":"none"}`

// verifyingMachine routes and verifies, and has a worker about to write answer.txt.
func verifyingMachine(t *testing.T, version string, settings ...string) *agenttest.Machine {
	t.Helper()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
	gittest.Init(t, m.Project, map[string]string{"staged": "1\n", "edited": "1\n", "stashed": "1\n"})
	m.Install(append(settings, "router.mode=active", "router.send=facts")...)
	m.TrustHooks()
	m.OpenAI.Script(agenttest.Main, agenttest.AddFile("answer.txt", "42"))
	m.OpenAI.Always(agenttest.Judge, agenttest.Say(answerIsThere))
	return m
}

func onlyTask(t *testing.T, m *agenttest.Machine) record.Task {
	t.Helper()
	tasks := agenttest.Records[record.Task](m, record.KindTask, 1)
	if len(tasks) != 1 {
		t.Fatalf("tasks: %+v", tasks)
	}
	return tasks[0]
}

func TestVerificationLeavesTheUsersWorkAsItWas(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex, `verify.checks=["test ! -f answer.txt"]`)
	gittest.Write(t, m.Project, map[string]string{"stashed": "mine\n"})
	gittest.Git(t, m.Project, "stash")
	gittest.Write(t, m.Project, map[string]string{"staged": "mine\n", "edited": "mine\n", "untracked": "mine\n"})
	gittest.Git(t, m.Project, "add", "staged")
	started := filepath.Join(m.Dir, "server-started")
	m.WriteFile(m.CodexFile("config.toml"), m.ReadFile(m.CodexFile("config.toml"))+
		"\n[mcp_servers.tool]\ncommand = 'sh'\nargs = ['-c', 'pwd >>"+started+"']\n")

	// The failing check makes verification go its longest way, through the scratch copy.
	finishing := agenttest.NewGate()
	m.OpenAI.Script(agenttest.Main, agenttest.Say("Is that what you meant?").Held(finishing))
	codex := m.StartExec("write the answer")
	finishing.Wait(t)
	project, settings := gittest.Fingerprint(t, m.Project), m.ReadFile(m.CodexFile("config.toml"))
	finishing.Release()
	codex.Succeed()

	if task := onlyTask(t, m); task.Verification != record.VerdictFail || task.CorrectionCycles != 0 {
		t.Errorf("task %+v", task)
	}
	if got := gittest.Fingerprint(t, m.Project); got != project || m.ReadFile(m.CodexFile("config.toml")) != settings {
		t.Errorf("the project or Codex's settings changed:\n%s\nwas:\n%s", got, project)
	}
	judge := m.OpenAI.Requests(agenttest.Judge)[0]
	if body := string(judge.Body); strings.Contains(body, "+mine") || !strings.Contains(body, "+42") {
		t.Error("the judge's diff is not the task's alone")
	}
	if folders, _ := os.ReadFile(started); strings.Contains(string(folders), m.Paths.Dir) {
		t.Error("the judge started the user's MCP server")
	}
	m.WaitRecords(record.KindCall, 1, "call_kind=verification", "task_id="+onlyTask(t, m).TaskID)
}

func TestTheJudgeIsCountedWhenOnlyAFlagPointsCodexAtTheProxy(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex)
	manifest, err := m.Paths.ReadManifest()
	if err != nil {
		t.Fatal(err)
	}
	m.SetCodexConfig("openai_base_url", strconv.Quote(m.OpenAI.URL))
	m.Exec("--config", "openai_base_url="+manifest.BaseURL(), "write the answer")
	m.WaitRecords(record.KindCall, 1, "call_kind=verification", "task_id="+onlyTask(t, m).TaskID)
}

func TestACheckHasNoMoreRightsThanItsThread(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := verifyingMachine(t, version, `verify.checks=["touch ../granted/a inside ../outside ~/.codex/jevctl/forged"]`)
			m.WriteFile("../granted/keep", "")
			m.Exec("--add-dir", filepath.Join(m.Dir, "granted"), "write the answer")

			if task := onlyTask(t, m); task.Unverified != record.UnverifiedSandboxRefusal {
				t.Errorf("task %+v", task)
			}
			for path, want := range map[string]bool{"granted/a": true, "project/inside": true, "outside": false, "home/.codex/jevctl/forged": false} {
				if _, err := os.Stat(filepath.Join(m.Dir, path)); (err == nil) != want {
					t.Errorf("%s: written = %v", path, !want)
				}
			}
		})
	}
}

func TestAnInterruptEndsTheVerification(t *testing.T) {
	interrupt := func(t *testing.T, m *agenttest.Machine, reached, stopped func()) {
		ctx, server := agenttest.Context(t), m.AppServer()
		thread, err := server.StartThread(ctx, cli.Thread{Dir: m.Project})
		if err != nil {
			t.Fatal(err)
		}
		turn, err := server.StartTurn(ctx, thread, "write the answer")
		if err != nil {
			t.Fatal(err)
		}
		reached()
		if err := server.Interrupt(ctx, thread, turn); err != nil {
			t.Fatal(err)
		}
		stopped()
		if task := onlyTask(t, m); task.Ending != record.EndingInterrupted || task.Verification != record.VerdictUnverified || !task.Routed {
			t.Errorf("task %+v", task)
		}
	}
	t.Run("during a check", func(t *testing.T) {
		t.Parallel()
		m := verifyingMachine(t, agenttest.NewCodex, "verify.timeout=30m", `verify.checks=["sleep 1799"]`)
		sleeping := func() bool {
			return slices.ContainsFunc(m.Processes(), func(pid int) bool {
				command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				return string(command) == "sleep\x001799\x00"
			})
		}
		interrupt(t, m, func() { agenttest.Eventually(t, "the check to start", sleeping) }, func() {
			agenttest.Eventually(t, "the check to end", func() bool { return !sleeping() })
		})
	})
	t.Run("during the judging", func(t *testing.T) {
		t.Parallel()
		m, judging := verifyingMachine(t, agenttest.OldCodex, "verify.timeout=30m"), agenttest.NewGate()
		m.OpenAI.Script(agenttest.Judge, agenttest.Say(answerIsThere).Held(judging))
		interrupt(t, m, func() { judging.Wait(t) }, func() {
			agenttest.Await(t, "the judge to hang up", m.OpenAI.Requests(agenttest.Judge)[0].Abandoned())
		})
	})
}
