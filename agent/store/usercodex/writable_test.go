package usercodex

import (
	"path/filepath"
	"testing"

	"jevctl/agent/store/home"
)

func TestAThreadInSystem32DoesNotRuleOutTheSystemsTools(t *testing.T) {
	h, windows := home.Home{Dir: t.TempDir(), Codex: t.TempDir()}, t.TempDir()
	t.Setenv("SystemRoot", windows)
	system, other := filepath.Join(windows, "System32"), filepath.Join(windows, "Temp")
	if err := RememberWritable(h, []string{system, other}); err != nil {
		t.Fatal(err)
	}
	if w := Writable(h); w.Holds(filepath.Join(system, "schtasks.exe")) || !w.Holds(filepath.Join(other, "schtasks.exe")) {
		t.Error("want only System32 to be spared")
	}
}
