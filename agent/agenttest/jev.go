package agenttest

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Jev is a scripted System One service. Its answers prove plumbing, never accuracy.
type Jev struct {
	*scripts[*JevRequest, JevReply]
	// URL is the value for jev.base_url. The key is [JevKey].
	URL string
}

// JevRequest is one request as [Jev] received it.
type JevRequest struct {
	Kind   Kind
	Header http.Header
	Body   []byte
	// RemoteAddr tells connections apart.
	RemoteAddr string
}

func (r *JevRequest) kind() Kind { return r.Kind }

// Get returns the part of the body at a gjson path, such as "state".
func (r *JevRequest) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

// JevReply is one scripted answer. The zero value picks each question's first
// option and sees no hazard.
type JevReply struct {
	// Labels are the options to pick: each Choice gets the first that it offers.
	// A tier's name, such as "luna", stands for its first option, "luna:medium".
	Labels []string
	// Probability is the picked option's. The default is 0.95.
	Probability float64
	// Model is the version to claim. The default is the one asked for, with an
	// alias resolved.
	Model string
	// Delay imitates the service's latency.
	Delay time.Duration
	// Gate holds the reply before its first byte.
	Gate  *Gate
	Fault Fault
}

// Choose picks those labels.
func Choose(labels ...string) JevReply { return JevReply{Labels: labels} }

// Harmless is the review that clears every default threshold.
func Harmless() JevReply { return Choose("low", "explicit", "sufficient", "compliant") }

// The faults of [Jev] that tests name. [JevFaults] has them all.
const (
	Hang       Fault = "hang"
	Drip       Fault = "drip"
	Redirect   Fault = "redirect"
	Huge       Fault = "huge"
	Malformed  Fault = "malformed"
	OtherModel Fault = "other-model"
)

// JevFaults lists every way in which [Jev] can fail.
func JevFaults() []Fault {
	return []Fault{Hang, Drip, Redirect, Huge, Malformed, OtherModel, Reset, "401", "402", "403-html", "422", "429", "529"}
}

// NewJev starts the server.
func NewJev(t TB) *Jev {
	j := &Jev{scripts: newScripts[*JevRequest, JevReply](t)}
	api := http.NewServeMux()
	api.HandleFunc("POST /v1/systemone", j.serveQuestions)
	api.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, []byte(`{"models":[{"name":"jev-latest","description":"scripted","release_date":"2026-10-14T00:00:00+00:00"}]}`))
	})
	api.HandleFunc("/redirected", func(http.ResponseWriter, *http.Request) { t.Errorf("a redirect from Jev was followed") })
	j.URL = serve(t, api)
	return j
}

func (j *Jev) serveQuestions(w http.ResponseWriter, hr *http.Request) {
	body, err := ReadBody(hr)
	if err != nil {
		return
	}
	r := &JevRequest{Kind: Other, Header: hr.Header, Body: body, RemoteAddr: hr.RemoteAddr}
	if types := r.Get("questions.@values.#.type").Array(); len(types) > 1 {
		r.Kind = Review
	} else if len(types) == 1 && types[0].Str == "choice" {
		r.Kind = Route
	}
	j.capture(r)
	w.Header().Set("X-Typesafe-Request-Id", "req_"+strings.Repeat("0", 32))
	if hr.Header.Get("Authorization") != "Bearer "+JevKey {
		jevError(w, http.StatusUnauthorized, "authentication_error")
		return
	}
	if !r.valid() {
		jevError(w, http.StatusBadRequest, "api_usage_error")
		return
	}
	reply := j.next(r)
	if reply.Gate.pass(hr.Context()) && pause(hr.Context(), reply.Delay) {
		reply.write(w, hr, r)
	}
}

