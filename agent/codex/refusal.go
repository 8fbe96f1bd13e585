package codex

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"jevctl/agent/util/match"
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
	// ChatGPT's backend turns a model down with nothing but a sentence under "detail".
	for _, name := range []string{"error", "detail"} {
		if inner := member(text, name); inner != nil && string(inner) != "null" {
			text = inner
		}
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return failure{message: strings.Trim(string(text), `"`)}
	}
	return failure{stringAt(text, "code"), stringAt(text, "type"), stringAt(text, "param"), stringAt(text, "message")}
}

// cause is the error's code, or else its type if that says more than "error". A policy's name comes first in either place.
func (f failure) cause() string {
	if f.kind == "error" || f.kind == "invalid_request_error" {
		return f.code
	}
	if namesPolicy(f.kind) {
		return f.kind
	}
	return cmp.Or(f.code, f.kind)
}

func namesPolicy(cause string) bool {
	return strings.Contains(cause, "policy") || strings.Contains(cause, "safety")
}

// says reports whether the message holds one of the phrases, which are in lower case.
func (f failure) says(phrases ...string) bool {
	return match.Contains(strings.ToLower(f.message), phrases...)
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
	case "rate_limit_exceeded", "server_is_overloaded", "slow_down":
		return Busy
	case "usage_limit_reached":
		if max(r.Limits.Primary.UsedPercent, r.Limits.Secondary.UsedPercent) < 100 { // otherwise it is the plan's, and no model's
			return Busy
		}
	case "invalid_value":
		if f.param == "model" || f.param == "reasoning.effort" {
			return Unsupported
		}
	case "":
		if r.Status == http.StatusTooManyRequests && (f == failure{} || f.says("rate limit", "too many requests")) {
			return Busy
		}
		if r.Status == http.StatusBadRequest && f.says("unsupported parameter", "unsupported value", "' model is not supported") {
			return Unsupported
		}
	}
	return NotRefused
}

// Rejected reports whether the reply is a Refusal.
func (r *Reply) Rejected() bool { return r.Refusal() != NotRefused }

// Stopped reports whether upstream turned the call down for a reason of its own, and not for an
// outage or a lapsed login. However often Codex retries such a call, it must stay on the same model.
func (r *Reply) Stopped() bool {
	cause := r.failure.cause()
	switch {
	case r.End == EndIncomplete:
		return cause == "content_filter"
	case r.End != EndFailed, r.Rejected():
		return false
	case r.Status == http.StatusUnauthorized:
		return namesPolicy(cause)
	case cause == "":
		return r.Status < 500 && r.Status != http.StatusRequestTimeout
	}
	return !slices.Contains([]string{
		"server_error", "internal_error", "internal_server_error", "service_unavailable", "service_unavailable_error", "server_is_overloaded",
		"slow_down", "token_expired", "websocket_connection_limit_reached", codePreviousNotFound, ownErrorType,
	}, cause)
}
