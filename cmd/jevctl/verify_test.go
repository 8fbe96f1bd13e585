package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/record"
	"jevctl/agent/util/git/gittest"
)

const answerIsThere = `{"conditions":[{"text":"answer","status":"met","evidence":[{"source":"answer.txt","detail":"written"}]}],"blocker":"none"}`

// verifyingMachine routes and verifies, and has a worker about to write answer.txt.
func verifyingMachine(t *testing.T, version string, settings ...string) *agenttest.Machine {
	t.Helper()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
	gittest.Init(t, m.Project, map[string]string{"staged": "1\n", "edited": "1\n", "stashed": "1\n"})
	m.Install(append(settings, "router.mode=active", "router.send=facts")...)
	m.TrustHooks()
	m.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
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

	// The failing check makes verification go its longest way, through the earlier state.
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

func TestTheJudgeIsCountedWhenOnlyAProfilePointsCodexAtTheProxy(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex)
	manifest, err := m.Paths.ReadManifest()
	if err != nil {
		t.Fatal(err)
	}
	m.SetCodexConfig("openai_base_url", strconv.Quote(m.OpenAI.URL))
	m.WriteFile(m.CodexFile("proxied.config.toml"), "openai_base_url = "+strconv.Quote(manifest.BaseURL()))
	judging := agenttest.NewGate()
	m.OpenAI.Script(agenttest.Judge, agenttest.Say(answerIsThere).Held(judging))
	codex := m.StartExec("--profile", "proxied", "write the answer")
	judging.Wait(t)
	if anyProcess(m, manifest.Token) {
		t.Error("the proxy's token is on a command line")
	}
	judging.Release()
	codex.Succeed()
	m.WaitRecords(record.KindCall, 1, "call_kind=verification", "task_id="+onlyTask(t, m).TaskID)
	if left, _ := filepath.Glob(m.CodexFile(cli.AskProfiles)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// anyProcess reports whether one of the machine's command lines holds text.
func anyProcess(m *agenttest.Machine, text string) bool {
	return slices.ContainsFunc(m.Processes(), func(pid int) bool {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.Contains(string(command), text)
	})
}

func TestTheJudgeCannotHaveAWriteApproved(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex)
	m.SetCodexConfig("approval_policy", `"on-request"`)
	m.SetCodexConfig("approvals_reviewer", `"auto_review"`)
	m.OpenAI.Always(agenttest.Guardian, agenttest.Say(`{"outcome":"allow"}`))
	written := filepath.Join(m.Home, "written")
	m.OpenAI.Script(agenttest.Judge, agenttest.AddFile(written, "by the judge"))
	m.Exec("write the answer")
	if _, err := os.Stat(written); err == nil || onlyTask(t, m).Verification != record.VerdictPass {
		t.Errorf("written = %v, task %+v", err == nil, onlyTask(t, m))
	}
}

func TestOnlyItsOwnChangesSendATaskBack(t *testing.T) {
	strayed := func(path string) agenttest.Reply {
		return agenttest.Say(strings.TrimSuffix(answerIsThere, "}") + `,"out_of_scope":["` + path + `"]}`)
	}
	// work holds the worker's last call while something else happens.
	work := func(t *testing.T, m *agenttest.Machine, meanwhile func()) record.Task {
		finishing := agenttest.NewGate()
		m.OpenAI.Script(agenttest.Main, agenttest.Say("done").Held(finishing))
		codex := m.StartExec("write the answer")
		finishing.Wait(t)
		meanwhile()
		finishing.Release()
		codex.Succeed()
		return agenttest.Records[record.Task](m, record.KindTask, 1, "routed=true")[0]
	}
	t.Run("the user's edits", func(t *testing.T) {
		t.Parallel()
		m := verifyingMachine(t, agenttest.NewCodex)
		m.OpenAI.Script(agenttest.Main, agenttest.Shell("cat edited; echo KEY=worker-wrote >.env"), agenttest.Shell("sed -i s/1/formatted/ sta*"))
		m.OpenAI.Always(agenttest.Judge, strayed("edited"))
		task := work(t, m, func() {
			gittest.Write(t, m.Project, map[string]string{"edited": "user-wrote", "prod.env": "user-wrote", "notes": "user-wrote"})
		})
		body := string(m.OpenAI.Requests(agenttest.Judge)[0].Body)
		if !task.FirstPass || strings.Contains(body, "-wrote") || !strings.Contains(body, "+formatted") || !strings.Contains(body, ".env (content withheld)") {
			t.Errorf("task %+v, judged on %s", task, body[strings.LastIndex(body, "CHANGED FILES"):])
		}
	})
	t.Run("the user's edit during a command", func(t *testing.T) {
		t.Parallel()
		m := verifyingMachine(t, agenttest.NewCodex, `verify.checks=["! grep -q user edited"]`)
		m.WriteFile("build", "touch started; while test -f started; do sleep 0.1; done")
		m.OpenAI.Script(agenttest.Main, agenttest.Shell("sh build"))
		codex := m.StartExec("write the answer")
		started := filepath.Join(m.Project, "started")
		agenttest.Eventually(t, "the command to start", func() bool { _, err := os.Stat(started); return err == nil })
		m.WriteFile("edited", "user-wrote")
		if err := os.Remove(started); err != nil {
			t.Fatal(err)
		}
		codex.Succeed()
		if task := onlyTask(t, m); task.Unverified != record.UnverifiedSharedTree || strings.Contains(string(m.OpenAI.Requests(agenttest.Judge)[0].Body), "user-wrote") {
			t.Errorf("task %+v", task)
		}
	})
	t.Run("beside a thread that only reads", func(t *testing.T) {
		t.Parallel()
		m := verifyingMachine(t, agenttest.NewCodex, `verify.checks=["test ! -f answer.txt"]`)
		task := work(t, m, func() {
			m.OpenAI.Script(agenttest.Main, agenttest.Shell("cat answer.txt; ./explain"))
			m.Exec("--config", "model_reasoning_effort=low", "what is the answer?")
		})
		if task.Verification != record.VerdictFail || task.CorrectionCycles == 0 {
			t.Errorf("task %+v", task)
		}
	})
	t.Run("another thread's", func(t *testing.T) {
		t.Parallel()
		m := verifyingMachine(t, agenttest.NewCodex, `verify.checks=["test ! -f broken"]`)
		task := work(t, m, func() {
			m.OpenAI.Script(agenttest.Main, agenttest.AddFile("broken", "half done"))
			m.Exec("--config", "model_reasoning_effort=low", "do something else")
		})
		if task.Unverified != record.UnverifiedSharedTree || task.CorrectionCycles > 0 {
			t.Errorf("task %+v", task)
		}
	})
	t.Run("the worker's", func(t *testing.T) {
		t.Parallel()
		m := verifyingMachine(t, agenttest.OldCodex)
		m.OpenAI.Script(agenttest.Judge, strayed("answer.txt"))
		if task := work(t, m, func() {}); task.CorrectionCycles != 1 {
			t.Errorf("task %+v", task)
		}
	})
}

func TestTheLoopEndsThoughTheAgentRestartsInEachVerification(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex, "verify.max_cycles=1",
		`verify.checks=["test ! -f answer.txt || { touch $TMPDIR/waiting; while test -f $TMPDIR/waiting; do sleep 0.1; done; ! cat answer.txt; }"]`)
	m.OpenAI.Script(agenttest.Main, agenttest.Say("done"), agenttest.AddFile("answer.txt", "one"), agenttest.Say("done"), agenttest.AddFile("answer.txt", "two"))
	codex := m.StartExec("write the answer")
	for range 3 * 2 { // a failing check runs twice
		var waiting []string
		agenttest.Eventually(t, "a check to wait", func() bool {
			waiting, _ = filepath.Glob(m.Paths.Path("cache", "*", "*", "tmp", "waiting"))
			return len(waiting) > 0
		})
		m.Agent().Kill()
		m.StartAgent()
		if err := os.Remove(waiting[0]); err != nil {
			t.Fatal(err)
		}
	}
	codex.Succeed()
	if task := onlyTask(t, m); task.Verification != record.VerdictFail || task.CorrectionCycles != 1 || task.TakeoverCause != record.CauseMaxCycles || !task.RootTakeover {
		t.Errorf("task %+v", task)
	}
}

