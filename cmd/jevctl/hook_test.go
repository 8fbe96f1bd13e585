package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/util/git/gittest"
)

// A stopwatch keeps the times of interleaved runs, so that load hits all alike.
type stopwatch map[string][]time.Duration

func (s stopwatch) run(b *testing.B, name string, cmd *exec.Cmd, stdin string) {
	cmd.Stdin = strings.NewReader(stdin)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	started := time.Now()
	if err := cmd.Run(); err != nil || stderr.Len() > 0 {
		b.Fatalf("%s: %v: %s", name, err, &stderr)
	}
	s[name] = append(s[name], time.Since(started))
}

// report gives the floor's median, and each other median as a multiple of it.
func (s stopwatch) report(b *testing.B, floor string) {
	median := func(name string) float64 {
		slices.Sort(s[name])
		return s[name][len(s[name])/2].Seconds()
	}
	b.ReportMetric(0, "ns/op")
	for name := range s {
		if name == floor {
			b.ReportMetric(1000*median(name), name+"-ms")
		} else {
			b.ReportMetric(median(name)/median(floor), name+"-x")
		}
	}
}

func hookEvent(m *agenttest.Machine, name string, turn int) string {
	return fmt.Sprintf(`{"hook_event_name":%q,"session_id":"s","turn_id":"t%d","cwd":%q,"transcript_path":%q,"prompt":"hello"}`,
		name, turn, m.Project, filepath.Join(m.Dir, "rollout.jsonl"))
}

// BenchmarkHookWithNoWork runs the events of a task that is not routed, beside an empty Go program.
func BenchmarkHookWithNoWork(b *testing.B) {
	m := agenttest.NewMachine(b, agenttest.Options{})
	m.Install()
	m.WriteFile("empty.go", "package main\nfunc main() {}\n")
	empty := filepath.Join(m.Project, "empty")
	if out, err := exec.Command("go", "build", "-o", empty, empty+".go").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	times := stopwatch{}
	for turn := 0; b.Loop(); turn++ {
		for _, name := range []string{"SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop"} {
			times.run(b, "empty", m.Command(empty), "{}")
			times.run(b, name, m.Command("jevctl", "hook"), hookEvent(m, name, turn))
		}
	}
	times.report(b, "empty")
}

// BenchmarkHookNotingTheWorkTree runs the whole UserPromptSubmit hook beside `git status`, with
// 50,000 files of which 100 are edited and 100 new.
func BenchmarkHookNotingTheWorkTree(b *testing.B) {
	m := agenttest.NewMachine(b, agenttest.Options{})
	m.Install("verify.mode=always")
	files, changes := map[string]string{}, map[string]string{}
	for i := range 50_000 {
		name := fmt.Sprintf("package%d/folder%d/file%d.go", i%50, i%2500, i)
		files[name] = fmt.Sprintln("package", i%1000)
		if i < 100 {
			changes[name], changes[name+".new"] = fmt.Sprintln("edited", i), fmt.Sprintln("new", i)
		}
	}
	gittest.Init(b, m.Project, files)
	gittest.Write(b, m.Project, changes)
	times := stopwatch{}
	for turn := 0; b.Loop(); turn++ {
		m.WriteFile("../rollout.jsonl", fmt.Sprintf(`{"type":"turn_context","payload":{"turn_id":"t%d","permission_profile":{"type":"disabled"}}}`, turn))
		times.run(b, "status", m.Command("git", "status"), "")
		times.run(b, "note", m.Command("jevctl", "hook"), hookEvent(m, "UserPromptSubmit", turn))
		times.run(b, "interrupt", m.Command("jevctl", "hook"), hookEvent(m, "Interrupt", turn))
	}
	times.report(b, "status")
}
