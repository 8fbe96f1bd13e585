package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/store/home"
)

// observer stands where OpenAI does, under the base path of either login, and writes down what arrives.
type observer struct {
	url        string
	conversing atomic.Bool

	mu   sync.Mutex
	seen []string
}

func newObserver(t *testing.T, m *agenttest.Machine) *observer {
	o := new(observer)
	scripted, _ := url.Parse(m.OpenAI.URL)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wire, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(wire))
		body, _ := agenttest.ReadBody(r)
		lines := []string{r.Method + " " + r.RequestURI}
		for _, name := range slices.Sorted(maps.Keys(r.Header)) {
			// The first two belong to one hop's handshake. The body says more than its length.
			if !slices.Contains([]string{"Sec-Websocket-Key", "Sec-Websocket-Extensions", "Content-Length"}, name) {
				lines = append(lines, name+": "+sortedJSON(strings.Join(r.Header[name], ", ")))
			}
		}
		name := r.URL.Path[strings.LastIndex(r.URL.Path, "/"):]
		// The app-server lists models while it learns its client's name, so those requests vary by themselves.
		if name != "/models" || !o.conversing.Load() {
			o.note(strings.Join(lines, "\n") + "\n\n" + sortedJSON(string(body)))
		}
		if name != "/responses" && name != "/models" {
			http.Error(w, `{"error":{"message":"seen"}}`, http.StatusBadRequest)
			return
		}
		r.URL.Path, r.Body = name, io.NopCloser(bytes.NewReader(wire))
		httputil.NewSingleHostReverseProxy(scripted).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	o.url = server.URL
	return o
}

// sortedJSON undoes the random order in which Codex writes a map, and leaves other text as it is.
func sortedJSON(text string) string {
	value := gjson.Parse(text)
	if !gjson.Valid(text) || !value.IsObject() {
		return text
	}
	var members []string
	for name, member := range value.ForEach {
		members = append(members, name.Str+"="+sortedJSON(member.String()))
	}
	slices.Sort(members)
	return "{" + strings.Join(members, ",\n") + "}"
}

func (o *observer) note(request string) {
	changing := regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(resp|call|rs|msg|ctc)_[a-zA-Z0-9_-]+|\b1\d{9,12}(\.\d+)?\b|Wall time [\d.]+`)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seen = append(o.seen, changing.ReplaceAllString(request, "…"))
}

// watch has Codex list its models, search, draw and start to talk in every way, and returns the distinct requests.
func (o *observer) watch(t *testing.T, m *agenttest.Machine, baseURL string) []string {
	m.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", baseURL))
	_ = os.Remove(m.CodexFile("models_cache.json"))
	m.Start(m.Command("codex", "debug", "models")).Succeed()
	o.conversing.Store(true)
	defer o.conversing.Store(false)
	earlier := len(m.OpenAI.Requests())
	m.OpenAI.Script(agenttest.Main, agenttest.Code(`for (const use of [
		() => tools.web__run({search_query: [{q: "tides"}]}), () => tools.image_gen__imagegen({prompt: "a wave"}),
	]) { try { await use() } catch {} }`))
	c, ctx := converse(t, m), agenttest.Context(t)
	c.turn("Find the tides, and draw them.", nil)
	for _, transport := range []map[string]string{{"type": "webrtc", "sdp": "v=0\r\ns=\"é\"\r\n"}, {"type": "websocket"}} {
		for _, version := range []string{"v1", "v2", "v3"} {
			err := c.server.Call(ctx, "thread/realtime/start", map[string]any{
				"threadId": c.thread, "outputModality": "audio", "includeStartupContext": false, "transport": transport, "version": version,
			}, nil)
			for err == nil { // a version that this Codex lacks is refused at once
				if event, err := c.server.Next(ctx); err != nil {
					t.Fatal(err)
				} else if event.Method == "thread/realtime/error" {
					break
				}
			}
		}
	}
	c.server.Close()
	for _, call := range m.OpenAI.Requests()[earlier:] {
		if call.WebSocket {
			o.note("frame\n" + sortedJSON(string(call.Body)))
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	seen := slices.Compact(slices.Sorted(slices.Values(o.seen)))
	o.seen = nil
	return seen
}

// One install serves both logins in turn, so a change of login is tried as well.
func TestUpstreamSeesTheSameRequestsWithAndWithoutJevctl(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]agenttest.Options{
		"new,websocket": {Codex: agenttest.NewCodex},
		"new,http":      {Codex: agenttest.NewCodex, HTTPOnly: true},
		"old,websocket": {Codex: agenttest.OldCodex},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, options)
			o := newObserver(t, m)
			m.Jevctl("install", "--apply", "--no-service")
			manifest, err := m.Paths.ReadManifest()
			manifest.Upstream = home.Upstream{APIKey: o.url + "/v1", ChatGPT: o.url + codex.BackendPath} // shaped as the defaults are
			if err != nil || home.WriteJSON(m.Paths.Manifest(), manifest) != nil {
				t.Fatal(err)
			}
			m.StartAgent()
			for _, c := range []struct {
				login    agenttest.Login
				upstream string
				expected []string
			}{
				{agenttest.APIKey, manifest.Upstream.APIKey, []string{"/responses", "/alpha/search", "POST /v1/realtime/calls", "GET /v1/realtime"}},
				{agenttest.ChatGPT, manifest.Upstream.ChatGPT, []string{"/responses", "/alpha/search", "/images/generations", "/models", "/realtime/calls"}},
			} {
				m.SignIn(c.login)
				direct, proxied := o.watch(t, m, c.upstream), o.watch(t, m, manifest.BaseURL())
				for _, request := range c.expected {
					if !slices.ContainsFunc(direct, func(seen string) bool { return strings.Contains(firstLine(seen), request) }) {
						t.Errorf("%s: Codex made no request %s", c.login, request)
					}
				}
				if len(direct) != len(proxied) {
					t.Errorf("%s: %d requests without jevctl, and %d with it", c.login, len(direct), len(proxied))
				}
				for i := range min(len(direct), len(proxied)) {
					if without, with := difference(direct[i], proxied[i]); without != with {
						t.Errorf("%s, %s:\nwithout jevctl %q\n   with jevctl %q", c.login, firstLine(direct[i]), without, with)
					}
				}
			}
		})
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// difference returns the place at which two texts part.
func difference(a, b string) (_, _ string) {
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	const around = 100
	from := max(0, at-around)
	return a[from:min(len(a), at+around)], b[from:min(len(b), at+around)]
}