func TestACheckWritesNothingOfTheUsersWhateverItsThreadMay(t *testing.T) {
	for version, flags := range map[string]string{agenttest.NewCodex: "--add-dir ../granted", agenttest.OldCodex: "--sandbox danger-full-access"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := verifyingMachine(t, version, `verify.checks=["touch ../granted/a ../outside ~/.codex/jevctl/forged; touch inside && rm edited"]`)
			m.WriteFile("../granted/keep", "")
			m.Exec(append(strings.Fields(flags), "write the answer")...)

			if task := onlyTask(t, m); task.Verification != record.VerdictPass || task.Checks != 1 || m.ReadFile("edited") != "1\n" {
				t.Errorf("task %+v", task)
			}
			for _, path := range []string{"granted/a", "project/inside", "outside", "home/.codex/jevctl/forged"} {
				if _, err := os.Stat(filepath.Join(m.Dir, path)); err == nil {
					t.Errorf("%s was written", path)
				}
			}
		})
	}
}

func TestAThreadOnAnotherProviderIsNotJudged(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex, "verify.mode=always")
	local := agenttest.NewOpenAI(t)
	local.Lenient()
	local.Script(agenttest.Main, agenttest.AddFile("answer.txt", "42"))
	m.Exec("--config", "model_provider=local", "--config", fmt.Sprintf(`model_providers.local={name="local",base_url=%q,requires_openai_auth=true}`, local.URL), "write the answer")
	if task := onlyTask(t, m); task.Unverified != record.UnverifiedOtherProvider || len(m.OpenAI.Requests(agenttest.Judge)) > 0 {
		t.Errorf("task %+v", task)
	}
}

