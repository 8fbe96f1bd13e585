package report

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"jevctl/agent/agenttest"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
)

func write(t testing.TB, path, text string) {
	t.Helper()
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		t.Fatal("cannot write", path)
	}
}

// addThread writes a thread's file as an old Codex did, and returns a task in that thread.
func addThread(t testing.TB, codexHome string, n int, folder, prompt string) *Task {
	id := fmt.Sprintf("01a2d71e-28e8-7692-0000-%012d", n)
	write(t, filepath.Join(codexHome, "sessions", fmt.Sprint(n%300), "rollout-2027-01-02T12-00-00-"+id+".jsonl"), fmt.Sprintf(
		`{"type":"session_meta","payload":{"id":%q,"cwd":%q,"base_instructions":"%020000d"}}`+"\nnot JSON\n"+
			`{"type":"event_msg","payload":{"type":"user_message","message":%q}}`+"\n", id, folder, 0, prompt))
	return &Task{ThreadID: id, Cost: cost.Cost{USD: 1, Priced: 1}}
}

func TestTasksAreNamedFromCodexsHistory(t *testing.T) {
	home, src := t.TempDir(), t.TempDir()
	src, _ = filepath.EvalSymlinks(src)
	write(t, src+"/shop/.git/worktrees/fix/commondir", "../..")
	write(t, src+"/shop/.git/HEAD", "")
	write(t, src+"/shop/web/file", "")
	write(t, src+"/fix/.git", "gitdir: "+src+"/shop/.git/worktrees/fix")
	write(t, src+"/a/api/file", "")
	write(t, src+"/b/api/file", "")
	r := &Report{Tasks: []*Task{
		addThread(t, home, 0, src+"/shop/web", "first  line\nand second"),
		addThread(t, home, 1, src+"/fix", "not the name"),
		addThread(t, home, 2, src+"/gone/shop", "use password k9Xw2mQp7Lr4 for the db"),
		addThread(t, home, 3, src+"/a/api", "a"),
		addThread(t, home, 4, src+"/b/api", "b"),
		{ThreadID: "ephemeral"},
	}}
	entry := `{"id":"` + r.Tasks[1].ThreadID + `","thread_name":%q}` + "\r\n"
	write(t, home+"/session_index.jsonl", fmt.Sprintf(entry+entry+`{"id":`, "Old name", "Café menu"))
	if err := r.NameTasks(home); err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"shop|first line and second", "shop|Café menu", "shop|", src + "/a/api|a", src + "/b/api|b", "|"} {
		if got := r.Tasks[i].Project + "|" + r.Tasks[i].Title; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if first := r.Projects[0]; len(r.Projects) != 4 || first.Name != "shop" || first.Threads != 3 || first.Cost.USD != 3 {
		t.Errorf("got %+v", r.Projects)
	}
}

func TestRealCodexsTitlesAreFound(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
		m.Install()
		m.OpenAI.Always(agenttest.Main, agenttest.Say("done"))
		m.Exec("Fix the menu")
		thread := m.WaitRecords(record.KindCall, 1, "call_kind=main")[0].Get("thread_id").Str
		check := func(want string) {
			r, _ := Build(m.Paths.Records(), Query{}, cost.Builtin())
			if err := r.NameTasks(m.Paths.Codex); err != nil || r.Tasks[0].Project != "project" || r.Tasks[0].Title != want {
				text, _ := json.Marshal(r.Tasks)
				t.Errorf("Codex %s: want %q in %s (%v)", version, want, text, err)
			}
		}
		check("Fix the menu")
		if err := m.AppServer().Call(agenttest.Context(t), "thread/name/set", map[string]string{"threadId": thread, "name": "Menu work"}, new(struct{})); err != nil {
			t.Fatal(err)
		}
		check("Menu work")
	}
}

// BenchmarkNames names 1,000 threads in histories of two sizes.
func BenchmarkNames(b *testing.B) {
	for _, n := range []int{1000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			home := b.TempDir()
			var tasks []*Task
			for i := range n {
				tasks = append(tasks, addThread(b, home, i, fmt.Sprint("/src/", i%50), "Fix the password reset mail, which links to the wrong host"))
			}
			for b.Loop() {
				if r := (Report{Tasks: tasks[:1000]}); r.NameTasks(home) != nil || len(r.Projects) != 50 {
					b.Fatal("the names are wrong")
				}
			}
		})
	}
}
