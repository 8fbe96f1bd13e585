//go:build linux

package bench

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

// used is a machine with scale times an ordinary history: 50 projects in Codex's config,
// 1,000 tasks of about ten records each, and 100 threads of rollouts. It multiplies one real task.
func used(w *world, scale int) *agenttest.Machine {
	m := agenttest.NewMachine(w, agenttest.Options{Codex: agenttest.NewCodex})
	config := m.ReadFile(m.CodexFile("config.toml"))
	for i := range 50 * scale {
		config += fmt.Sprintf("\n[projects.\"/src/project-%d\"]\ntrust_level = \"trusted\"\n", i)
	}
	m.WriteFile(m.CodexFile("config.toml"), config)
	m.Install("router.send=facts", "preflight.allow_remote_context=true", "preflight.observe=all")
	m.TrustHooks()
	m.OpenAI.Script(agenttest.Main, agenttest.Shell("ls"), agenttest.Shell("false"), agenttest.Escalate("true", "to try"), agenttest.Shell("ls"))
	m.Exec("--approve-for-me", "look around")
	m.WaitRecords(record.KindCall, 5, "call_kind=main")

	ids := regexp.MustCompile(`resp_\w{8}|\b[0-9a-f]{8}-[0-9a-f]{4}-7`)
	renumber := func(text string, n int) string {
		return ids.ReplaceAllStringFunc(text, func(id string) string { return id[:len(id)-7] + fmt.Sprintf("%05d", n) + id[len(id)-2:] })
	}
	today := filepath.Join(m.Paths.Records(), record.FileName(time.Now()))
	var records strings.Builder
	for task, n := m.ReadFile(today), 0; n < 1000*scale; n++ {
		records.WriteString(renumber(task, n))
	}
	m.WriteFile(today, records.String())
	w.must(filepath.WalkDir(m.CodexFile("sessions"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			for text, n := m.ReadFile(path), 0; n < 100*scale; n++ {
				m.WriteFile(renumber(path, n), renumber(text, n))
			}
		}
		return err
	}))
	return m
}

// BenchmarkCommands prints each command's median time with an ordinary history, and with ten times that.
func BenchmarkCommands(b *testing.B) {
	commands := []string{
		"status", "off", "on", "config show", "config set router.min_probability 0.8", "key status", "service status", "doctor",
		"report", "report --json", "report --last", "report --html report.html", "router replay",
		"preflight questions", "preflight eval", "preflight compare", "patch status --repo .",
		"rollback --dry-run", "rollback --now", "install", "install --apply",
	}
	// The machine has no key and no checkout of Codex, and these say so.
	mayFail := map[string]bool{"key status": true, "doctor": true, "patch status --repo .": true}
	w := newWorld(b)
	medians := map[string][]float64{}
	for _, scale := range []int{1, 10} {
		m := used(w, scale)
		m.Agent().Stop()
		m.Jevctl("install", "--apply")
		m.Set("router.send=nothing") // so that replay only prices the history
		times := map[string]timings{}
		for range 5 {
			for _, command := range commands {
				start := time.Now()
				result := m.Run("jevctl", strings.Fields(command)...)
				times[command] = append(times[command], time.Since(start))
				if result.ExitCode != 0 && !mayFail[command] {
					b.Errorf("%s: %s", command, result)
				}
			}
		}
		for _, command := range commands {
			medians[command] = append(medians[command], times[command].quantile(0.5))
		}
	}
	for _, command := range commands {
		fmt.Printf("%-32s %7.0f ms %7.0f ms\n", command, medians[command][0], medians[command][1])
	}
}
