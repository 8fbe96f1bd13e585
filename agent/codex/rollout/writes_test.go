package rollout

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jevctl/agent/util/git/gittest"
)

// ran returns the writes of a thread that ran one script, in the second after start.
func ran(t *testing.T, start time.Time, script string) Writes {
	file := File{Path: filepath.Join(t.TempDir(), "rollout.jsonl")}
	line := fmt.Sprintf(`{"timestamp":%q,"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","command":["sh","-c",%q]},"started_at_ms":%d}}`,
		start.Add(time.Second).Format(time.RFC3339), script, start.UnixMilli())
	if err := os.WriteFile(file.Path, []byte(line), 0o600); err != nil {
		t.Fatal(err)
	}
	writes, err := file.Writes(start)
	if err != nil {
		t.Fatal(err)
	}
	return writes
}

func TestWhoWroteAFile(t *testing.T) {
	start := time.Now().Truncate(time.Second)
	for script, want := range map[string][2]Authorship{ // if it changed while the script ran, and if later
		"cat src/a.go | sed -n 1p 2>/dev/null; go test ./... 2>&1": {NotWritten, NotWritten},
		"cat src/a.go >copy":                         {Meanwhile, NotWritten},
		"cat src/a.go && make":                       {Meanwhile, NotWritten},
		"echo $(./generate)":                         {Meanwhile, NotWritten},
		"go test ./... -update":                      {Meanwhile, NotWritten},
		"eslint src":                                 {Meanwhile, NotWritten},
		"touch lib/a.go":                             {Meanwhile, NotWritten},
		"touch $DIR/a.go":                            {Written, Named},
		"gofmt -w src":                               {Written, NotWritten},
		"sed -i s/a/b/ src/*.go":                     {Written, NotWritten},
		"cd src; echo x >>'a.go'":                    {Written, Named},
		"python3 - <<E\nopen('/p/src/a.go', 'w')\nE": {Written, Named},
		"Set-Content src/a.go (":                     {Written, Named},
	} {
		writes := ran(t, start, script)
		if got := [2]Authorship{writes.Wrote("/p", "src/a.go", start), writes.Wrote("/p", "src/a.go", start.Add(time.Minute))}; got != want {
			t.Errorf("%q: got %v, want %v", script, got, want)
		}
	}
}

func TestACommandThatOutlivesItsTurnDoesNotContinueIt(t *testing.T) {
	const ended, server = `{"timestamp":"2027-01-01T00:00:01Z","type":"event_msg","payload":{"type":"task_complete"}}` + "\n",
		`{"timestamp":"2027-01-01T00:00:02Z","type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","command":["serve"]}}}` + "\n"
	file := File{Path: filepath.Join(t.TempDir(), "rollout.jsonl")}
	for text, want := range map[string]bool{ended + server: false, server + ended: true} {
		if err := os.WriteFile(file.Path, []byte(text), 0o600); err != nil || file.WentOn(time.Time{}) != want {
			t.Errorf("%s: went on = %v (%v)", text, !want, err)
		}
	}
}

func TestOtherThreadsInAWorkTree(t *testing.T) {
	home, project, since := t.TempDir(), gittest.New(t, map[string]string{"web/a": ""}), time.Now().Add(-time.Minute)
	thread := func(source, dir, file string) string {
		return fmt.Sprintf(`{"type":"session_meta","payload":{"source":%s}}`+"\n"+`{"type":"turn_context","payload":{"cwd":%q}}`+"\n"+
			`{"timestamp":%q,"type":"event_msg","payload":{"type":"item_completed","item":{"type":"FileChange","changes":{%q:{}}}}}`+"\n",
			source, dir, time.Now().Format(time.RFC3339), filepath.Join(project, file))
	}
	gittest.Write(t, filepath.Join(home, "sessions"), map[string]string{
		"rollout-own.jsonl":       thread(`"cli"`, project, "own"),
		"rollout-agent.jsonl":     thread(`{"subagent":{"thread_spawn":{}}}`, project, "agent"),
		"rollout-elsewhere.jsonl": thread(`"cli"`, gittest.New(t, nil), "elsewhere"),
		"rollout-other.jsonl":     thread(`"exec"`, filepath.Join(project, "web"), "other"),
	})
	others := File{Path: "rollout-own.jsonl"}.OthersWrites(home, project, since)
	if len(others) != 1 || others[0].Wrote(project, "other", time.Time{}) != Written {
		t.Errorf("got %+v", others)
	}
}

func FuzzMayWrite(f *testing.F) {
	f.Add("A=1 cat <<E >a | tee b\n$(x)\nE")
	f.Fuzz(func(t *testing.T, script string) {
		if words, writes := mayWrite(script); !writes && len(words) > 0 {
			t.Errorf("a reader has words: %s", strings.Join(words, " "))
		}
	})
}
