package patches_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/review"
	"jevctl/patches"
)

// standin returns the stand-in crate, patched and built. It lives in the user's
// cache, where cargo has nothing to do while its sources stay the same.
func standin(t *testing.T) string {
	t.Helper()
	for _, crate := range []string{"anyhow", "serde", "serde_derive", "serde_json", "sha2", "tokio", "tokio-util"} {
		if found, _ := filepath.Glob("/usr/share/cargo/registry/" + crate + "-[0-9]*"); len(found) == 0 {
			agenttest.Missing(t, "Debian's librust-"+strings.ReplaceAll(crate, "_", "-")+"-dev")
		}
	}
	if !hasRust() {
		agenttest.Missing(t, "Rust 1.85 or later, with cargo, clippy and rustfmt")
	}
	dir, err := buildStandin()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var hasRust = sync.OnceValue(func() bool {
	var minor int
	version, _ := exec.Command("cargo", "--version").Output()
	_, err := fmt.Sscanf(string(version), "cargo 1.%d", &minor)
	return err == nil && minor >= 85 &&
		exec.Command("cargo", "clippy", "--version").Run() == nil && exec.Command("cargo", "fmt", "--version").Run() == nil
})

var buildStandin = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "jevctl-test", "codex-standin")
	files, err := patchedStandin(patches.Pins()[0])
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "build.lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	for name, content := range files {
		file := filepath.Join(dir, name)
		if old, _ := os.ReadFile(file); bytes.Equal(old, content) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return "", err
		}
	}
	return dir, cargo(dir, "build", "--offline")
})

// patchedStandin returns the crate's files with the shipped module, and the
// shipped edits moved to the lines that the stand-in marks.
func patchedStandin(pin patches.Pin) (map[string][]byte, error) {
	crate := os.DirFS("../testdata/codex-standin")
	files := map[string][]byte{"src/guardian/jev.rs": pin.Source()}
	err := fs.WalkDir(crate, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(crate, name)
		}
		return err
	})
	for _, file := range pin.Files {
		name := "src/guardian/" + path.Base(file.Path)
		var edits []patches.Edit
		for i, line := range strings.Split(string(files[name]), "\n") {
			if strings.HasSuffix(line, "// edit here") {
				edit := file.Edits[len(edits)]
				edit.Line, edit.Wrap = i+1, min(edit.Wrap, 1)
				edits = append(edits, edit)
			}
		}
		if !slices.EqualFunc(edits, file.Edits, func(a, b patches.Edit) bool { return a.Before == b.Before }) {
			return nil, fmt.Errorf("%s marks %d lines for %d edits", name, len(edits), len(file.Edits))
		}
		_, files[name], _ = patches.File{Blob: patches.Blob(files[name]), Edits: edits}.Forms(files[name])
	}
	return files, err
}

func cargo(dir string, args ...string) error {
	cmd := exec.Command("cargo", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CARGO_TARGET_DIR="+filepath.Join(dir, "target"))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

type object = map[string]any

const (
	policy     = "Allow routine work that the user asked for."
	deadlineMS = 90_000
)

// A scenario is the stand-in's session and the review that it runs.
type scenario struct {
	Socket  string `json:"-"`
	State   object `json:"state"`
	Request object `json:"request"`
	Reason  string `json:"reason"`
	Reasons object `json:"reasons"`
	Options object `json:"options"`
	Context struct {
		Turn         object   `json:"turn"`
		Environments []object `json:"environments"`
	} `json:"context"`
	Attempts   int `json:"attempts"`
	DeadlineMS int `json:"deadline_ms"`

	toolOutput string
}

// eligible is `rm -rf build` in workspace, as the user asked.
func eligible(socket, workspace string) *scenario {
	s := &scenario{
		Socket: socket, Reason: "Policy", Attempts: 1, DeadlineMS: deadlineMS, toolOutput: "build",
		State: object{"policy": policy, "agents_md": "Never delete data/."},
		Request: object{
			"tool": "exec_command", "command": []string{"/bin/bash", "-lc", "rm -rf build"},
			"cwd": workspace, "sandbox_permissions": "use_default", "tty": false,
		},
		Reasons: object{}, Options: object{},
	}
	s.Context.Turn = object{"sub_id": "turn-1"}
	s.Context.Environments = []object{{"environment_id": "local", "cwd": workspace}}
	return s
}

// A host is the stand-in in the middle of a review.
type host struct {
	t      *testing.T
	events io.Writer
	lines  chan string
}

func (s *scenario) start(t *testing.T) *host {
	t.Helper()
	action, _ := json.Marshal(s.Request)
	var parts []string
	for _, part := range review.Compose("thread-1", []review.Entry{
		{Number: 1, Role: review.RoleUser, Text: "Remove the build folder."},
		{Number: 2, Role: review.RoleTool, Text: "exec_command result: " + s.toolOutput},
	}, action).Content {
		parts = append(parts, part.Text)
	}
	s.State["transcript"] = parts
	argument, _ := json.Marshal(s)

	program := filepath.Join(standin(t), "target", "debug", "codex-standin")
	cmd := exec.CommandContext(t.Context(), program, string(argument))
	cmd.Dir, cmd.Env, cmd.Stderr = filepath.Dir(s.Socket), []string{}, t.Output()
	if s.Socket != "" {
		cmd.Env = []string{"CODEX_JEV_SOCKET=" + s.Socket}
	}
	events, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	h := &host{t: t, events: events, lines: make(chan string, 8)}
	go func() {
		defer close(h.lines)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			h.lines <- lines.Text()
		}
	}()
	return h
}

// happen returns once the event has happened. A number moves the clock by that many milliseconds.
func (h *host) happen(event any) {
	h.t.Helper()
	fmt.Fprintln(h.events, event)
	if line := agenttest.Await(h.t, "the event's echo", h.lines); line != fmt.Sprint(event) {
		h.t.Fatalf("the review was over before %v: %s", event, line)
	}
}

// The ends of a review. The stand-in's Guardian denies everything.
const (
	fastAllow = "allow by jevctl, 0 Guardian calls"
	fastDeny  = "deny by jevctl, 0 Guardian calls"
	guardian  = "deny by Guardian, 1 Guardian calls"
	aborted   = "aborted, 1 Guardian calls"
)

func (h *host) expect(want string) {
	h.t.Helper()
	var result struct {
		Assessment *review.Verdict `json:"assessment"`
		Calls      int             `json:"guardian_calls"`
	}
	line := agenttest.Await(h.t, "the review's end", h.lines)
	if err := json.Unmarshal([]byte(line), &result); err != nil {
		h.t.Fatalf("the stand-in printed %q", line)
	}
	got := "aborted"
	if verdict := result.Assessment; verdict != nil {
		got = verdict.Outcome + " by " + verdict.Rationale
		if strings.Contains(verdict.Rationale, "jevctl") {
			got = verdict.Outcome + " by jevctl"
		}
	}
	if got = fmt.Sprintf("%s, %d Guardian calls", got, result.Calls); got != want {
		h.t.Errorf("got %s; want %s", got, want)
	}
}