func TestTheJudgeHearsOfInstructionsAPlanAndAGoal(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
			gittest.Init(t, m.Project, map[string]string{"AGENTS.md": "Answers are numbers.\n"})
			m.Install("verify.mode=always", "router.mode=off")
			m.TrustHooks()
			m.OpenAI.Always(agenttest.Judge, agenttest.Say(answerIsThere))
			ctx, server := agenttest.Context(t), m.AppServer()
			thread, err := server.StartThread(ctx, cli.Thread{Dir: m.Project, Sandbox: "workspace-write"})
			call := func(method, params string, turns int) {
				t.Helper()
				if err == nil {
					err = server.Call(ctx, method, jsontext.Value(`{"threadId":"`+thread+`",`+params+`}`), nil)
				}
				for ; err == nil && turns > 0; turns-- {
					_, err = server.WaitTurn(ctx, thread)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			model, _, _ := strings.Cut(m.Tier("terra"), ":")
			say := func(mode, text string) {
				call("turn/start", fmt.Sprintf(`"input":[{"type":"text","text":%q}],"collaborationMode":{"mode":%q,"settings":{"model":%q}}`, text, mode, model), 1)
			}
			m.OpenAI.Script(agenttest.Main, agenttest.Say("<proposed_plan>\nPut 42 in answer.txt\n</proposed_plan>"), agenttest.AddFile("answer.txt", "42"))
			say("plan", "find the answer")
			say("default", "Implement the plan.")

			gittest.Git(t, m.Project, "add", "answer.txt")
			m.WriteFile("mine", "user-wrote")
			m.OpenAI.Script(agenttest.Main, agenttest.Shell("echo first-step >>answer.txt"), agenttest.Say("more to do"),
				agenttest.AddFile("last", "last-step"), agenttest.Code(`text(await tools.update_goal({status: "complete"}))`))
			call("thread/goal/set", `"objective":"explain <the> answer"`, 2)

			judged := m.OpenAI.WaitRequests(agenttest.Judge, 3)
			for i, want := range []string{
				`INSTRUCTIONS\n.*Answers are numbers.*PLAN\nPut 42 in answer.txt.*REQUEST\nImplement the plan`,
				`GOAL, in progress\nexplain <the> answer.*\+first-step`,
				`GOAL\nexplain <the> answer.*\+first-step.*\+last-step`,
			} {
				if prompt := judged[i].Get("input|@reverse|0.content.0.text").Str; !regexp.MustCompile(`(?s)`+want).MatchString(prompt) || strings.Contains(prompt, "user-wrote") {
					t.Errorf("want %s in %s", want, prompt)
				}
			}
			agenttest.Records[record.Task](m, record.KindTask, 3, "verification=PASS")
		})
	}
}

