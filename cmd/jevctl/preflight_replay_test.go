package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

// The settings that replay prints are given to real Codex as they are, but for the registry, which is a server of the test's.
func TestPreflightReplaySuggestsSettingsThatWork(t *testing.T) {
	t.Parallel()
	agenttest.Need(t, "curl", "node")
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("a package")) }))
	t.Cleanup(registry.Close)
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, agenttest.Options{Codex: version, Project: agenttest.ScratchDir(t)})
			m.LinkJevctl()
			// This npm needs what the real one does: to write its cache, and to reach a registry. Its tests listen.
			npm := filepath.Join(m.Project, "npm")
			m.WriteFile(npm, "#!/bin/sh\n"+`[ $1 = test ] && exec node -e 'net.createServer().listen(0, "127.0.0.1", () => { fs.writeFileSync(process.argv[1], ""); process.exit() })' $2`+
				"\ntouch ~/.npm/_cacache/$2 && curl -fsS --noproxy '' -o $2 "+registry.URL+"\n")
			m.WriteFile(filepath.Join(m.Home, ".npm/_cacache", "index"), "")
			if err := os.Chmod(npm, 0o700); err != nil {
				t.Fatal(err)
			}
			m.WriteFile(m.CodexFile("rules/mine.rules"), `prefix_rule(pattern=["./npm", "ci"], decision="allow")`)
			run := func(steps []agenttest.Reply, args ...string) {
				m.OpenAI.Script(agenttest.Main, append(steps, agenttest.Say("done"))...)
				m.Exec(append(args, "Install it")...)
			}
			exists := func(path ...string) bool {
				_, err := os.Stat(filepath.Join(path...))
				return err == nil
			}
			m.OpenAI.Always(agenttest.Guardian, agenttest.Allow())
			run([]agenttest.Reply{
				agenttest.Shell("./npm install before; ./npm test early"), agenttest.Escalate("./npm test outside", "ports"),
				agenttest.Escalate("./npm install outside", "network"), agenttest.Escalate("ls", "why"),
			}, "--approve-for-me")

			out := m.Jevctl("preflight", "replay").Stdout
			for _, want := range []string{`Guardian: escalated command +3 +100% +0 +\d`, `\n  all +3 `, `read +1 +33%`, `1 +npm +localhost`, `1 +npm +registry\.npmjs\.org`, `mine\.rules:1 +\./npm ci`} {
				if !regexp.MustCompile(want).MatchString(out) {
					t.Errorf("no match for %s in:\n%s", want, out)
				}
			}
			if exists(m.Home, ".npm/_cacache", "before") || exists(m.Project, "early") || exists(m.Paths.Dir) || len(m.Jev.Requests()) > 0 {
				t.Error("the default sandbox could write the cache or listen, or replay wrote or sent something")
			}

			profile := regexp.MustCompile(`(?s)default_permissions = .*\nnetwork_proxy.*?\n`).FindString(out)
			selection, tables, _ := strings.Cut(profile, "\n")
			m.SetCodexConfig("sandbox_mode", "")
			original := m.ReadFile(m.CodexFile("config.toml"))
			for name, domain := range map[string]string{"listed": "127.0.0.1", "unlisted": "registry.npmjs.org"} {
				merged := strings.Replace(original, "[features]\n", strings.Replace(tables, "registry.npmjs.org", domain, 1), 1)
				m.WriteFile(m.CodexFile("config.toml"), selection+"\n"+merged)
				run([]agenttest.Reply{agenttest.Shell("./npm test listened-" + name + "; touch ~/elsewhere; ./npm install " + name)})
				if !exists(m.Home, ".npm/_cacache", name) || exists(m.Project, name) != (name == "listed") || !exists(m.Project, "listened-"+name) || exists(m.Home, "elsewhere") {
					t.Errorf("with the server %s, the sandbox is not as the settings say:\n%s", name, profile)
				}
			}
		})
	}
}
