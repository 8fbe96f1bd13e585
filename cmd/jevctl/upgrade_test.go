package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

// releasedHome is a machine with the files that the first release left on it.
type releasedHome struct {
	*agenttest.Machine
	t *testing.T
	// files is their content by their names in the archive.
	files map[string]string
}

func newReleasedHome(t *testing.T) releasedHome {
	t.Helper()
	h := releasedHome{agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex}), t, map[string]string{}}
	archive, err := txtar.ParseFile("../../testdata/released-home.txtar")
	if err != nil {
		t.Fatal(err)
	}
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	sink := h.Env[slices.IndexFunc(h.Env, func(v string) bool { return strings.HasPrefix(v, "HTTPS_PROXY=") })]
	fill := strings.NewReplacer("@MACHINE@", h.Dir, "@OPENAI@", h.OpenAI.URL, "@ACCOUNT@", h.OpenAI.AccountURL, "@JEV@", h.Jev.URL,
		"@SINK@", strings.TrimPrefix(sink, "HTTPS_PROXY="), "@PORT@", fmt.Sprint(port.Addr().(*net.TCPAddr).Port))
	for _, file := range archive.Files {
		text := fill.Replace(string(file.Data))
		name, cut := strings.CutSuffix(file.Name, ".no-newline")
		if cut {
			text = strings.TrimSuffix(text, "\n")
		}
		if name, cut = strings.CutSuffix(name, ".base64"); cut {
			data, err := base64.StdEncoding.DecodeString(text)
			if err != nil {
				t.Fatal(err)
			}
			text = string(data)
		}
		h.files[name] = text
	}
	for name, text := range h.files {
		h.WriteFile(h.path(name), text)
	}
	h.WriteFile(h.Paths.Binary(), "the first release's program")
	h.Run("chmod", "700", h.Paths.Binary())
	h.WriteFile(".gitignore", "build/\n")
	h.Run("git", "init")
	h.Run("git", "add", ".gitignore")
	h.Run("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "--message=start")
	return h
}

func (h releasedHome) path(name string) string {
	sum := sha256.Sum256([]byte(h.files["conditions.toml"]))
	return filepath.Join(h.Dir, strings.Replace(name, "@COMPARISON@", fmt.Sprintf("%x", sum[:5]), 1))
}

// wantKept requires the files whose names in jevctl's home start so to be as the release left them.
func (h releasedHome) wantKept(prefixes ...string) {
	h.t.Helper()
	for _, prefix := range prefixes {
		found := false
		for name, text := range h.files {
			if strings.HasPrefix(name, "home/.codex/jevctl/"+prefix) {
				found = true
				if now := h.ReadFile(h.path(name)); now != text {
					h.t.Errorf("%s has become:\n%s", name, now)
				}
			}
		}
		if !found {
			h.t.Errorf("the archive has no %s", prefix)
		}
	}
}

func (h releasedHome) wantSameReport() {
	h.t.Helper()
	now := h.Jevctl("report", "--since", "all", "--json").Stdout
	for _, path := range []string{
		"metrics.tasks", "usage.total.calls", "usage.total.input_tokens", "usage.total.cached_tokens", "usage.total.output_tokens",
		"usage.total.cost.priced", "routing.sources.jev", "approvals.reviews", "approvals.agreement_with_guardian.both_allow",
		"outcomes.passed", "skipped_lines.damaged", "skipped_lines.newer",
	} {
		if got, want := gjson.Get(now, path), gjson.Get(h.files["report.json"], path); !want.Exists() || got.Raw != want.Raw {
			h.t.Errorf("the report's %s is %s, and was %s", path, got.Raw, want.Raw)
		}
	}
}

func (h releasedHome) wantRolledBack() {
	h.t.Helper()
	h.Jevctl("rollback", "--now") // another test's Codex must not pass for an open thread
	for _, name := range []string{"config.toml", "hooks.json"} {
		if now := h.ReadFile(h.CodexFile(name)); now != h.files["before/"+name] {
			h.t.Errorf("after the rollback, Codex's %s is:\n%s", name, now)
		}
	}
	for _, path := range []string{h.CodexFile("plugins"), h.Paths.Binary(), h.Paths.Path("marketplace"), h.Paths.Path("rollback.json")} {
		if _, err := os.Stat(path); err == nil {
			h.t.Errorf("the rollback left %s", path)
		}
	}
	h.wantKept("backups/", "key/", "probe.json", "evaluation/")
}

func TestAHomeOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, releasedHome){
		"upgrades and rolls back": upgradeReleasedHome,
		"resumes its comparison":  resumeReleasedComparison,
		"begins another comparison on another effort": func(t *testing.T, h releasedHome) {
			h.Jevctl("install", "--apply")
			h.Jevctl("router", "disable")
			h.WriteFile(h.CodexFile("config.toml"), strings.Replace(h.ReadFile(h.CodexFile("config.toml")), "gpt-6.2-sol", "gpt-6.1-terra", 1))
			if r := h.Run("jevctl", "router", "compare", "../tasks.toml"); !strings.Contains(r.Stderr, "4 of 4 runs") {
				t.Error("runs on terra at medium count for terra at high:", r)
			}
		},
		"reports and rolls back without an upgrade": func(_ *testing.T, h releasedHome) {
			h.wantSameReport()
			h.wantRolledBack()
			h.wantKept("records/", "comparisons/", "config.toml")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newReleasedHome(t))
		})
	}
}

func upgradeReleasedHome(t *testing.T, h releasedHome) {
	h.TrustHooks() // the stored trust is in commands with another machine's paths
	before, _ := h.Paths.ReadManifest()
	hooks := h.ReadFile(h.CodexFile("hooks.json"))

	h.Jevctl("install", "--apply")
	if !strings.Contains(h.ReadFile(h.CodexFile("config.toml")), before.BaseURL()) {
		t.Error("the URL that open threads hold has changed")
	}
	if now := h.ReadFile(h.CodexFile("hooks.json")); now != hooks {
		t.Errorf("the hooks would need trusting again:\n%s", now)
	}
	h.wantKept("config.toml", "records/", "comparisons/")
	h.wantSameReport()
	h.Jevctl("status")
	h.Jevctl("router", "enable", "--dry-run") // in call scope this needs the probe's result

	// With the key and the settings of old, a task is still routed and verified.
	h.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
	h.OpenAI.Script(agenttest.Main, agenttest.AddFile("hello.txt", "hello"), agenttest.Say("done"))
	h.OpenAI.Always(agenttest.Judge, agenttest.Say(passingJudgement))
	h.Exec("Write hello.txt.")
	for _, call := range h.OpenAI.Requests(agenttest.Main) {
		if call.Pair() != "gpt-6-luna:max" {
			t.Errorf("a call ran on %s", call.Pair())
		}
	}
	if tasks := h.WaitRecords(record.KindTask, 3); !slices.ContainsFunc(tasks, func(task gjson.Result) bool {
		return task.Get("verification").Str == "PASS" && !strings.Contains(h.files["report.json"], task.Get("task_id").Str)
	}) {
		t.Errorf("the new task did not pass: %s", tasks)
	}
	h.wantRolledBack()
}

const passingJudgement = `{"conditions":[{"text":"greets","status":"met","evidence":[{"source":"hello.txt","detail":"written"}]}],"blocker":"none"}`

func resumeReleasedComparison(t *testing.T, h releasedHome) {
	h.TrustHooks()
	h.Jevctl("install", "--apply")
	h.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
	h.OpenAI.Handle(agenttest.Main, writeHello)
	h.OpenAI.Always(agenttest.Judge, agenttest.Say(passingJudgement))
	r := h.Jevctl("router", "compare", "../tasks.toml", "--yes", "--json")
	got := gjson.Get(r.Stdout, "[pairs,baseline.outcomes.accepted,routed.outcomes.accepted]").Raw
	if calls := len(h.OpenAI.Requests(agenttest.Main)); got != "[2,2,2]" || calls != 6 {
		t.Errorf("got %s after %d calls; want the two runs that were left, of three calls each: %s", got, calls, r.Stderr)
	}
	// A calibration is for one set of questions, so it need not still count. It must be read, and kept.
	if r := h.Run("jevctl", "preflight", "approve"); r.ExitCode != 0 || strings.Contains(r.Stderr, "calibrations.json") {
		t.Errorf("preflight approve: %s", r)
	}
	h.wantKept("evaluation/")
}
