package preflight

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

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
	Context Context        `json:"context"`
	Guards  Guards         `json:"guards"`

	// Snapshot is the hash of the bytes that the envelope was read from.
	Snapshot string `json:"-"`
}

// Context is what Guardian would have been given.
type Context struct {
	Policy Policy `json:"policy"`
	// AgentsMD holds the project's instructions, which Codex composes apart from the messages.
	AgentsMD string `json:"agents_md,omitempty"`
	// Workspace is the thread's folder. The action's own cwd is chosen by the
	// coding agent, so it says nothing about where the workspace ends.
	Workspace string `json:"workspace"`
	// Folders are others that the thread has worked in or added. They count only for privacy.exclude.
	Folders []string `json:"folders,omitempty"`
	// Messages are Codex's composed review messages, unchanged.
	Messages              []review.Item `json:"messages"`
	AuthorizationRevision string        `json:"authorization_revision"`
}

// Policy is the effective policy of the review.
type Policy struct {
	GuardianInstructions string `json:"guardian_instructions"`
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
