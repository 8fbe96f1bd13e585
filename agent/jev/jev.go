// Package jev is the client for TypeSafe's System One API. An answer that it
// returns without an error is complete, in range and from the expected model.
// Its errors hold a reason and nothing that the service said.
package jev

import (
	"context"
	"errors"

	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// Asker answers questions before ctx ends.
type Asker interface {
	// Ask fails with a Failure. Even then the response says what is known of the request's cost.
	Ask(ctx context.Context, r Request) (Response, error)
}

// Request is a state and the questions about it.
type Request struct {
	Service config.Jev
	// State is sent as JSON. A jsontext.Value is sent as it is.
	State     any
	Questions []Question
}

// Question is a Choice if it has options, and otherwise a Noul, which asks for the probability of yes.
type Question struct {
	ID           string
	Instructions string
	// Options keep their order on the wire, because Jev leans to the first.
	Options []Option
	// Yes and No are a Noul's criteria.
	Yes, No string
}

// Option is one label of a Choice.
type Option struct {
	Label       string
	Description string
}

// Response holds the answers by question id.
type Response struct {
	// Model is the version that answered.
	Model   string
	Choices map[string]Choice
	Nouls   map[string]float64
	// Use is empty when no request was sent.
	Use record.JevUse
}

// Choice is the answer to a Choice question.
type Choice = record.Choice

// Epsilon absorbs the noise in figures such as 0.9400000000000001.
const Epsilon = 1e-9

// Tied reports whether another label is as likely as the chosen one, or more. The
// service rounds to two decimals, so this is uncertainty and no fault.
func Tied(c Choice) bool {
	for label, p := range c.Probabilities {
		if label != c.Label && p > c.Probability()-Epsilon {
			return true
		}
	}
	return false
}

// Failure is why there is no answer. Records hold it as it is.
type Failure string

// The failures.
const (
	NoKey        Failure = "no_key"
	CircuitOpen  Failure = "circuit_open"
	Cancelled    Failure = "cancelled"
	Timeout      Failure = "timeout"
	Transport    Failure = "transport"
	Redirected   Failure = "redirected"
	Unauthorized Failure = "unauthorized"
	NoCredit     Failure = "no_credit"
	Firewall     Failure = "firewall"
	Rejected     Failure = "request_rejected"
	TooLarge     Failure = "request_too_large"
	RateLimited  Failure = "rate_limited"
	Overloaded   Failure = "overloaded"
	ServerError  Failure = "server_error"
	Oversized    Failure = "reply_too_large"
	Malformed    Failure = "malformed"
	Refused      Failure = "refused"
	WrongModel   Failure = "wrong_model"
)

func (f Failure) Error() string { return "jev: " + string(f) }

// Reason is the Failure in err, or "" for no error.
func Reason(err error) Failure {
	if f, ok := errors.AsType[Failure](err); ok || err == nil {
		return f
	}
	return Transport
}

// Outage reports whether the next request would probably fail too, whatever it holds.
func (f Failure) Outage() bool {
	switch f {
	case Timeout, Transport, Redirected, Unauthorized, NoCredit, RateLimited, Overloaded, ServerError, CircuitOpen:
		return true
	}
	return false
}
