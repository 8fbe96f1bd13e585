package codex

import (
	"cmp"
	"net/http"
	"strings"
)

// Refusal is upstream's turning a call down before any output, for one of the few causes
// that the call's model or effort explains. Only these may be sent again on another model.
type Refusal int

// The refusals, from the least lasting to the most.
const (
	// NotRefused also stands for every other error: a safety stop, an account without credit, an unknown code.
	NotRefused Refusal = iota
	// Busy may pass, as a rate limit or a model at capacity does.
	Busy
	// Unsupported means that the model cannot take this thread's calls, or this account's.
	Unsupported
	// ForeignHistory means that the model cannot read the reasoning that another has encrypted.
	ForeignHistory
)

// failure is an error as upstream states it.
type failure struct{ code, kind, param, message string }

// readFailure reads an error object, or an HTTP body or event that holds one.
func readFailure(text []byte) failure {
	if inner := member(text, "error"); len(inner) > 0 && inner[0] == '{' {
		text = inner
	}
	field := func(name string) string { return string(unquote(member(text, name))) }
	// ChatGPT's backend turns a model down with nothing but a sentence under "detail".
	return failure{field("code"), field("type"), field("param"), cmp.Or(field("message"), field("detail"))}
}

// cause is the error's code, or else its type if that says more than "error".
func (f failure) cause() string {
	if f.code != "" || f.kind == "error" || f.kind == "invalid_request_error" {
		return f.code
	}
	return f.kind
}

// ObserveError takes in the body of an HTTP error.
func (r *Reply) ObserveError(body []byte) { r.failure = readFailure(body) }

// Refusal classifies the reply's end.
func (r *Reply) Refusal() Refusal {
	if r.End != EndFailed || r.Began || r.Status == http.StatusUnauthorized {
		return NotRefused
	}
	switch f := r.failure; f.cause() {
	case "invalid_encrypted_content":
		return ForeignHistory
	case "model_not_found", "model_not_supported", "unsupported_model", "usage_not_included",
		"unsupported_parameter", "unsupported_value", "context_length_exceeded":
		return Unsupported
	case "rate_limit_exceeded", "usage_limit_reached", "server_is_overloaded", "slow_down":
		return Busy
	case "invalid_value":
		if f.param == "model" || f.param == "reasoning.effort" {
			return Unsupported
		}
	case "":
		if r.Status == http.StatusTooManyRequests {
			return Busy
		}
		if r.Status == http.StatusBadRequest && (strings.HasPrefix(f.message, "Unsupported parameter") ||
			strings.HasPrefix(f.message, "Unsupported value") || strings.Contains(f.message, "' model is not supported")) {
			return Unsupported
		}
	}
	return NotRefused
}

// Rejected reports whether the reply is a Refusal.
func (r *Reply) Rejected() bool { return r.Refusal() != NotRefused }

// Stopped reports whether upstream turned the call down for a reason of its own, and not
// for an outage. However often Codex retries such a call, it must stay on the same model.
func (r *Reply) Stopped() bool {
	if r.End != EndFailed || r.Rejected() {
		return false
	}
	switch r.failure.cause() {
	case "server_error", "server_is_overloaded", "slow_down":
		return false
	}
	outage := r.Status >= 500 || r.Status == http.StatusRequestTimeout
	return !outage || strings.Contains(r.failure.cause(), "policy")
}
