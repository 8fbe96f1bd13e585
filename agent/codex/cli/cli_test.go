package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
)

func eachCodex(t *testing.T, test func(*testing.T, *agenttest.Machine)) {
	t.Parallel()
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, agenttest.NewMachine(t, agenttest.Options{Codex: version, Login: agenttest.ChatGPT}))
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestInspectingCodex(t *testing.T) {
	eachCodex(t, func(t *testing.T, m *agenttest.Machine) {
		ctx := agenttest.Context(t)
		m.WriteFile(m.CodexFile("hooks.json"), `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"true"}]}]}}`)

		if version := must(m.CLI().Version(ctx)); version != m.Codex {
			t.Errorf("version %q", version)
		}
		if !strings.Contains(fmt.Sprint(must(m.CLI().Catalogue(ctx))), "gpt-6-luna") {
			t.Error("the catalogue has no gpt-6-luna")
		}
		server := m.AppServer()
		if account := must(server.Account(ctx)); account.Type != "chatgpt" {
			t.Errorf("account %+v", account)
		}
		if requirements := must(server.Requirements(ctx)); requirements != nil {
			t.Errorf("an unmanaged Codex has requirements: %+v", requirements)
		}
		hooks, problems, err := server.Hooks(ctx, m.Project)
		if err != nil || len(problems) > 0 || len(hooks) != 1 || hooks[0].Command != "true" || hooks[0].Event != "stop" || hooks[0].Runs() {
			t.Errorf("hooks %+v, problems %q, error %v", hooks, problems, err)
		}
		if _, ok := errors.AsType[*cli.CallError](server.Call(ctx, "no/such/method", nil, nil)); !ok {
			t.Error("an unknown method was not refused")
		}
	})
}

func TestExecReportsTheMessageOrTheFailure(t *testing.T) {
	eachCodex(t, func(t *testing.T, m *agenttest.Machine) {
		m.OpenAI.Script(agenttest.Main, agenttest.Say("finished"), agenttest.Fail(400, "bad", "out of ideas"))
		task := cli.Task{Prompt: "--not a flag", Dir: m.Project, Model: "gpt-6-luna", Effort: "high", Sandbox: "read-only"}

		outcome := must(m.CLI().Exec(agenttest.Context(t), task))
		sent := m.OpenAI.Requests(agenttest.Main)[0]
		if outcome.Message != "finished" || outcome.ThreadID != sent.Meta("thread_id") {
			t.Errorf("outcome %+v", outcome)
		}
		if sent.Pair() != "gpt-6-luna:high" || sent.Meta("sandbox_mode") != "read-only" || !strings.Contains(string(sent.Body), task.Prompt) {
			t.Errorf("Codex asked for %s in the sandbox %q", sent.Pair(), sent.Meta("sandbox_mode"))
		}

		outcome, err := m.CLI().Exec(agenttest.Context(t), task)
		if _, exited := errors.AsType[*exec.ExitError](err); !exited || !strings.Contains(outcome.Failure, "out of ideas") {
			t.Errorf("outcome %+v, error %v", outcome, err)
		}
	})
}

func TestATurnCanBeInterruptedAndTheThreadCompacted(t *testing.T) {
	eachCodex(t, func(t *testing.T, m *agenttest.Machine) {
		ctx, server, gate := agenttest.Context(t), m.AppServer(), agenttest.NewGate()
		m.OpenAI.Script(agenttest.Main, agenttest.Say("never").Held(gate), agenttest.Say("finished"))
		thread := must(server.StartThread(ctx, cli.Thread{Dir: m.Project, Ephemeral: true}))

		first := must(server.StartTurn(ctx, thread, "begin"))
		gate.Wait(t)
		err := server.Interrupt(ctx, thread, first)
		interrupted := must(server.WaitTurn(ctx, thread))
		agenttest.Await(t, "the interrupt to reach upstream", m.OpenAI.Requests(agenttest.Main)[0].Abandoned())
		err = errors.Join(err, server.Compact(ctx, thread))
		compacted := must(server.WaitTurn(ctx, thread))
		must(server.StartTurn(ctx, thread, "go on"))
		last := must(server.WaitTurn(ctx, thread))

		got := []string{interrupted.Status, compacted.Status, last.Status, last.Message}
		if err != nil || !slices.Equal(got, []string{"interrupted", "completed", "completed", "finished"}) {
			t.Errorf("turns %q, error %v", got, err)
		}
	})
}

func TestCancellingEndsCodexBehindItsLauncher(t *testing.T) {
	t.Parallel()
	m, gate := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex}), agenttest.NewGate()
	m.OpenAI.Script(agenttest.Main, agenttest.Say("never").Held(gate))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := m.CLI().Exec(ctx, cli.Task{Prompt: "wait", Dir: m.Project})
		ended <- err
	}()
	gate.Wait(t)
	cancel()
	if err := agenttest.Await(t, "Exec to return", ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	agenttest.Eventually(t, "Codex to end", func() bool { return len(m.Processes()) == 0 })
}

func TestAnAppServerThatCannotRunSaysWhy(t *testing.T) {
	t.Parallel()
	if _, err := (cli.Codex{Path: "/nowhere/codex"}).StartAppServer(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing Codex gave %v", err)
	}
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	_, err := m.CLI().StartAppServer(agenttest.Context(t), "--no-such-flag")
	if failure, ok := errors.AsType[*cli.Error](err); !ok || !strings.Contains(failure.Stderr, "--no-such-flag") {
		t.Errorf("got %#v", err)
	}
}

func TestAppServersCanStartTogetherInANewHome(t *testing.T) {
	t.Parallel()
	codex := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.OldCodex}).CLI()
	codex.Home = agenttest.ScratchDir(t)
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			if server, err := codex.StartAppServer(agenttest.Context(t)); err != nil {
				t.Error(err)
			} else {
				server.Close()
			}
		})
	}
	both.Wait()
}

func TestTheJevKeyStaysOutOfCodexsEnvironment(t *testing.T) {
	codex := cli.Codex{Path: "codex", SearchPath: "/node", Home: "/home", Env: []string{"TYPESAFE_API_KEY=secret", "LANG=C"}}
	if env := codex.Command(t.Context()).Env; !slices.Equal(env, []string{"LANG=C", "PATH=/node", "CODEX_HOME=/home"}) {
		t.Errorf("environment %q", env)
	}
}
