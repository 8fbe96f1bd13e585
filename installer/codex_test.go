package installer_test

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fsnotify/fsnotify"

	"jevctl/agent/agenttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eachCodex(t *testing.T, test func(*testing.T, *agenttest.Machine)) {
	t.Parallel()
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, agenttest.Options{Codex: version, HTTPOnly: true})
			m.OpenAI.Always(agenttest.Main, agenttest.Say("done"))
			test(t, m)
		})
	}
}

// threads lists what Codex's resume picker would.
func threads(t *testing.T, m *agenttest.Machine) (ids []string) {
	server := m.AppServer()
	defer server.Close()
	var list struct{ Data []struct{ ID string } }
	if err := server.Call(agenttest.Context(t), "thread/list", map[string]any{"sourceKinds": []string{"exec"}}, &list); err != nil {
		t.Fatal(err)
	}
	for _, thread := range list.Data {
		ids = append(ids, thread.ID)
	}
	slices.Sort(ids)
	return ids
}

func TestThreadsStayListedAndResumableThroughInstallAndRollback(t *testing.T) {
	eachCodex(t, func(t *testing.T, m *agenttest.Machine) {
		m.Exec("before")
		old := threads(t, m)
		m.Install()
		if got := threads(t, m); len(old) != 1 || !slices.Equal(got, old) {
			t.Fatalf("listed %q before the install and %q after", old, got)
		}
		m.Exec("resume", old[0], "through the proxy")
		m.WaitRecords("call", 1, "thread_id="+old[0], "call_kind=main")
		m.Exec("begun under jevctl")
		both := threads(t, m)

		m.Jevctl("rollback", "--now")
		if got := threads(t, m); len(both) != 2 || !slices.Equal(got, both) {
			t.Fatalf("listed %q before the rollback and %q after", both, got)
		}
		m.Exec("resume", slices.DeleteFunc(both, func(id string) bool { return id == old[0] })[0], "and on without it")
		if last := m.OpenAI.Requests(agenttest.Main)[3]; !strings.Contains(string(last.Body), "begun under jevctl") {
			t.Error("the resumed thread lost its history")
		}
	})
}

func TestOtherHooksKeepTheirTrustAndFire(t *testing.T) {
	eachCodex(t, func(t *testing.T, m *agenttest.Machine) {
		group := func(name string) string {
			return fmt.Sprintf(`{"hooks": [{"type": "command", "command": "echo %s >> fired"}]}`, name)
		}
		hooks, config := m.CodexFile("hooks.json"), m.CodexFile("config.toml")
		m.WriteFile(config, "# my note\n"+m.ReadFile(config))
		m.WriteFile(hooks, `{"hooks": {"Stop": [`+group("before")+`]}}`)
		m.TrustHooks()
		trusted := m.ReadFile(config)
		expectFired := func(want ...string) {
			t.Helper()
			m.WriteFile("fired", "")
			m.Exec("work")
			if got := slices.Sorted(strings.FieldsSeq(m.ReadFile("fired"))); !slices.Equal(got, want) {
				t.Fatalf("fired %q, want %q\n%s", got, want, m.ReadFile(config))
			}
		}

		m.Install()
		expectFired("before")
		m.WriteFile(hooks, strings.Replace(m.ReadFile(hooks), `}]}],"SessionStart"`, `}]},`+group("after")+`],"SessionStart"`, 1))
		m.TrustHooks()
		m.Jevctl("rollback", "--now")
		expectFired("after", "before")

		// All that is new in the file is the trust in the hook that was added.
		rest, kept := strings.CutPrefix(m.ReadFile(config), trusted)
		if !kept || strings.Count(rest, "[") != 1 || !strings.Contains(rest, `hooks.json:stop:1:0"]`) {
			t.Errorf("the config was\n%s\nand is\n%s", trusted, m.ReadFile(config))
		}
	})
}

