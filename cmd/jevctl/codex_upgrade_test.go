package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
)

// screen is Codex's own terminal interface, in a tmux of the machine's own.
type screen struct {
	t *testing.T
	m *agenttest.Machine
}

func (s screen) tmux(args ...string) string {
	s.t.Helper()
	return s.m.Start(s.m.Command("tmux", append([]string{"-S", filepath.Join(s.m.Dir, "tmux")}, args...)...)).Succeed().Stdout
}

// await returns the screen once it shows text.
func (s screen) await(text string) (shown string) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Log(shown)
		}
	}()
	agenttest.Eventually(s.t, "Codex to show "+text, func() bool {
		shown = s.tmux("capture-pane", "-p")
		return strings.Contains(shown, text)
	})
	return shown
}

// enterUntil presses Enter until that has had its effect. Codex drops a key that comes too soon after a change.
func (s screen) enterUntil(what string, done func() bool) {
	s.t.Helper()
	agenttest.Eventually(s.t, what, func() bool {
		s.tmux("send-keys", "Enter")
		return done()
	})
}

// turn types a prompt, waits for the turn to end, and returns the pair that served it.
func (s screen) turn(prompt string) string {
	s.t.Helper()
	finished := func() (turns int) {
		rollouts, _ := filepath.Glob(s.m.CodexFile("sessions/*/*/*/*.jsonl"))
		for _, path := range rollouts {
			turns += strings.Count(s.m.ReadFile(path), `"type":"task_complete"`)
		}
		return turns
	}
	before := finished()
	s.tmux("set-buffer", prompt, ";", "paste-buffer", "-p")
	s.await(prompt)
	s.enterUntil("the turn to end", func() bool { return finished() > before })
	calls := s.m.OpenAI.WaitRequests(agenttest.Main, 1)
	return calls[len(calls)-1].Pair()
}

func TestRoutingSurvivesAnUpgradeOfCodexWithOneCommand(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("tmux"); err != nil {
		agenttest.Missing(t, "tmux, which gives Codex a terminal")
	}
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.OldCodex})
	m.Install("router.send=request", "router.control_share=0")
	m.Jevctl("router", "enable")
	m.TrustHooks()
	m.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
	m.OpenAI.Always(agenttest.Main, agenttest.Say("done"))
	m.Exec("Before the upgrade.")
	const luna = "gpt-6-luna:medium"
	if got := m.OpenAI.WaitRequests(agenttest.Main, 1)[0].Pair(); got != luna {
		t.Fatalf("the old Codex's call ran on %s", got)
	}

	// The new Codex is at another path, and on no PATH that jevctl has seen.
	upgraded := cli.Codex{Path: agenttest.CodexPath(t, agenttest.NewCodex), Env: m.Env}
	catalogue, err := upgraded.Output(t.Context(), "debug", "models", "--bundled")
	if err := errors.Join(err, os.Remove(m.CLI().Path)); err != nil {
		t.Fatal(err)
	}
	m.OpenAI.SetCatalogue(catalogue)
	s := screen{t, m}
	s.tmux("new-session", "-d", "-x", "240", "-y", "120", upgraded.Path)
	s.await("Meet GPT-6 Sol")
	s.enterUntil("Codex to save its new default", func() bool { return strings.Contains(m.ReadFile(m.Paths.CodexConfig()), `model = "gpt-6-sol"`) })
	s.await("GPT-6-Sol")

	if got := s.turn("First prompt."); got != "gpt-6-sol:medium" {
		t.Fatalf("a model that is not the baseline ran as %s", got)
	}
	notice := regexp.MustCompile("routing has stopped: (.*gpt-6-sol:medium.*); run `jevctl (.*)`").FindStringSubmatch(s.await("routing has stopped"))
	if notice == nil {
		t.Fatalf("no command is suggested:\n%s", s.await(""))
	}
	if status := m.Jevctl("status").Stdout; !strings.Contains(status, notice[1]) || !strings.Contains(status, notice[2]) {
		t.Errorf("status disagrees with %q:\n%s", notice[0], status)
	}
	s.turn("Second prompt.")

	m.Jevctl(strings.Fields(notice[2])...)
	m.Set()
	if got := s.turn("Rename the helper in util.go."); got != luna {
		t.Errorf("after the command, the call ran on %s", got)
	}
	if shown := s.await("luna"); strings.Count(shown, "routing has stopped") != 1 || strings.Contains(shown, "successor") {
		t.Errorf("the user should hear of it once:\n%s", shown)
	}
	if status := m.Jevctl("status").Stdout; strings.Contains(status, "Problem") || strings.Contains(status, "Note") {
		t.Errorf("status is not clean:\n%s", status)
	}
}
