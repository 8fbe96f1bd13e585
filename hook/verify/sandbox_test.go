//go:build unix

package verify

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/util/git/gittest"
)

func wantStatus(t *testing.T, c Check, status Status, output string) {
	t.Helper()
	if c.Status != status || !strings.Contains(c.Output, output) {
		t.Errorf("%s: %s, want %s with %q:\n%s", c, c.Status, status, output, c.Output)
	}
}

func TestChecksThatCannotRun(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
			gittest.Init(t, m.Project, nil)
			sandbox := Sandbox{Codex: m.CLI(), Rights: cli.WorkspaceRights(m.Project), Cache: m.Paths.Path("cache")}
			run := func(command string) Check { return sandbox.Run(agenttest.Context(t), m.Project, command) }

			wantStatus(t, run(`touch inside "$TMPDIR/a" && mkdir -p "$GOCACHE" "$XDG_CACHE_HOME/linter" && echo written`), Passed, "written")
			wantStatus(t, run("no-such-tool"), MissingTool, "no-such-tool")
			outside := []string{filepath.Join(m.Home, "a"), m.Paths.Path("a"), m.Paths.Path("cache", "a"), filepath.Join(m.Project, ".git", "a")}
			wantStatus(t, run("touch "+strings.Join(outside, " ")), Failed, "touch")
			for _, path := range outside {
				if _, err := os.Lstat(path); err == nil {
					t.Errorf("a check wrote %s", path)
				}
			}

			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan Check)
			go func() { ended <- sandbox.Run(ctx, m.Project, "touch started; sleep 600 & sleep 600") }()
			agenttest.Eventually(t, "the check to start", func() bool {
				_, err := os.Stat(filepath.Join(m.Project, "started"))
				return err == nil
			})
			cancel()
			wantStatus(t, agenttest.Await(t, "the check to end", ended), TimedOut, "")
			agenttest.Eventually(t, "its children to end", func() bool { return len(m.Processes()) == 0 })

			// Codex exits 1 here, as a failing test would.
			sandbox.Rights, _ = cli.ThreadRights(`{"type":"a later kind"}`, m.Project, false)
			wantStatus(t, run("true"), Refused, "invalid")
		})
	}
}

// networkProbe listens and calls itself, and then tries a port and a socket that the test has opened.
const networkProbe = `const net = require("net"), http = require("http")
const attempt = (name, start) => new Promise(done => {
	try { start(() => done(name)).on("error", () => done("")) } catch { done("") }
})
Promise.all([
	attempt("self", ok => { const s = http.createServer((_, r) => r.end()); return s.listen(0, "127.0.0.1", () => http.get({host: "127.0.0.1", port: s.address().port}, ok)) }),
	attempt("port", ok => net.connect(%d, "127.0.0.1", ok)),
	attempt("socket", ok => net.connect(%q, ok)),
]).then(reached => { console.log("reached [" + reached.join("") + "]" + (process.env.HTTP_PROXY || "")); process.exit(1) })`

func TestADetectedCheckHasOnlyALoopbackOfItsOwn(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			agenttest.Need(t, "make", "node")
			b := newBench(t, version, files{"Makefile": "test:\n\tnode probe.js"})
			port, err := net.Listen("tcp", "127.0.0.1:0")
			check(t, err)
			defer port.Close()
			socket, err := net.Listen("unix", filepath.Join(b.Dir, "socket"))
			check(t, err)
			defer socket.Close()
			// What the user lets Codex's proxy reach is not for a check.
			b.WriteFile(b.CodexFile("config.toml"), "[features.network_proxy]\nenabled = true\ndangerously_allow_all_unix_sockets = true\ndomains = {'127.0.0.1' = 'allow'}")
			probe := files{"probe.js": fmt.Sprintf(networkProbe, port.Addr().(*net.TCPAddr).Port, socket.Addr())}

			b.job.Rights, err = cli.ThreadRights(`{"type":"disabled"}`, b.Project, true)
			check(t, err)
			wantStatus(t, b.try(probe)[0], Incomparable, "reached [self]\n")
			// A check that the user wrote has the network if its thread does.
			b.job.Settings.Verify.Checks = []string{"make test"}
			wantStatus(t, b.try(probe)[0], Incomparable, "reached [selfportsocket]")
			b.job.Rights = cli.WorkspaceRights(b.Project)
			wantStatus(t, b.try(probe)[0], Incomparable, "reached [self]\n")
		})
	}
}

func TestACheckGetsNoNetworkFromACodexThatCannotGiveItALoopback(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	codex := m.CLI()
	m.WriteFile("../older-codex", `#!/bin/sh
for word; do shift; case $word in features.network_proxy*) word=features.hooks=true; esac; set -- "$@" "$word"; done
exec `+codex.Path+` "$@"`)
	codex.Path = filepath.Join(m.Dir, "older-codex")
	check(t, os.Chmod(codex.Path, 0o700))
	sandbox := Sandbox{Codex: codex, Rights: cli.WorkspaceRights(m.Project), Cache: m.Paths.Path("cache")}
	wantStatus(t, sandbox.Run(agenttest.Context(t), m.Project, "echo offline=$CODEX_SANDBOX_NETWORK_DISABLED"), Passed, "offline=1")
}
