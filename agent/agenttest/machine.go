package agenttest

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
)

// Options describe a [Machine].
type Options struct {
	// Codex is [NewCodex] or [OldCodex]. Empty means that Codex is not installed.
	Codex string
	// Login defaults to [APIKey].
	Login Login
	// HTTPOnly makes the upstream refuse WebSocket upgrades.
	HTTPOnly bool
	// Project is the folder that commands run in. The default is a new, empty one.
	Project string
}

// Machine is one user's throwaway computer. Codex is signed in, asks for the
// baseline pair, and has the scripted upstream as its openai_base_url. jevctl
// is on the PATH but not installed.
type Machine struct {
	Options
	// Dir holds the machine, and Home is its user's.
	Dir, Home string
	// Paths says where Codex and jevctl keep their files.
	Paths home.Home
	// Env is the whole environment of the machine's processes. Tests may add to it.
	Env    []string
	OpenAI *OpenAI
	Jev    *Jev

	t     TB
	agent *Process
}

// NewMachine builds a machine, which is removed with all its processes when the
// test ends. It skips the test if the Codex asked for is not there.
func NewMachine(t TB, options Options) *Machine {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skipf("skipped: only on Linux does a made-up home keep a test from the real keyring and service manager")
	}
	options.Login = cmp.Or(options.Login, APIKey)
	m := &Machine{Options: options, Dir: ScratchDir(t), t: t, OpenAI: NewOpenAI(t), Jev: NewJev(t)}
	m.Home, m.Project = filepath.Join(m.Dir, "home"), cmp.Or(m.Project, filepath.Join(m.Dir, "project"))
	m.Paths = home.Home{Codex: filepath.Join(m.Home, ".codex"), Dir: filepath.Join(m.Home, ".codex", "jevctl")}
	t.Cleanup(m.killAll)
	for _, dir := range []string{m.Paths.Codex, m.Project, m.bin(""), filepath.Join(m.Dir, "tmp")} {
		check(t, os.MkdirAll(dir, 0o700))
	}
	m.Env = []string{
		"HOME=" + m.Home,
		"PATH=" + m.bin("") + ":/usr/bin:/bin:/usr/sbin:/sbin",
		"TMPDIR=" + filepath.Join(m.Dir, "tmp"),
		"SHELL=/bin/sh",
		"LANG=C.UTF-8",
		"HTTPS_PROXY=" + NewSink(t),
		"NO_PROXY=127.0.0.1,localhost",
		"CODEX_REFRESH_TOKEN_URL_OVERRIDE=" + m.OpenAI.AccountURL + "/refresh",
		"TYPESAFE_BASE_URL=" + m.Jev.URL,
		m.marker(),
	}
	if m.HTTPOnly {
		m.OpenAI.RefuseUpgrades(http.StatusUpgradeRequired)
	}
	m.WriteFile(m.CodexFile("auth.json"), m.Login.authFile())
	m.WriteFile(m.CodexFile("config.toml"), m.codexConfig())
	if m.Codex != "" {
		m.installCodex()
	}
	return m
}

// NewSink starts a proxy that refuses everything, and returns its URL. As
// HTTPS_PROXY it keeps a program's own update checks off the network.
func NewSink(t TB) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "tests stay on loopback", http.StatusForbidden)
	}))
}

// Tier returns "model:effort" for "luna", "terra" or "sol" on the machine's Codex.
func (m *Machine) Tier(name string) string {
	if m.Codex == OldCodex {
		return map[string]string{"luna": "gpt-6-luna:medium", "terra": "gpt-5.6-terra:medium", "sol": "gpt-5.6-sol:high"}[name]
	}
	return map[string]string{"luna": "gpt-6-luna:medium", "terra": "gpt-6.1-terra:medium", "sol": "gpt-6.2-sol:high"}[name]
}

func (m *Machine) codexConfig() string {
	model, effort, _ := strings.Cut(m.Tier("terra"), ":")
	return fmt.Sprintf(`model = %q
model_reasoning_effort = %q
openai_base_url = %q
chatgpt_base_url = %q
sandbox_mode = "workspace-write"
allow_login_shell = false
check_for_update_on_startup = false

[features]
apps = false

[analytics]
enabled = false

[projects.%q]
trust_level = "trusted"
`, model, effort, m.OpenAI.URL, m.OpenAI.AccountURL, m.Project)
}

