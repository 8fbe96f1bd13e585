package doctor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/doctor"
)

type clinic struct {
	*agenttest.Machine
	t *testing.T
}

// newClinic returns a machine on which every check passes.
func newClinic(t *testing.T, login agenttest.Login) clinic {
	t.Parallel()
	c := clinic{agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: login}), t}
	c.Install()
	c.TrustHooks()
	c.storeKey(agenttest.JevKey)
	c.Jev.Always(agenttest.Other, agenttest.JevReply{})
	return c
}

func (c clinic) storeKey(key string) {
	cmd := c.Command("jevctl", "key", "set")
	cmd.Stdin = strings.NewReader(key)
	c.Start(cmd).Succeed()
}

func (c clinic) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c clinic) replace(path, old, with string) {
	c.WriteFile(path, strings.Replace(c.ReadFile(path), old, with, 1))
}

// filterCodex has Codex's answers pass through a sed script.
func (c clinic) filterCodex(script string) { c.wrapCodex(`"$@" | sed -u '` + script + `'`) }

// wrapCodex puts a script in Codex's place, which runs it with that command line.
func (c clinic) wrapCodex(line string) {
	launcher := c.CLI().Path
	c.must(os.Rename(launcher, launcher+".real"))
	c.WriteFile(launcher+".sh", fmt.Sprintf("#!/bin/sh\n%s.real %s\n", launcher, line))
	c.Start(c.Command("install", "-m", "700", launcher+".sh", launcher)).Succeed()
}

func (c clinic) examine() (findings []doctor.Finding, result agenttest.Result) {
	c.t.Helper()
	result = c.Run("jevctl", "doctor", "--json")
	if err := json.Unmarshal([]byte(result.Stdout), &findings); err != nil {
		c.t.Fatalf("%v: %s", err, result)
	}
	return findings, result
}

func find(findings []doctor.Finding, check string) doctor.Finding {
	return findings[slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Check == check })]
}

// expect runs doctor. Each want is "check: verdict: part of the text or the
// fix", and every check that is not named must be ok.
func (c clinic) expect(wants ...string) {
	c.t.Helper()
	findings, result := c.examine()
	exit := 0
	for _, f := range findings {
		i := slices.IndexFunc(wants, func(want string) bool {
			part, ok := strings.CutPrefix(want, fmt.Sprintf("%s: %s: ", f.Check, f.Verdict))
			return ok && strings.Contains(f.Text+" "+f.Fix, part)
		})
		if i >= 0 {
			wants = slices.Delete(wants, i, i+1)
		} else if f.Verdict != doctor.OK {
			c.t.Errorf("unexpected: %+v", f)
		}
		if f.Fix == "" && (f.Verdict == doctor.Broken || f.Verdict == doctor.Warning) {
			c.t.Errorf("no fix: %+v", f)
		}
		if f.Verdict == doctor.Broken {
			exit = 1
		}
	}
	if len(wants) > 0 || result.ExitCode != exit {
		c.t.Errorf("not found: %q\n%s", wants, result)
	}
}

func TestASoundInstallPassesAndSendsNothingOfTheUsers(t *testing.T) {
	c := newClinic(t, agenttest.ChatGPT)
	c.expect()
	if asked := c.Jev.Requests(); len(asked) != 1 || len(asked[0].Body) > 200 {
		t.Errorf("Jev was asked %d times", len(asked))
	}
}

func TestFaultsInCodexsSetup(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	c.replace(c.CodexFile("hooks.json"), `"timeout": 5`, `"timeout": 6`)
	c.replace(c.CodexFile("config.toml"), "jevctl\"]\nenabled = true", "jevctl\"]\nenabled = false")
	c.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", c.OpenAI.URL))
	c.SetCodexConfig("sandbox_workspace_write", fmt.Sprintf("{ writable_roots = [%q] }", c.Paths.Dir))
	c.Set("router.tiers.sol.model=gpt-4-sol", "jev.model=jev-latest")
	c.must(os.Chmod(c.Paths.Dir, 0o755))
	c.expect(
		"hooks: broken: PermissionRequest are not trusted",
		"plugin: warning: switched off",
		"codex config: broken: is not this proxy's",
		"sandbox: broken: can write "+c.Paths.Dir,
		"routing: warning: no longer lists gpt-4-sol",
		"jev: warning: alias",
		"permissions: broken: chmod go-rwx",
	)
}