func TestCodexListsThePluginAndRollbackLeavesNoTraceOfIt(t *testing.T) {
	eachCodex(t, func(t *testing.T, m *agenttest.Machine) {
		original := m.ReadFile(m.CodexFile("config.toml"))
		m.Install()
		m.TrustHooks()
		if list := m.Run("codex", "plugin", "list"); !strings.Contains(list.Stdout, "jev@jevctl") || !strings.Contains(list.Stdout, "enabled") {
			t.Fatalf("codex plugin list: %s", list)
		}
		model, _, _ := strings.Cut(m.Tier("terra"), ":")
		if settings := m.ReadFile(m.Paths.Config()); !strings.Contains(settings, `terra = { model = "`+model+`"`) {
			t.Errorf("the tiers were not resolved:\n%s", settings)
		}

		// Each command that a skill names works inside the sandbox, and the model is told of each skill.
		var commands []string
		skills := must(filepath.Glob(m.CodexFile("plugins/cache/jevctl/jev/*/skills/*/SKILL.md")))
		for _, skill := range skills {
			for part := range strings.SplitSeq(m.ReadFile(skill), "`") {
				if strings.HasPrefix(part, m.Paths.Binary()) {
					commands = append(commands, part+" >/dev/null")
				}
			}
		}
		m.Exec("an earlier task")
		m.OpenAI.Script(agenttest.Main, agenttest.Shell(strings.Join(commands, " && ")+" && echo $((6*7))worked"))
		m.Exec("-s", "read-only", "what did jevctl do?")
		body := string(m.OpenAI.Requests(agenttest.Main)[2].Body)
		if len(skills) != 3 || len(commands) < 3 || !strings.Contains(body, "42worked") {
			t.Errorf("%d skills; %q failed in the sandbox: %s", len(skills), commands, body[strings.LastIndex(body, "call_output"):])
		}
		for _, skill := range skills {
			if name := "jev:" + filepath.Base(filepath.Dir(skill)); !strings.Contains(body, name) {
				t.Errorf("the model was not told of %s", name)
			}
		}

		m.Jevctl("rollback", "--now")
		if list := m.Run("codex", "plugin", "list"); list.ExitCode != 0 || strings.Contains(list.Stdout, "jev") {
			t.Errorf("codex plugin list: %s", list)
		}
		if got := m.ReadFile(m.CodexFile("config.toml")); got != original {
			t.Errorf("the config is\n%s", got)
		}
		for name := range codexFiles(m) {
			if strings.Contains(name, "jev") || name == "hooks.json" {
				t.Errorf("%s is left", name)
			}
		}
	})
}

// codexFiles is all that is in Codex's home, apart from ours.
func codexFiles(m *agenttest.Machine) map[string]string {
	tree := map[string]string{}
	_ = fs.WalkDir(os.DirFS(m.Paths.Codex), ".", func(name string, _ fs.DirEntry, _ error) error {
		if name == "jevctl" {
			return fs.SkipDir
		}
		data, _ := os.ReadFile(m.CodexFile(name))
		tree[name] = string(data)
		return nil
	})
	return tree
}

func TestCodexIsPointedAtTheProxyOnlyAfterAHealthCheck(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{})
	before := codexFiles(m)
	// The agent cannot start with a folder where its socket belongs.
	m.WriteFile(filepath.Join(m.Paths.Socket(), "obstacle"), "")
	install := m.Start(m.Command("jevctl", "install", "--apply"))
	agenttest.Eventually(t, "the agent to fail", func() bool {
		logs, _ := filepath.Glob(m.Paths.Path("logs", "*"))
		return len(logs) > 0
	})
	if !maps.Equal(codexFiles(m), before) {
		t.Error("Codex's files changed before the agent answered")
	}
	if result := install.Stop(); result.ExitCode == 0 || !strings.Contains(result.Stderr, "all changes were undone") {
		t.Fatalf("install: %s", result)
	}
	if _, err := os.Stat(m.Paths.Manifest()); err == nil || !maps.Equal(codexFiles(m), before) {
		t.Error("the interrupted install left files")
	}
	agenttest.Eventually(t, "the supervisor to be gone", func() bool { return len(m.Processes()) == 0 })

	if err := os.RemoveAll(m.Paths.Socket()); err != nil {
		t.Fatal(err)
	}
	m.Jevctl("install", "--apply")
	first := must(m.Status())
	if config := m.ReadFile(m.CodexFile("config.toml")); !strings.Contains(config, "`jevctl rollback`") {
		t.Errorf("the config names no offline repair:\n%s", config)
	}
	if again := m.Jevctl("install", "--apply"); again.Stdout != "Nothing to change.\n" || must(m.Status()).PID != first.PID {
		t.Errorf("a second install: %s", again)
	}
	_ = must(os.FindProcess(first.PID)).Kill()
	agenttest.Eventually(t, "the agent to come back", func() bool {
		status, err := m.Status()
		return err == nil && status.PID != first.PID
	})
}

