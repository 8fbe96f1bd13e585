package hook

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/git/gittest"
	"jevctl/hook/verify"
)

const (
	routedSettings = "[router]\nmode = 'active'\nsend = 'facts'\n"
	workspace      = `{"type":"managed","file_system":{"type":"restricted","entries":[]}}`
)

// world is a home, a project and an agent that says what the test tells it to.
type world struct {
	t       *testing.T
	handler Handler
	event   event
	prompt  string
	// results are what the coming verifications find; the last one repeats.
	results []verify.Result
	jobs    []verify.Job
	// idle means that a prompt is not followed by an edit.
	idle bool

	mu        sync.Mutex
	summary   record.TaskSummary
	stopAgent func() error
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, prompt: "the secret request", results: []verify.Result{{Verdict: record.VerdictPass, Checks: []verify.Check{{}}}}}
	w.handler = Handler{Home: home.Home{Dir: t.TempDir(), Codex: t.TempDir()}, Verify: w.verify, Revive: func(context.Context, home.Home) error { return nil }}
	w.event = event{
		SessionID: "session", TurnID: "turn", Model: "terra-model",
		Dir: gittest.New(t, map[string]string{"a": "1\n"}), Transcript: filepath.Join(w.handler.Home.Codex, "sessions", "rollout-own.jsonl"),
	}
	w.check(os.Mkdir(filepath.Dir(w.event.Transcript), 0o700))
	w.configure(routedSettings)
	w.setTurn("medium", workspace)
	w.call("luna")
	w.startAgent()
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) configure(text string) {
	w.check(home.WriteFile(w.handler.Home.Config(), []byte(text)))
}

func (w *world) setTurn(effort, profile string) {
	w.check(os.WriteFile(w.event.Transcript, fmt.Appendf(nil,
		`{"type":"turn_context","payload":{"turn_id":%q,"cwd":%q,"effort":%q,"permission_profile":%s}}`+"\n", w.event.TurnID, w.event.Dir, effort, profile), 0o600))
}

// patch logs in a rollout that its thread has just changed a file.
func (w *world) patch(rollout, file string) {
	w.log(rollout, fmt.Sprintf(`{"type":"FileChange","changes":{%q:{}}}`, filepath.Join(w.event.Dir, file)))
}

func (w *world) log(rollout, item string) {
	log, err := os.OpenFile(rollout, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	w.check(err)
	defer log.Close()
	_, err = fmt.Fprintf(log, `{"timestamp":%q,"type":"event_msg","payload":{"type":"item_completed","item":%s}}`+"\n", time.Now().Format(time.RFC3339Nano), item)
	w.check(err)
}

func (w *world) startAgent() {
	listener, err := control.Listen(w.handler.Home.Socket())
	w.check(err)
	w.stopAgent = listener.Close
	w.t.Cleanup(func() { _ = listener.Close() })
	go control.Serve(listener, map[string]control.Handler{
		control.OpStatus: func(context.Context, []byte) (any, error) {
			return control.Status{Role: control.RoleAgent, Enabled: true, Models: map[string]string{"terra": "terra-model", "sol": "sol-model"}}, nil
		},
		control.OpTask: func(context.Context, []byte) (any, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			return w.summary, nil
		},
	})
}

// call has the agent see one routed call.
func (w *world) call(tier string) {
	w.change(func(s *record.TaskSummary) {
		s.AddCall(&record.Call{
			Mode: record.ModeActive, Status: record.StatusCompleted, CallKind: "main",
			Lighter: tier == "luna", Tier: tier, ActualModel: tier + "-model", ActualEffort: "high",
		})
	})
}

func (w *world) change(edit func(*record.TaskSummary)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(&w.summary)
}

func (w *world) verify(_ context.Context, job verify.Job) verify.Result {
	w.jobs = append(w.jobs, job)
	return w.results[min(len(w.jobs), len(w.results))-1]
}

// fire sends an event. As for Codex, only the reply counts.
func (w *world) fire(name string) (answer reply) {
	w.t.Helper()
	e := w.event
	e.Name = name
	in, err := json.Marshal(e)
	w.check(err)
	var out bytes.Buffer
	if err := w.handler.Handle(w.t.Context(), bytes.NewReader(in), &out); err != nil {
		w.t.Logf("%s: %v", name, err)
	}
	if name == eventUserPromptSubmit && e.AgentID == "" && e.Transcript != "" {
		w.log(e.Transcript, fmt.Sprintf(`{"type":"UserMessage","content":[{"text":%q}]}`, w.prompt))
	}
	if name == eventUserPromptSubmit && !w.idle && e.Transcript != "" {
		w.patch(e.Transcript, "a")
	}
	if out.Len() > 0 {
		w.check(json.Unmarshal(out.Bytes(), &answer))
	}
	return answer
}

func (w *world) blocks() bool { return w.fire(eventStop).Decision == "block" }

func (w *world) routing() taskstate.Routing { return taskstate.Read(w.handler.Home, w.event.TurnID) }

func (w *world) records() (all []record.Record) {
	_, err := record.Read(w.handler.Home.Records(), record.Period{}, func(r record.Record) { all = append(all, r) })
	w.check(err)
	return all
}

// theRecord returns the only record.
func (w *world) theRecord() record.Task {
	w.t.Helper()
	all := w.records()
	if len(all) != 1 {
		w.t.Fatalf("%d records, want 1", len(all))
	}
	return *all[0].(*record.Task)
}

// failure is a FAIL that differs from those of other names.
func failure(name string, blocker verify.Blocker) verify.Result {
	return verify.Result{Verdict: record.VerdictFail, Tree: name, Judgement: verify.Judgement{
		Conditions: []verify.Condition{{Text: name, Status: verify.Unmet}}, Blocker: blocker,
	}}
}

func failures(blocker verify.Blocker, names ...string) (results []verify.Result) {
	for _, name := range names {
		results = append(results, failure(name, blocker))
	}
	return results
}
