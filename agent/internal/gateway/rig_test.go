package gateway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/internal/gateway"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/internal/task"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

const (
	luna  = "gpt-6-luna:max"
	terra = "gpt-6.1-terra:medium"
	sol   = "gpt-6.2-sol:high"
)

// rig is a gateway behind its proxy, between a hand-made Codex and the scripted servers.
type rig struct {
	testing.TB
	openai   *agenttest.OpenAI
	jev      *agenttest.Jev
	gateway  *gateway.Gateway
	settings config.Settings
	live     *config.Live
	home     home.Home
	upstream string
	url      string

	mu      sync.Mutex
	written []*record.Call
}

// newRig routes actively. A handler, if given, takes the scripted upstream's place.
func newRig(t testing.TB, upstream http.HandlerFunc, changes ...func(*config.Settings)) *rig {
	r := &rig{TB: t, openai: agenttest.NewOpenAI(t), jev: agenttest.NewJev(t), settings: config.Default()}
	r.settings.Jev.BaseURL, r.settings.Router.Mode, r.settings.Router.Send = r.jev.URL, config.ModeActive, config.SendFacts
	r.settings.Router.Scope, r.settings.Router.Tiers.Luna.Efforts = config.ScopeCall, []string{"max"}
	r.must(r.settings.Router.Timeout.UnmarshalText([]byte("1m")))
	h := home.Home{Dir: t.TempDir()}
	r.home = h
	r.save(h, changes...)
	r.live = config.Watch(t.Context(), h.Config(), func(*config.Snapshot) {})
	log := slog.New(slog.DiscardHandler)
	r.gateway = gateway.New(t.Context(), gateway.Options{
		Settings: r.live, Tasks: task.NewStore(), Host: r, Records: r, Log: log,
		Router: router.New(router.Options{Home: h, Jev: jev.NewClient(func() (string, error) { return agenttest.JevKey, nil })}),
	})
	r.upstream = r.openai.URL
	if upstream != nil {
		r.upstream = r.serve(upstream)
	}
	p, err := proxy.New(proxy.Options{
		Token: "tok", APIKeyURL: r.upstream, ChatGPTURL: r.upstream, Interceptor: r.gateway, Log: log,
		Residency: func(context.Context, http.Header, http.RoundTripper) (codex.Residency, error) {
			return codex.Residency{}, nil
		},
	})
	r.must(err)
	r.url = r.serve(p) + "/tok/backend-api/codex/responses"
	return r
}

func shadow(s *config.Settings) { s.Router.Mode = config.ModeShadow }

func off(s *config.Settings) { s.Enabled = false }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	r.Cleanup(server.Close)
	return server.URL
}

func (r *rig) save(h home.Home, changes ...func(*config.Settings)) {
	for _, change := range changes {
		change(&r.settings)
	}
	text, err := toml.Marshal(r.settings)
	r.must(err)
	draft := filepath.Join(r.TempDir(), "draft")
	r.must(os.WriteFile(draft, text, 0o600))
	r.must(os.Rename(draft, h.Config()))
}

// change saves the settings as a user would, and waits until they have ended those before.
func (r *rig) change(change func(*config.Settings)) {
	before := r.live.Current()
	r.save(r.home, change)
	agenttest.Await(r, "the old settings to end", before.Valid.Done())
}

// Models implements gateway.Host.
func (r *rig) Models(context.Context, *codex.Call) (codex.Catalogue, []string) {
	return catalogue(), nil
}

var catalogue = sync.OnceValue(func() codex.Catalogue {
	models, _ := codex.ReadCatalogue(agenttest.Catalogue())
	return models
})

// Append implements record.Appender.
func (r *rig) Append(rec record.Record) { _ = r.Commit(rec) }

// Commit implements record.Appender.
func (r *rig) Commit(rec record.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = append(r.written, rec.(*record.Call))
	return nil
}

func (r *rig) records() []*record.Call {
	r.gateway.Drain(agenttest.Context(r))
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.written)
}

// expect compares each record's "pair source reason status".
func (r *rig) expect(want ...string) {
	r.Helper()
	var got []string
	for _, c := range r.records() {
		got = append(got, fmt.Sprintf("%s:%s %s %s %s", c.ActualModel, c.ActualEffort, c.RouteSource, c.FallbackReason, c.Status))
	}
	if !slices.Equal(got, want) {
		r.Errorf("records:\n got %q\nwant %q", got, want)
	}
}

func (r *rig) expectSent(want ...string) {
	r.Helper()
	if got := agenttest.Pairs(r.openai.Requests(agenttest.Main)); !slices.Equal(got, want) {
		r.Errorf("upstream ran %v, want %v", got, want)
	}
}

func (r *rig) start(ctx context.Context, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	return http.DefaultTransport.RoundTrip(req)
}

// result is a whole response. A stream that was cut has an err.
type result struct {
	status int
	header http.Header
	body   string
	err    error
}

func (r *rig) post(header http.Header, body []byte) result {
	resp, err := r.start(r.Context(), header, body)
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return result{resp.StatusCode, resp.Header, string(text), err}
}

func (r *rig) call(c agenttest.Call) result { return r.post(c.Build(agenttest.ChatGPT)) }

// loop is the call that follows shell commands with those exit codes.
func loop(exitCodes ...int) agenttest.Call {
	var items []json.RawMessage
	for i, code := range exitCodes {
		items = append(items, agenttest.ToolStep(fmt.Sprint("call-", i), "make", code)...)
	}
	return agenttest.Call{Prompt: "build it", Items: items}
}

const doneEvent = "data: {\"type\":\"response.completed\",\"response\":{\"id\":\"r\"}}\n\n"