func TestFaultsAroundTheAgent(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	// The agent has an upstream that is gone, and Codex a proxy that swallows loopback.
	c.Agent().Stop()
	c.replace(c.Paths.Manifest(), c.OpenAI.URL, "https://"+strings.TrimPrefix(c.Jev.URL, "http://"))
	c.StartAgent()
	c.Env = append(c.Env, "HTTP_PROXY="+agenttest.NewSink(t), "NO_PROXY=localhost,127.0.0.0/8")
	c.storeKey("made-up-wrong-key")
	c.must(os.RemoveAll(c.Paths.Path("marketplace")))
	c.WriteFile(c.CodexFile("hooks.json"), "\ufeff"+c.ReadFile(c.CodexFile("hooks.json")))
	c.must(os.Remove(c.Paths.Binary()))
	c.WriteFile(c.Paths.Binary(), "another build")
	c.Set("router.mode=active", "router.send=request", "router.baseline=gpt-6.2-sol:high")
	c.SetCodexConfig("sandbox_mode", `"danger-full-access"`)
	c.expect(
		"upstream: broken: cannot reach",
		"loopback: broken: HTTP_PROXY is set",
		"jev: broken: refuses the key",
		"plugin: broken: jevctl install --apply",
		"hooks: broken: byte order mark",
		"version: warning: another build",
		"hook shell: could not check: version",
		"routing: broken: only gpt-6.2-sol:high is routed run `jevctl router enable`",
		"sandbox: warning: no sandbox",
	)
}

func TestAManagedCodexTooOldToEnforceOnAndAnOlderAgent(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	c.filterCodex(`s/^codex-cli .*/codex-cli 0.152.0/; s/"requirements":null/"requirements":{"allowManagedHooksOnly":true}/`)
	c.Jev.Always(agenttest.Other, agenttest.JevReply{Fault: agenttest.OtherModel})
	c.Set("preflight.mode=enforce")
	c.Jevctl("off")
	c.Agent().Stop()
	older, err := control.Listen(c.Paths.Socket())
	c.must(err)
	defer older.Close()
	go control.Serve(older, map[string]control.Handler{control.OpStatus: func(context.Context, []byte) (any, error) {
		return control.Status{Role: control.RoleAgent, Version: "v0.0.1", KeyProblem: "the keyring is locked", RecordProblem: "disk full"}, nil
	}})
	c.expect(
		"codex: warning: cannot skip Guardian on Codex 0.152.0",
		"requirements: warning: administrator",
		"hooks: broken: only managed hooks",
		"jev: broken: not from jev-",
		"settings: warning: jevctl on",
		"version: warning: v0.0.1",
		"keyring: broken: the agent cannot",
		"activity: broken: disk full",
		"proxy: broken: refused",
		"upstream: could not check: proxy",
	)
}

func TestAChangedUnitAnOverridingLayerAndAPatchThatIsGone(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	c.replace(c.Paths.Manifest(), "{", `{"service": "systemd",`)
	c.WriteFile(filepath.Join(c.Home, ".config", "systemd", "user", "jevctl.service"), "[Service]\n")
	c.wrapCodex(fmt.Sprintf(`-c 'openai_base_url=%q' "$@"`, c.OpenAI.URL))
	c.replace(c.Paths.Path("rollback.json"), "{", fmt.Sprintf(`{"codex_source": %q,`, c.Project))
	c.expect(
		"agent: warning: jevctl.service is missing or changed",
		"codex config: broken: another layer",
		"patch: warning: jevctl patch status --repo "+c.Project,
	)
	c.Start(c.Command("sh", "-c", "git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m other")).Succeed()
	if findings, _ := c.examine(); find(findings, "patch").Text != "the native module is changed" {
		t.Errorf("in a checkout that has moved on: %+v", find(findings, "patch"))
	}
}