// CodexFile returns the path of a file in Codex's home.
func (m *Machine) CodexFile(name string) string { return filepath.Join(m.Paths.Codex, name) }

// SetCodexConfig sets a top-level key of Codex's config.toml to a TOML value.
// An empty value removes the key.
func (m *Machine) SetCodexConfig(key, value string) {
	m.t.Helper()
	path := m.CodexFile("config.toml")
	lines := slices.DeleteFunc(strings.SplitAfter(m.ReadFile(path), "\n"), func(line string) bool {
		return strings.HasPrefix(line, key+" = ")
	})
	if value != "" {
		lines = slices.Insert(lines, 0, key+" = "+value+"\n")
	}
	m.WriteFile(path, strings.Join(lines, ""))
}

// ReadFile reads a file. A relative path is in the project.
func (m *Machine) ReadFile(path string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.abs(path))
	check(m.t, err)
	return string(data)
}

// WriteFile writes a file and the folders above it. A relative path is in the project.
func (m *Machine) WriteFile(path, content string) {
	m.t.Helper()
	check(m.t, os.MkdirAll(filepath.Dir(m.abs(path)), 0o700))
	check(m.t, os.WriteFile(m.abs(path), []byte(content), 0o600))
}

func (m *Machine) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.Project, path)
}

func (m *Machine) bin(name string) string { return filepath.Join(m.Dir, "bin", name) }

func (m *Machine) installCodex() {
	m.t.Helper()
	check(m.t, os.Symlink(CodexPath(m.t, m.Codex), m.bin("codex")))
	node, err := exec.LookPath("node")
	if err != nil {
		Missing(m.t, "node, which starts Codex")
	}
	check(m.t, os.Symlink(node, m.bin("node")))
	m.OpenAI.SetCatalogue(m.bundledCatalogue())
	if m.Codex == OldCodex {
		// Its user has run it before. Of two first runs at once, one fails to create the databases.
		m.AppServer().Close()
	}
}

// CLI runs the machine's Codex.
func (m *Machine) CLI() cli.Codex { return cli.Codex{Path: m.bin("codex"), Env: m.Env} }

// AppServer starts `codex app-server args...` until the test ends.
func (m *Machine) AppServer(args ...string) *cli.AppServer {
	m.t.Helper()
	server, err := m.CLI().StartAppServer(Context(m.t), args...)
	check(m.t, err)
	m.t.Cleanup(server.Close)
	return server
}

// TrustHooks has Codex itself store its trust in every hook, as its "Trust all
// and continue" does.
func (m *Machine) TrustHooks() {
	m.t.Helper()
	ctx, server := Context(m.t), m.AppServer()
	defer server.Close()
	hooks, problems, err := server.Hooks(ctx, m.Project)
	check(m.t, err)
	if len(hooks) == 0 {
		m.t.Fatalf("Codex found no hooks to trust: %q", problems)
	}
	state := object{}
	for _, hook := range hooks {
		// A plugin's hash has a second part, for its contents.
		definition, content, ok := strings.Cut(hook.CurrentHash, "/")
		trust := object{"trusted_hash": definition}
		if ok {
			trust["trusted_content_hash"] = content
		}
		state[hook.Key] = trust
	}
	edit := object{"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
	check(m.t, server.Call(ctx, "config/batchWrite", object{"edits": []object{edit}}, nil))
}

// marker is in the environment of every process of this machine, and of no other.
func (m *Machine) marker() string { return "JEVCTL_TEST_MACHINE=" + m.Dir }

// Processes returns the ids of the machine's live processes, detached ones included.
func (m *Machine) Processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		environ, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ"))
		env := strings.Split(string(environ), "\x00")
		// A supervisor may start its child with a reduced environment.
		if slices.Contains(env, m.marker()) || slices.Contains(env, "HOME="+m.Home) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (m *Machine) killAll() {
	Eventually(m.t, "the machine's processes to end", func() bool {
		pids := m.Processes()
		for _, pid := range pids {
			if process, err := os.FindProcess(pid); err == nil {
				_ = process.Kill()
				_ = process.Release()
			}
		}
		return len(pids) == 0
	})
}
