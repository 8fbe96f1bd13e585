package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/codex/review"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/cost"
	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/cmd/internal/report"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func replay(t testing.TB, codexHome string, estimator *Estimator) *Replayed {
	t.Helper()
	r, err := Replay(t.Context(), Options{CodexHome: codexHome, Prices: cost.Builtin(), Estimator: estimator, Progress: func(int, int) {}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestReplayTotalsEqualWhatUpstreamSent(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, agenttest.Options{Codex: version, HTTPOnly: true})
			var mu sync.Mutex
			var sent report.Use
			meter := func(reply agenttest.Reply, input int) agenttest.Reply {
				mu.Lock()
				defer mu.Unlock()
				sent.Calls++
				u := agenttest.Usage{Input: input + sent.Calls, Cached: 7 * sent.Calls, Output: 100 + sent.Calls, Reasoning: sent.Calls}
				sent.Add(report.Use{Input: int64(u.Input), Cached: int64(u.Cached), Output: int64(u.Output), Reasoning: int64(u.Reasoning)})
				reply.Usage = &u
				return reply
			}
			for _, kind := range []agenttest.Kind{agenttest.Main, agenttest.Subagent, agenttest.Guardian, agenttest.Compaction} {
				m.OpenAI.Handle(kind, func(*agenttest.Request) agenttest.Reply { return meter(agenttest.Reply{}, 1000) })
			}
			run := func(replies []agenttest.Reply, args ...string) string {
				m.OpenAI.Script(agenttest.Main, replies...)
				return must(m.CLI().Exec(agenttest.Context(t), cli.Task{Prompt: "go on", Dir: m.Project, Args: args})).ThreadID
			}
			noUsage := agenttest.Shell("true")
			noUsage.NoUsage = true

			thread := run([]agenttest.Reply{meter(agenttest.Shell("true"), 1000)})
			run([]agenttest.Reply{meter(agenttest.Shell("true"), 490_000)}, "resume", thread)
			run([]agenttest.Reply{noUsage}, "fork", thread)
			run([]agenttest.Reply{meter(agenttest.Shell("rm -rf junk"), 1000), meter(agenttest.Escalate("true", "why not"), 1000)}, "--approve-for-me")
			// The sub-agent is held until its parent waits: Codex drops a response, and its
			// usage, for a message that comes in during it.
			gate := agenttest.NewGate()
			m.OpenAI.Script(agenttest.Subagent, meter(agenttest.Say("done"), 1000).Held(gate))
			m.OpenAI.Script(agenttest.Main, meter(agenttest.Spawn("child", "look around"), 1000), meter(agenttest.AwaitAgents(), 1000))
			waiting := fmt.Sprintf(`"input_tokens":%d,`, 1000+sent.Calls)
			parent := m.StartExec("go on")
			agenttest.Eventually(t, "the parent to wait", func() bool {
				return slices.ContainsFunc(must(rollout.List(m.Paths.Codex)), func(f rollout.File) bool {
					return strings.Contains(m.ReadFile(f.Path), waiting)
				})
			})
			gate.Release()
			parent.Succeed()

			// The resumed thread is both compressed and, as a copy, archived.
			files := must(rollout.List(m.Paths.Codex))
			first := files[slices.IndexFunc(files, func(f rollout.File) bool { return strings.Contains(f.Path, thread) })].Path
			text := m.ReadFile(first)
			m.WriteFile(first+".zst", string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil)))
			m.WriteFile(m.CodexFile("archived_sessions/"+filepath.Base(first)), text)
			if err := os.Remove(first); err != nil {
				t.Fatal(err)
			}

			h := replay(t, m.Paths.Codex, nil).History
			got := h.Total
			if sent.Calls++; len(m.OpenAI.Requests()) != sent.Calls || got.Cost.NoUsage != 1 {
				t.Errorf("upstream got %d calls, of which %d are of unknown usage; want %d and 1", len(m.OpenAI.Requests()), got.Cost.NoUsage, sent.Calls)
			}
			if got.Cost, got.MS = (cost.Cost{}), 0; got != sent {
				t.Errorf("replay found %+v, but upstream sent %+v", got, sent)
			}
			if h.Threads != 6 || h.ByPurpose[report.Other].Calls != 1 || h.Reviews[rollout.SandboxedCommand] != 1 || h.Reviews[rollout.Escalation] != 1 {
				t.Errorf("want six threads, a compaction and a review of each of two kinds: %+v", h)
			}

			asked := m.OpenAI.Requests(agenttest.Guardian)[1]
			messages := rollout.FindReview(files, asked.Meta("thread_id"), asked.Meta("turn_id"))
			if action := must(review.ReadRequest(messages[len(messages)-1])).Action; action.Justification != "why not" {
				t.Errorf("the second review's action is %+v", action)
			}
		})
	}
}

