package agenttest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
)

const (
	basePath    = "/backend-api/codex"
	modelHeader = "openai-model"
	liteHeader  = "X-Openai-Internal-Codex-Responses-Lite"
	hintHeader  = "X-Codex-Routing-Hint"
	maxBody     = 256 << 20
)

// OpenAI is a scripted Responses API, over HTTP and WebSocket, for both logins.
//
// It is strict: it refuses wrong credentials, unknown models, parameters that
// the model does not take, unknown response ids and histories with a gap. A
// refusal fails the test, since jevctl's fallback would otherwise hide it,
// unless the test collects it with [OpenAI.TakeRejections].
type OpenAI struct {
	*scripts[*Request, Reply]
	// URL is the value for openai_base_url.
	URL string
	// AccountURL is the value for chatgpt_base_url. It is another origin, or
	// Codex would send its model calls past the proxy.
	AccountURL string

	state         sync.Mutex
	catalogue     []byte
	models        []model
	workspace     object
	lenient       bool
	upgradeStatus int
	rejections    []string
	// landmarks holds, for each context window, what its history must keep.
	landmarks map[string][]string
	// cache holds the last history under each [Request.cacheKey].
	cache map[string][]gjson.Result
}

// NewOpenAI starts a server that knows the models of [Catalogue].
func NewOpenAI(t TB) *OpenAI {
	o := &OpenAI{
		scripts:   newScripts[*Request, Reply](t),
		landmarks: map[string][]string{},
		cache:     map[string][]gjson.Result{},
	}
	o.SetCatalogue(Catalogue())
	o.SetWorkspace("https://chatgpt.invalid", "NO_CONSTRAINT")
	t.Cleanup(func() {
		for _, rejection := range o.TakeRejections() {
			t.Errorf("the scripted upstream rejected %s", rejection)
		}
	})
	api := http.NewServeMux()
	api.HandleFunc("POST "+basePath+"/responses", o.servePost)
	api.HandleFunc("GET "+basePath+"/responses", o.serveUpgrade)
	api.HandleFunc("GET "+basePath+"/models", o.serveModels)
	o.URL = serve(t, api) + basePath

	account := http.NewServeMux()
	account.HandleFunc("GET /backend-api/wham/accounts/check", o.serveAccounts)
	o.AccountURL = serve(t, account) + "/backend-api"
	return o
}

// SetCatalogue replaces the models that the server lists and accepts.
func (o *OpenAI) SetCatalogue(data []byte) {
	o.t.Helper()
	var list catalogue
	check(o.t, json.Unmarshal(data, &list))
	o.change(func() { o.catalogue, o.models = data, list.Models })
}

// SetWorkspace sets the ChatGPT account's data-residency routing.
func (o *OpenAI) SetWorkspace(origin, override string) {
	o.change(func() {
		o.workspace = object{"id": AccountID, "plan_type": "pro", "workspace_backend_origin": origin, "account_routing_override": override}
	})
}

// RefuseUpgrades answers WebSocket upgrades with that status. With 426, Codex
// falls back to HTTP at once; 0 accepts them again.
func (o *OpenAI) RefuseUpgrades(status int) { o.change(func() { o.upgradeStatus = status }) }

// Lenient turns strictness off, for requests that are not meant to be valid.
func (o *OpenAI) Lenient() { o.change(func() { o.lenient = true }) }

// TakeRejections returns the refusals so far, which then do not fail the test.
func (o *OpenAI) TakeRejections() (taken []string) {
	o.change(func() { taken, o.rejections = o.rejections, nil })
	return taken
}

func (o *OpenAI) change(f func()) {
	o.state.Lock()
	defer o.state.Unlock()
	f()
}

func (o *OpenAI) serveModels(w http.ResponseWriter, _ *http.Request) {
	var data []byte
	o.change(func() { data = o.catalogue })
	writeJSON(w, http.StatusOK, data)
}

func (o *OpenAI) serveAccounts(w http.ResponseWriter, _ *http.Request) {
	var workspace object
	o.change(func() { workspace = o.workspace })
	writeJSON(w, http.StatusOK, marshal(object{
		"accounts": []object{workspace}, "account_ordering": []string{AccountID}, "default_account_id": AccountID,
	}))
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// admit captures r and returns its reply. The transport may already have found
// a reason to refuse it.
func (o *OpenAI) admit(r *Request, refused *refusal) Reply {
	r.ResponseID = "resp_" + strings.ToLower(rand.Text())
	o.change(func() {
		if refused == nil && !o.lenient {
			refused = o.inspect(r)
		}
		if refused != nil {
			o.rejections = append(o.rejections, fmt.Sprintf("a %s call on %s: %s: %s", r.Kind, r.Pair(), refused.code, refused.message))
		}
	})
	o.capture(r)
	if refused != nil {
		return Fail(refused.status, refused.code, refused.message)
	}
	reply := o.next(r)
	if reply.awaitsAgent && r.has("agent_message") {
		return o.next(r)
	}
	return reply
}

// meter counts four bytes as a token, and as cached the items that the last
// call with the same session, model and effort began with too.
func (o *OpenAI) meter(r *Request, output []json.RawMessage) Usage {
	var cached []gjson.Result
	o.change(func() { cached, o.cache[r.cacheKey()] = o.cache[r.cacheKey()], r.History })
	var usage Usage
	hit := true
	for i, item := range r.History {
		usage.Input += len(item.Raw) / 4
		if hit = hit && i < len(cached) && cached[i].Raw == item.Raw; hit {
			usage.Cached = usage.Input
		}
	}
	for _, item := range output {
		usage.Output += len(item) / 4
	}
	usage.Reasoning = usage.Output / 2
	return usage
}

// stream sends a successful reply, and returns its output if it got to the end.
func (o *OpenAI) stream(ctx context.Context, r *Request, reply Reply, send func(event) error) ([]json.RawMessage, bool) {
	output := reply.output(r)
	events, pauseAt := reply.events(r, output, o.meter(r, output)), 1
	if reply.Midway {
		pauseAt = len(events) - len(output)
	}
	for i, e := range events {
		if i == pauseAt && reply.Fault == Cut {
			return nil, false
		}
		if i == pauseAt && !reply.Gate.pass(ctx) || send(e) != nil {
			close(r.abandoned)
			return nil, false
		}
	}
	return output, true
}

func (o *OpenAI) servePost(w http.ResponseWriter, hr *http.Request) {
	body, err := ReadBody(hr)
	if hr.Context().Err() != nil {
		return
	}
	var refused *refusal
	if err != nil {
		refused = refuse("invalid_body", "%v", err)
	}
	r := newRequest(hr.Header, body)
	reply := o.admit(r, refused)
	if reply.Fault == Reset {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		writeJSON(w, reply.Status, []byte(reply.Body))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set(modelHeader, cmp.Or(reply.Model, r.Model))
	_, finished := o.stream(hr.Context(), r, reply, func(e event) error {
		if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", e.name, e.data); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	})
	if !finished {
		panic(http.ErrAbortHandler)
	}
}

// ReadBody returns the body of a request, decompressed.
func ReadBody(r *http.Request) ([]byte, error) {
	var body io.Reader = r.Body
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "":
	case "zstd":
		decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		body = decoder
	case "gzip":
		decoder, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		body = decoder
	default:
		return nil, fmt.Errorf("unknown content encoding %q", encoding)
	}
	return io.ReadAll(io.LimitReader(body, maxBody))
}