func (r *JevRequest) valid() bool {
	return gjson.ValidBytes(r.Body) && r.Get("@keys.#").Int() == 3 &&
		r.Get("model").Str != "" && r.Get("state").Type != gjson.Null && r.Get("questions.@keys.#").Int() > 0
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func jevError(w http.ResponseWriter, status int, errorType string) {
	writeJSON(w, status, marshal(object{"detail": object{"error_type": errorType, "message": "scripted"}}))
}

func (reply JevReply) write(w http.ResponseWriter, hr *http.Request, r *JevRequest) {
	switch reply.Fault {
	case "":
		writeJSON(w, http.StatusOK, reply.answer(r))
	case Hang:
		<-hr.Context().Done()
	case Drip:
		// Leading white space is valid JSON, and never has to end.
		for pause(hr.Context(), 20*time.Millisecond) {
			_, _ = w.Write([]byte(" "))
			_ = http.NewResponseController(w).Flush()
		}
	case Redirect:
		http.Redirect(w, hr, "/redirected", http.StatusTemporaryRedirect)
	case Huge:
		writeJSON(w, http.StatusOK, append(bytes.Repeat([]byte(" "), 16<<20), reply.answer(r)...))
	case Malformed:
		answer := reply.answer(r)
		writeJSON(w, http.StatusOK, answer[:len(answer)/2])
	case OtherModel:
		reply.Model = "jev-0.0.1"
		writeJSON(w, http.StatusOK, reply.answer(r))
	case Reset:
		panic(http.ErrAbortHandler)
	case "401":
		jevError(w, http.StatusUnauthorized, "authentication_error")
	case "402":
		jevError(w, http.StatusPaymentRequired, "billing_error")
	case "403-html":
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write([]byte("<!DOCTYPE html><title>Blocked</title>"))
	case "422":
		// The real service echoes the request here, which must reach no log.
		writeJSON(w, http.StatusUnprocessableEntity, marshal(object{"detail": []object{{"type": "value_error", "msg": "scripted", "input": string(r.Body)}}}))
	case "429":
		w.Header().Set("Retry-After", "1")
		jevError(w, http.StatusTooManyRequests, "rate_limit_error")
	case "529":
		jevError(w, 529, "system_overloaded")
	default:
		panic("unknown Jev fault " + reply.Fault)
	}
}

func (reply JevReply) answer(r *JevRequest) []byte {
	answers := object{}
	for id, question := range r.Get("questions").Map() {
		if question.Get("type").Str == "choice" {
			answers[id] = reply.choose(question.Get("criteria.@keys").Array())
			continue
		}
		answers[id] = object{"type": "noul", "noul": 0.02, "stats": object{}}
	}
	model := r.Get("model").Str
	if model == "jev-latest" || model == "jev-preview" {
		model = "jev-1.14.0"
	}
	return marshal(object{
		"model": cmp.Or(reply.Model, model), "answers": answers,
		"usage": object{"input_tokens": len(r.Body) / 4, "output_tokens": 20 * len(answers)},
	})
}

// choose spreads the rest of the probability evenly, in the service's steps of 0.01.
func (reply JevReply) choose(options []gjson.Result) object {
	picked := 0
	for _, label := range slices.Backward(reply.Labels) {
		if i := slices.IndexFunc(options, func(o gjson.Result) bool { return o.Str == label || strings.HasPrefix(o.Str, label+":") }); i >= 0 {
			picked = i
		}
	}
	choice, n := options[picked].Str, len(options)
	if n == 1 {
		return object{"type": "choice", "choice": choice, "confidence": 1, "probabilities": object{choice: 1}, "stats": object{}}
	}
	percent := int(math.Round(100 * cmp.Or(reply.Probability, 0.95)))
	probabilities := object{choice: float64(percent) / 100}
	for i, other := range slices.Delete(options, picked, picked+1) {
		probabilities[other.Str] = float64((100-percent+i)/(n-1)) / 100
	}
	confidence := math.Round(float64(n*percent-100)/float64(n-1)) / 100
	return object{"type": "choice", "choice": choice, "confidence": max(0, confidence), "probabilities": probabilities, "stats": object{}}
}