// thread writes the entries of a rollout that Codex would.
type thread struct {
	id   string
	now  time.Time
	text strings.Builder
}

func (w *thread) entry(kind, format string, args ...any) {
	fmt.Fprintf(&w.text, `{"timestamp":%q,"type":%q,"payload":`+format+"}\n", append([]any{w.now.Format(time.RFC3339), kind}, args...)...)
}

func newThread(id string) *thread {
	w := &thread{id: id, now: time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)}
	w.entry("session_meta", `{"id":%q,"source":"cli","thread_source":"user"}`, id)
	return w
}

func (w *thread) turn(id, prompt string) {
	w.entry("turn_context", `{"turn_id":%q,"cwd":"/work/project","model":"gpt-6.2-sol","effort":"high"}`, id)
	w.entry("response_item", `{"type":"message","role":"user","content":[{"type":"input_text","text":%q}],`+
		`"internal_chat_message_metadata_passthrough":{"turn_id":%q,"content_item_kinds":["user.text"]}}`, prompt, id)
}

// call is a model call that runs a command.
func (w *thread) call(exitCode, input, cached int) {
	items := agenttest.ToolStep("c1", "make", exitCode)
	w.entry("response_item", "%s", items[0])
	w.entry("token_usage_record", `{"thread_id":%q,"usage":{"input_tokens":%d,"cached_input_tokens":%d,"output_tokens":1000}}`, w.id, input, cached)
	w.entry("response_item", "%s", items[1])
}

func (w *thread) save(t testing.TB, codexHome string) {
	t.Helper()
	dir := filepath.Join(codexHome, "sessions")
	if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(filepath.Join(dir, "rollout-"+w.id+".jsonl"), []byte(w.text.String()), 0o600) != nil {
		t.Fatal("cannot write a rollout")
	}
}

func threeCalls(t *testing.T) (codexHome string) {
	codexHome = t.TempDir()
	w := newThread("one")
	w.turn("t1", "fix the private thing")
	w.call(1, 10_000, 0)
	w.call(0, 20_000, 10_000)
	w.call(0, 30_000, 20_000)
	w.save(t, codexHome)
	return codexHome
}

func TestCopiedHistoryAndDamageAreNotCounted(t *testing.T) {
	codexHome := threeCalls(t)
	fork := newThread("fork")
	fork.text.Write(must(os.ReadFile(filepath.Join(codexHome, "sessions", "rollout-one.jsonl"))))
	fork.turn("t2", "and more")
	fork.call(0, 5, 0)
	fork.text.WriteString(`{"timestamp":"2027-01-02T12:00:00.000Z","type":"token_usage_record","payload":{"usage":{"input_tokens":9`)
	fork.save(t, codexHome)
	if err := os.WriteFile(filepath.Join(codexHome, "sessions", "rollout-bad.jsonl.zst"), []byte("not zstd"), 0o600); err != nil {
		t.Fatal(err)
	}
	r := replay(t, codexHome, nil)
	if total := r.History.Total; total.Calls != 4 || total.Input != 60_005 || len(r.Unreadable) != 1 {
		t.Errorf("got %+v, and unreadable %q", total, r.Unreadable)
	}
}

func FuzzReplay(f *testing.F) {
	w := newThread("one")
	w.turn("t1", "go")
	w.call(1, 10, 5)
	w.entry("compacted", `{"replacement_history":[{"type":"compaction"}]}`)
	f.Add(w.text.String())
	f.Add(`{"type":"session_meta","payload":{"id":"x","history_base":{"thread_id":"fuzz"},"source":{"subagent":{"other":"guardian"}}}}` + "\n" + w.text.String())
	estimator := newTestEstimator(askFunc(func(jev.Request) (jev.Response, error) { return jev.Response{}, jev.Malformed }), func(*config.Settings) {})
	f.Fuzz(func(t *testing.T, text string) {
		codexHome, damaged := t.TempDir(), &thread{id: "fuzz"}
		damaged.text.WriteString(text)
		damaged.save(t, codexHome)
		if calls := replay(t, codexHome, estimator).History.Total.Calls; calls > strings.Count(text, "\n")+1 {
			t.Errorf("%d calls, which is more than one a line", calls)
		}
	})
}