func TestAnUpgradeKeepsTheURLAndHooksAndATakenPortIsLeft(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{})
	m.Jevctl("install", "--apply")
	m.Jevctl("config", "set", "router.send", "facts")
	installed, settings, first := codexFiles(m), m.ReadFile(m.Paths.Config()), must(m.Status())

	newer := filepath.Join(m.Dir, "newer")
	if err := os.WriteFile(newer, []byte(m.ReadFile(agenttest.Binary(t))+"another build"), 0o700); err != nil {
		t.Fatal(err)
	}
	// Through a shell, since a file that this process has just written may still be open in a fork of it.
	m.Start(m.Command("sh", "-c", `cp "$0" "$0.copy" && "$0.copy" install --apply`, newer)).Succeed()
	if must(m.Status()).PID == first.PID || m.ReadFile(m.Paths.Binary()) != m.ReadFile(newer) {
		t.Error("the newer build is not running")
	}
	if !maps.Equal(codexFiles(m), installed) || m.ReadFile(m.Paths.Config()) != settings {
		t.Error("the upgrade changed Codex's files or the settings")
	}

	// An upgrade that was killed once the program was in place, or a copy made by hand.
	stale := must(m.Status()).PID
	m.Start(m.Command("install", "-m", "700", agenttest.Binary(t), m.Paths.Binary())).Succeed()
	if m.Jevctl("install", "--apply"); must(m.Status()).PID == stale {
		t.Error("the agent still runs a program that has been replaced")
	}

	m.WriteFile(m.Paths.Manifest(), "damaged")
	m.Jevctl("install", "--apply")
	if !maps.Equal(codexFiles(m), installed) {
		t.Error("repairing the manifest changed the URL that open threads hold")
	}

	m.Jevctl("rollback")
	var stranger net.Listener
	agenttest.Eventually(t, "the port to be free, which another test's agent may also use", func() bool {
		var err error
		stranger, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", first.Port))
		return err == nil
	})
	defer stranger.Close()
	m.Jevctl("install", "--apply")
	if port := must(m.Status()).Port; port == first.Port || !strings.Contains(codexFiles(m)["config.toml"], fmt.Sprint(":", port, "/")) {
		t.Errorf("the agent is on port %d, and Codex has\n%s", port, codexFiles(m)["config.toml"])
	}
}

// killAfter kills the command once it has caused that many events in the two
// homes, and reports whether it was still running by then.
func killAfter(m *agenttest.Machine, events int, args ...string) bool {
	watcher := must(fsnotify.NewWatcher())
	defer watcher.Close()
	for _, dir := range []string{m.Paths.Codex, m.Paths.Dir} {
		must(0, watcher.Add(dir))
	}
	process := m.Start(m.Command("jevctl", args...))
	exited := make(chan struct{})
	go func() { process.Wait(); close(exited) }()
	for ; events > 0; events-- {
		select {
		case <-watcher.Events:
		case <-exited:
			return false
		}
	}
	return process.Kill().ExitCode != 0
}

// The plan package tries every moment; this tries real kills across both commands.
func TestTheNextRunRecoversFromAKill(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{})
	m.WriteFile(m.CodexFile("hooks.json"), `{"hooks": {}}`)
	m.Jevctl("config", "set", "router.send", "facts")
	original, install := codexFiles(m), []string{"install", "--apply", "--no-service"}
	m.Jevctl(install...)
	installed := codexFiles(m)
	expect := func(events int, want map[string]string) {
		t.Helper()
		if got := codexFiles(m); !maps.Equal(got, want) {
			t.Fatalf("killed after %d events, then run again:\n%q\nwant\n%q", events, got, want)
		}
	}
	for events, more := 3, true; more; events += 23 {
		more = killAfter(m, events, "rollback")
		m.Jevctl("rollback")
		expect(events, original)
		more = killAfter(m, events, install...) || more
		if config := codexFiles(m)["config.toml"]; config != original["config.toml"] && config != installed["config.toml"] {
			t.Fatalf("killed after %d events, the config is\n%s", events, config)
		}
		m.Jevctl(install...)
		expect(events, installed)
	}
}