func TestEachRefusalOfJevHasItsOwnFinding(t *testing.T) {
	t.Parallel()
	c := clinic{agenttest.NewMachine(t, agenttest.Options{}), t}
	c.Install()
	c.storeKey(agenttest.JevKey)
	for fault, want := range map[agenttest.Fault]string{
		"402":               "broken: add credit",
		"422":               "broken: set jev.model",
		"429":               "could not check: try again later",
		agenttest.Malformed: "broken: check jev.base_url",
	} {
		c.Jev.Always(agenttest.Other, agenttest.JevReply{Fault: fault})
		findings, _ := c.examine()
		f := find(findings, "jev")
		if !strings.HasPrefix(fmt.Sprintf("%s: %s", f.Verdict, f.Fix), want) {
			t.Errorf("%s: %+v", fault, f)
		}
	}
}

func TestAFaultInTheRecordsDoesNotSendTheUserBackToDoctor(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	c.Set("router.mode=active", "router.send=request")
	log := record.NewLog(c.Paths.Records())
	for _, task := range []string{"1", "2", "3"} {
		log.Append(&record.Call{Header: record.Header{Time: time.Now()}, CallKind: "main", TaskID: task, FallbackReason: "timeout"})
	}
	c.must(log.Flush())
	c.expect("routing: warning: raise router.timeout")
}

func TestWhatCannotBeCheckedIsNotCalledBroken(t *testing.T) {
	t.Parallel()
	c := clinic{agenttest.NewMachine(t, agenttest.Options{}), t}
	c.expect("install: broken: not installed")
	c.Jevctl("install", "--apply", "--no-service")
	c.WriteFile(c.Paths.Config(), "enabled = maybe\n")
	c.expect(
		"codex: broken: install Codex",
		"settings: broken: line 1",
		"agent: broken: jevctl agent run",
		"keyring: warning: jevctl key set",
		"version: could not check: agent",
		"proxy: could not check: agent",
		"upstream: could not check: proxy",
		"hooks: could not check: no answer from Codex",
		"hook shell: could not check: no answer from Codex",
		"plugin: could not check: codex",
		"jev: could not check: settings",
		"routing: could not check: settings",
		"requirements: could not check: no answer from Codex",
		"sandbox: could not check: no answer from Codex",
		"activity: could not check: settings",
	)
}

func TestAStartupFileThatSpoilsTheHook(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	shell, err := c.AppServer().Shell(t.Context())
	if c.must(err); shell.Name != "bash" && shell.Name != "zsh" {
		t.Skipf("skipped: %s reads no start-up file", shell.Path)
	}
	startup := filepath.Join(c.Home, ".zshenv")
	c.Env = append(c.Env, "BASH_ENV="+startup)
	c.WriteFile(startup, "echo 'Welcome back!'\n")
	c.expect(`hook shell: broken: prints "Welcome back!" beside our hook's reply`)
	c.WriteFile(startup, "cat >/dev/null\n")
	c.expect("hook shell: broken: reads input")
	c.WriteFile(startup, "echo; echo 'not on stdout' >&2\n")
	c.expect()
}

func TestACodexThatIsTooOld(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	c.filterCodex(`s/^codex-cli .*/codex-cli 0.142.5/`)
	c.expect("codex: broken: is Codex 0.142.5, and jevctl needs 0.150.0 or later upgrade Codex")
	if repair := c.Jevctl("install", "--no-service"); !strings.Contains(repair.Stderr, "upgrade Codex") {
		t.Errorf("a repair: %s", repair)
	}
	c.Agent().Stop()
	c.Jevctl("rollback", "--now")
	if first := c.Run("jevctl", "install", "--apply", "--no-service"); first.ExitCode != 1 || !strings.Contains(first.Stderr, "upgrade Codex") {
		t.Errorf("a first install: %s", first)
	}
}

func TestACodexThatCannotReadItsLoginSpoilsNoCheck(t *testing.T) {
	c := newClinic(t, agenttest.APIKey)
	c.wrapCodex(`--version >/dev/null; sed -u '\|account/read|Q' | "$0.real" "$@"`)
	c.expect()
}