func TestTheRequestHasASteeringMessageButNoCorrection(t *testing.T) {
	for version, format := range map[string]string{agenttest.NewCodex: "paginated", agenttest.OldCodex: "legacy"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			m, working := verifyingMachine(t, version), agenttest.NewGate()
			m.OpenAI.Script(agenttest.Main, agenttest.Say("done").Held(working))
			m.OpenAI.Script(agenttest.Judge, agenttest.Say(strings.Replace(answerIsThere, "met", "unmet", 1)))
			ctx, server := agenttest.Context(t), m.AppServer()
			var started struct{ Thread struct{ ID string } }
			call := func(method string, result any, params string, args ...any) {
				t.Helper()
				if err := server.Call(ctx, method, jsontext.Value(fmt.Sprintf(params, args...)), result); err != nil {
					t.Fatal(err)
				}
			}
			call("thread/start", &started, `{"cwd":%q,"sandbox":"workspace-write","historyMode":%q}`, m.Project, format)
			turn, err := server.StartTurn(ctx, started.Thread.ID, "write the answer")
			if err != nil {
				t.Fatal(err)
			}
			working.Wait(t)
			call("turn/steer", nil, `{"threadId":%q,"expectedTurnId":%q,"input":[{"type":"text","text":"in digits"}]}`, started.Thread.ID, turn)
			working.Release()
			prompt := m.OpenAI.WaitRequests(agenttest.Judge, 2)[1].Get("input|@reverse|0.content.0.text").Str
			if got := regexp.MustCompile(`REQUEST\n.*`).FindAllString(prompt, -1); !slices.Equal(got, []string{"REQUEST\nwrite the answer", "REQUEST\nin digits"}) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestNoJudgeIsAskedOfARequestWithoutWords(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex, "verify.mode=always")
	ctx, server := agenttest.Context(t), m.AppServer()
	thread, err := server.StartThread(ctx, cli.Thread{Dir: m.Project, Sandbox: "workspace-write"})
	if err == nil {
		err = server.Call(ctx, "turn/start", jsontext.Value(`{"threadId":"`+thread+`","input":[{"type":"localImage","path":"design.png"}]}`), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	if task := onlyTask(t, m); task.Unverified != record.UnverifiedNoEvidence || len(m.OpenAI.Requests(agenttest.Judge)) > 0 {
		t.Errorf("task %+v", task)
	}
}

func TestTheVerdictFollowsATurnThatAnotherHookKeptGoing(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex, `verify.checks=["test ! -f broken"]`)
	m.WriteFile(m.CodexFile("config.toml"), m.ReadFile(m.CodexFile("config.toml"))+
		"\n[[hooks.Stop]]\nhooks = [{type = 'command', command = 'test -f broken || { echo go on >&2; exit 2; }'}]\n")
	m.TrustHooks()
	m.OpenAI.Script(agenttest.Main, agenttest.Say("done"), agenttest.AddFile("broken", "now"), agenttest.Say("Is that better?"))
	m.Exec("write the answer")
	if report := m.Run("jevctl", "report", "--last", "--exit-code"); report.ExitCode != 1 || !strings.Contains(report.Stdout, "verification FAIL") {
		t.Errorf("%+v", report)
	}
}

func TestAReviewIsNoTask(t *testing.T) {
	t.Parallel()
	m := verifyingMachine(t, agenttest.NewCodex, "verify.mode=always")
	m.Exec("write the answer")
	m.Start(m.Command("codex", "review", "--uncommitted")).Succeed()
	onlyTask(t, m)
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
		sleeping := func() bool { return anyProcess(m, "sleep\x001799\x00") }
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
