package preflight

import (
	"bytes"
	"errors"
	"fmt"

	"jevctl/agent/codex/review"
)

// A Review is the engine's input: one review of either source, parsed once.
type Review struct {
	RequestID, Source, ThreadID string
	// Proxy is set for a review on stock Codex.
	Proxy *Proxy
	// ReadParent reads the reviewed thread's history, and returns nil if Codex keeps none.
	// It is nil itself for a review that is no running thread's.
	ReadParent func(review.Action) *review.Parent

	// snapshot is the hash of the bytes that the review was read from.
	snapshot string
	context  Context
	action   review.Action
	evidence review.Evidence
	// unreadable is why the action or the evidence is missing.
	unreadable error
	// guards are nil for a request from the wire, which has none.
	guards *Guards
}

// Proxy is what the proxy can learn in place of the guards that are not on the wire.
type Proxy struct {
	SessionID, CodexVersion string
	// Unmanaged reports that Codex is known to be under no administrator's requirements.
	// It may be slow, so it is called only for a review that could be enforced.
	Unmanaged func() bool
}

var errInvalidEnvelope = errors.New("the messages ask about another action")

// Review parses the envelope's action and messages.
func (env *Envelope) Review() *Review {
	r := &Review{
		RequestID: env.RequestID, Source: env.Source, ThreadID: env.ThreadID,
		snapshot: env.Snapshot, context: env.Context, guards: &env.Guards,
	}
	if r.action, r.unreadable = review.ParseAction(env.Action); r.unreadable != nil {
		return r
	}
	r.evidence, r.unreadable = review.Read(env.Context.Messages)
	if r.unreadable == nil && !bytes.Equal(r.evidence.Action.Identity(), r.action.Identity()) {
		r.unreadable = errInvalidEnvelope
	}
	return r
}

// ReadRequest parses the body of Guardian's model request, as the proxy sees it.
func ReadRequest(data []byte, reviewID, threadID string, proxy Proxy) (*Review, error) {
	body, err := review.ReadBody(data)
	if err != nil {
		return nil, err
	}
	r := &Review{RequestID: reviewID, Source: SourceProxy, ThreadID: threadID, Proxy: &proxy, snapshot: Hash(data)}
	r.evidence, r.unreadable = review.Read(body.Messages)
	if r.action = r.evidence.Action; r.unreadable != nil {
		// The record still names the action, if there is one.
		r.action, _ = review.ParseAction([]byte(review.LastAction(body.Messages)))
	}
	revision := fmt.Appendf(nil, "%q", body.AgentsMD)
	for _, entry := range r.evidence.Entries {
		if entry.Role == review.RoleUser {
			revision = fmt.Appendf(revision, "%q", entry.Text)
		}
	}
	r.context = Context{
		Policy: Policy{GuardianInstructions: body.Policy}, AgentsMD: body.AgentsMD,
		Workspace: body.Workspace, Folders: body.Folders, AuthorizationRevision: Hash(revision),
	}
	return r, nil
}
