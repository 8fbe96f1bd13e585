package status

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

// Each run of Codex takes as long as all the rest of the command.
func TestCodexIsAskedForItsModelsOnce(t *testing.T) {
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	m.Jevctl("install", "--apply", "--no-service")
	m.Jevctl("config", "set", "router.scope", "call")
	program := m.Home + "/logging-codex"
	if err := os.WriteFile(program+".sh", fmt.Appendf(nil, "#!/bin/sh\necho \"$@\" >>$0.log\nexec %s \"$@\"\n", m.CLI().Path), 0o600); err != nil {
		t.Fatal(err)
	}
	m.Start(m.Command("install", "-m", "700", program+".sh", program)).Succeed()
	m.Jevctl("config", "set", "codex.program", program)
	m.WriteFile(program+".log", "")

	if shown := m.Jevctl("status").Stdout; !strings.Contains(shown, "down to "+m.Tier("luna")) {
		t.Errorf("no lineup in:\n%s", shown)
	}
	if runs := m.ReadFile(program + ".log"); runs != "debug models --bundled\n" {
		t.Errorf("Codex was run with:\n%s", runs)
	}
}
