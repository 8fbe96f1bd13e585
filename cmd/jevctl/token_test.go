package main

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

// everyCommandLine lists each command that ends by itself, bare and with each flag that
// only changes what it shows. The commands that undo the install come last.
func everyCommandLine() (lines [][]string) {
	for _, cmd := range commandTree(newRoot(&app{out: io.Discard, err: io.Discard})) {
		args := strings.Fields(cmd.CommandPath())[1:]
		if cmd.HasSubCommands() || slices.Contains([]string{"agent run", "service stop", "rollback"}, strings.Join(args, " ")) {
			continue
		}
		lines = append(lines, args)
		for _, flag := range []string{"json", "dry-run", "details", "full", "verbose"} {
			if cmd.Flags().Lookup(flag) != nil {
				lines = append(lines, append(slices.Clone(args), "--"+flag))
			}
		}
	}
	return append(lines, []string{"verify", "add a file"}, []string{"report", "--html", "-"}, []string{"service", "stop"}, []string{"rollback", "--dry-run"}, []string{"rollback"})
}

func TestNoOutputShowsTheProxysToken(t *testing.T) {
	t.Parallel()
	for state, arrange := range map[string]func(m *agenttest.Machine, url string){
		"working":    func(*agenttest.Machine, string) {},
		"agent down": func(m *agenttest.Machine, _ string) { m.Agent().Stop() },
		// Codex quotes the URL in its own error.
		"upstream refuses": func(m *agenttest.Machine, _ string) {
			m.OpenAI.Always(agenttest.Judge, agenttest.Fail(http.StatusForbidden, "forbidden", "no"))
			m.Run("sh", "-c", "git init && git -c user.name=Test -c user.email=test@example.invalid commit --allow-empty -m start && touch new")
		},
		"another tool in front": func(m *agenttest.Machine, url string) {
			m.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", m.OpenAI.URL+"/via/"+url))
		},
		"a slip in that line of Codex's config": func(m *agenttest.Machine, url string) {
			m.WriteFile(m.CodexFile("config.toml"), "openai_base_url = \""+url+"\n")
		},
	} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex, HTTPOnly: true})
			m.Install()
			m.OpenAI.Always(agenttest.Main, agenttest.Say("done"))
			m.Exec("hello")
			manifest, err := m.Paths.ReadManifest()
			if err != nil {
				t.Fatal(err)
			}
			check := func(source, text string) {
				for line := range strings.Lines(text) {
					if strings.Contains(line, strings.TrimPrefix(manifest.Token, "jevctl-")) {
						t.Errorf("%s shows the token: %s", source, line)
					}
				}
			}
			arrange(m, manifest.BaseURL())
			// A second jevctl home finds the first one's URL in Codex's config.
			for _, command := range []string{"install", "rollback --dry-run"} {
				result := m.Run("sh", "-c", "JEVCTL_HOME=$HOME/other jevctl "+command)
				check(command+" in another home", result.Stdout+result.Stderr)
			}
			for _, args := range everyCommandLine() {
				result := m.Run("jevctl", args...)
				check("jevctl "+strings.Join(args, " "), result.Stdout+result.Stderr)
			}
			check("the agent", m.Agent().Stderr())
			_ = filepath.WalkDir(m.Paths.Dir, func(path string, _ fs.DirEntry, _ error) error {
				if ext := filepath.Ext(path); ext == ".log" || ext == ".jsonl" {
					check(path, m.ReadFile(path))
				}
				return nil
			})
		})
	}
}
