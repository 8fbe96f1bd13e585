package taskstate

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

func saved(t *testing.T, r record.Task) (home.Home, Task) {
	t.Helper()
	h := home.Home{Dir: t.TempDir()}
	task := Of(h, "turn")
	if err := task.Save(State{Record: r}); err != nil {
		t.Fatal(err)
	}
	return h, task
}

func TestReadFollowsTheTask(t *testing.T) {
	for _, c := range []struct {
		record record.Task
		want   Routing
	}{
		{},
		{record.Task{CorrectionCycles: 1}, Routing{FrontierReason: "why"}},
		{record.Task{TakeoverCause: record.CausePermission}, Routing{Takeover: true, FrontierReason: "why"}},
	} {
		h, task := saved(t, c.record)
		if err := task.OpenFrontier("why"); err != nil {
			t.Fatal(err)
		}
		if got := Read(h, "turn"); got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
		if _, err := task.End(); err != nil || Read(h, "turn") != (Routing{}) || Read(h, "other") != (Routing{}) {
			t.Errorf("an ended or unknown task is still steered (%v)", err)
		}
	}
}

func TestUnreadableStateGrantsNothing(t *testing.T) {
	for _, text := range []string{"", `{"record":{"takeover_cause":"permission"}`, `{"schema_version":2,"record":{"takeover_cause":"permission"}}`} {
		h, task := saved(t, record.Task{})
		if err := os.WriteFile(task.path(stateFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := Read(h, "turn"); got != (Routing{}) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestOnlyOneCallerSpendsTheFrontierOrEndsTheTask(t *testing.T) {
	h, task := saved(t, record.Task{CorrectionCycles: 1})
	if err := task.OpenFrontier("why"); err != nil || Read(h, "turn").FrontierReason != "why" {
		t.Fatalf("not open (%v)", err)
	}
	for name, claim := range map[string]func() bool{
		"spend": func() bool { return SpendFrontier(h, "turn") },
		"end":   func() bool { first, _ := task.End(); return first },
	} {
		var winners atomic.Int32
		var group sync.WaitGroup
		for range 16 {
			group.Go(func() {
				if claim() {
					winners.Add(1)
				}
			})
		}
		if group.Wait(); winners.Load() != 1 {
			t.Errorf("%s: %d winners", name, winners.Load())
		}
	}
}

func TestAnIDNeverLeavesTheTasksFolder(t *testing.T) {
	h := home.Home{Dir: t.TempDir()}
	for _, id := range []string{"", "..", "../../config.toml", "/etc", "a\x00b", `..\x`} {
		if dir := Of(h, id).dir; filepath.Dir(dir) != tasksDir(h) {
			t.Errorf("%q is kept in %s", id, dir)
		}
	}
}
