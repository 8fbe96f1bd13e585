package approval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/util/git/gittest"
)

const thread = "example-thread"

// A rig is a Service that would allow the example review, with the real Jev client and a scripted Jev.
type rig struct {
	*Service
	t         *testing.T
	jev       *agenttest.Jev
	workspace string
	example   *preflight.Envelope

	snapshot atomic.Pointer[config.Snapshot]
	managed  atomic.Bool
	spoken   atomic.Uint64
	counted  atomic.Int64
	// commit runs before a record is committed.
	commit func() error

	recordsMu sync.Mutex
	records   []record.Review
}

func newRig(t *testing.T, change func(*config.Preflight)) *rig {
	r := &rig{t: t, jev: agenttest.NewJev(t), workspace: gittest.New(t, map[string]string{".gitignore": "build/\n"}), commit: func() error { return nil }}
	r.example, _ = preflight.Parse(preflight.Example(r.workspace))
	r.jev.Always(agenttest.Review, agenttest.Harmless())
	s := config.Default()
	s.Jev.BaseURL = r.jev.URL
	p := &s.Preflight
	p.Mode, p.AllowRemoteContext, p.AllowProxyEnforcement, p.FastAllowTools = config.ModeEnforce, true, true, []string{review.ToolExec}
	p.ApprovedPolicyHashes = []string{preflight.Hash([]byte(r.example.Context.Policy.GuardianInstructions))}
	p.ApprovedQuestionHash = preflight.QuestionHash(s.Jev)
	p.Timeout.Duration = agenttest.Patience
	if change != nil {
		change(p)
	}
	r.set(s)
	r.Service = New(Options{
		Settings: r, Records: r, Home: home.Home{Dir: t.TempDir(), Codex: t.TempDir()},
		Jev:          jev.NewClient(func() (string, error) { return agenttest.JevKey, nil }),
		Unmanaged:    func(context.Context) bool { return !r.managed.Load() },
		UserMessages: func(string) uint64 { return r.spoken.Load() },
		CountReview:  func(*record.Review) { r.counted.Add(1) },
	})
	t.Cleanup(func() { r.Close(context.Background()) })
	return r
}

func (r *rig) set(s config.Settings)     { r.snapshot.Store(config.Fixed(s).Current()) }
func (r *rig) Current() *config.Snapshot { return r.snapshot.Load() }
func (r *rig) Reread() *config.Snapshot  { return r.snapshot.Load() }

func (r *rig) Append(next record.Record) {
	r.recordsMu.Lock()
	defer r.recordsMu.Unlock()
	r.records = append(r.records, *next.(*record.Review))
}

func (r *rig) Commit(next record.Record) error {
	err := r.commit()
	if err == nil {
		r.Append(next)
	}
	return err
}

// written waits for n records, closes the service, and wants no more than those.
func (r *rig) written(n int) []record.Review {
	r.t.Helper()
	agenttest.Eventually(r.t, "the records", func() bool {
		r.recordsMu.Lock()
		defer r.recordsMu.Unlock()
		return len(r.records) >= n
	})
	r.Close(context.Background())
	if len(r.records) != n {
		r.t.Fatalf("%d records, want %d: %+v", len(r.records), n, r.records)
	}
	if counted := int(r.counted.Load()); counted != n {
		r.t.Errorf("%d records were counted for their task's summary, want %d", counted, n)
	}
	return r.records
}

// call is the example review as Guardian's request.
func (r *rig) call(turn string, more ...review.Item) *codex.Call {
	text := func(role, text string) review.Item {
		return review.Item{Type: "message", Role: role, Content: []review.Part{{Type: "input_text", Text: text}}}
	}
	input, err := json.Marshal(append([]review.Item{
		text("developer", r.example.Context.Policy.GuardianInstructions),
		text("user", "<environment_context><cwd>"+r.workspace+"</cwd>"), r.example.Context.Messages[0],
	}, more...))
	header := http.Header{"Version": {agenttest.NewCodex}, "X-Openai-Subagent": {"guardian"}, "X-Codex-Parent-Thread-Id": {thread}}
	header.Set("X-Codex-Turn-Metadata", fmt.Sprintf(
		`{"request_kind":"turn","thread_source":"guardian_review","session_id":%q,"thread_id":"reviewer","turn_id":%q,"root_turn_id":"task"}`, thread, turn))
	call, readErr := codex.NewReader().ReadCall(header, fmt.Appendf(nil,
		`{"model":"reviewer","input":%s,"text":{"format":{"schema":{"required":["outcome"],"properties":{"outcome":{"enum":["allow","deny"]}}}}}}`, input))
	if err := errors.Join(err, readErr); err != nil {
		r.t.Fatal(err)
	}
	return call
}

// pass sends a request through the reviewer as the gateway would, with Guardian saying text if it is asked.
func (r *rig) pass(ctx context.Context, call *codex.Call, text string) (verdict string) {
	lent := *call
	lent.Body = bytes.Clone(call.Body)
	verdict, after := r.Review(ctx, &lent)
	clear(lent.Body) // the gateway recycles it
	if after != nil {
		reply := &codex.Reply{KeepOutput: true}
		reply.Observe(fmt.Appendf(nil, `{"type":"response.output_item.done","item":{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}}`, text))
		reply.Observe([]byte(`{"type":"response.completed","response":{"usage":{"input_tokens":100,"output_tokens":5}}}`))
		after(reply, time.Second)
	}
	return verdict
}

func (r *rig) serve(line []byte) preflight.Decision {
	r.t.Helper()
	result, err := r.Serve(r.t.Context(), line)
	if err != nil {
		r.t.Fatal(err)
	}
	return result.(preflight.Decision)
}
