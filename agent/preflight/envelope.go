package preflight

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex/review"
)

// SchemaVersion is the version of the envelope and of the decision.
const SchemaVersion = 1

// MaxEnvelopeBytes bounds an encoded envelope, far above any state that Jev could read.
const MaxEnvelopeBytes = 4 << 20

// The hosts that build envelopes.
const (
	SourceNative = "codex-native"
	SourceProxy  = "codex-proxy"
)

// An Envelope is one review as its host saw it. It is a protocol between
// trusted parts: nothing in it is an attestation.
type Envelope struct {
	SchemaVersion int    `json:"schema_version"`
	RequestID     string `json:"request_id"`
	Source        string `json:"source"`
	// ThreadID and TaskID name the reviewed thread and its root turn. They only group records.
	ThreadID string `json:"thread_id,omitempty"`
	TaskID   string `json:"task_id,omitempty"`
	// Action is Codex's own JSON for the planned action.
	Action  jsontext.Value `json:"action"`
	Context review.Context `json:"context"`
	Guards  Guards         `json:"guards"`

	// Snapshot is the hash of the bytes that the envelope was read from.
	Snapshot string `json:"-"`
}

// Guards are the host's facts about a review. They are pointers because a missing one defers.
type Guards struct {
	ContextComplete      *bool `json:"context_complete"`
	MandatoryReview      *bool `json:"mandatory_review"`
	FreshReview          *bool `json:"fresh_review"`
	Retry                *bool `json:"retry"`
	Escalated            *bool `json:"escalated"`
	Cancelled            *bool `json:"cancelled"`
	AuthorizationCurrent *bool `json:"authorization_current"`
}

// Parse reads one envelope. Duplicate keys and invalid UTF-8 are errors.
func Parse(data []byte) (*Envelope, error) {
	if len(data) > MaxEnvelopeBytes {
		return nil, fmt.Errorf("the envelope is larger than %d MiB", MaxEnvelopeBytes>>20)
	}
	env := &Envelope{Snapshot: Hash(data)}
	if err := json.Unmarshal(data, env); err != nil {
		return nil, fmt.Errorf("the envelope is not valid: %w", err)
	}
	switch {
	case env.SchemaVersion != SchemaVersion:
		return nil, fmt.Errorf("the envelope has schema_version %d, and this jevctl reads %d", env.SchemaVersion, SchemaVersion)
	case !review.IsID(env.RequestID):
		return nil, errors.New("the envelope needs a request_id of up to 128 letters, digits, dots, colons, dashes and underscores")
	case env.Source != SourceNative && env.Source != SourceProxy:
		return nil, fmt.Errorf("the envelope's source must be %q or %q", SourceNative, SourceProxy)
	}
	return env, nil
}

// Hash returns the SHA-256 of data in lower-case hex, the form of every hash in a decision.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

//go:embed example.json
var example string

// Example returns a complete, made-up envelope that asks to remove the folder "build" in workspace.
func Example(workspace string) []byte {
	once := escape(workspace)
	// The action also stands inside a message, as JSON within JSON.
	return []byte(strings.NewReplacer(`/path/to/project\"`, escape(once)+`\"`, "/path/to/project", once).Replace(example))
}

func escape(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return string(quoted[1 : len(quoted)-1])
}

// A Review is the engine's input: an envelope of either source, parsed once.
type Review struct {
	Envelope
	// Proxy is set for a review on stock Codex.
	Proxy *Proxy
	// ReadParent reads the reviewed thread's history, and returns nil if Codex keeps none.
	// It is nil itself for a review that is no running thread's.
	ReadParent func(review.Action) *review.Parent

	action   review.Action
	evidence review.Evidence
	// unreadable is why the action or the evidence is missing.
	unreadable error
	// fromWire means that no host stated any Guards.
	fromWire bool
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
	r := &Review{Envelope: *env}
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
	given, err := review.ReadBody(data)
	if err != nil {
		return nil, err
	}
	env := Envelope{RequestID: reviewID, Source: SourceProxy, ThreadID: threadID, Context: given, Snapshot: Hash(data)}
	r := &Review{Envelope: env, Proxy: &proxy, fromWire: true}
	r.evidence, r.unreadable = review.Read(given.Messages)
	if r.action = r.evidence.Action; r.unreadable != nil {
		// The record still names the action, if there is one.
		r.action, _ = review.ParseAction([]byte(review.LastAction(given.Messages)))
	}
	revision := fmt.Appendf(nil, "%q", given.AgentsMD)
	for _, entry := range r.evidence.Entries {
		if entry.Role == review.RoleUser {
			revision = fmt.Appendf(revision, "%q", entry.Text)
		}
	}
	// Shadow holds a review for seconds, and needs no second copy of its text.
	r.Context.AuthorizationRevision, r.Context.Messages = Hash(revision), nil
	return r, nil
}
