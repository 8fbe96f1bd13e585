package codex

import (
	"cmp"
	"net/http"
	"strings"
)

// Kind is what a call is for. Records hold it, so no value is ever renamed.
type Kind string

// The kinds of call.
const (
	KindMain         Kind = "main"
	KindAgent        Kind = "agent" // a spawned agent's loop
	KindGuardian     Kind = "guardian"
	KindClassifier   Kind = "classifier" // Guardian V2
	KindCompaction   Kind = "compaction"
	KindTitle        Kind = "title"
	KindMemory       Kind = "memory"
	KindCodeReview   Kind = "code_review"
	KindVerification Kind = "verification"
	KindPrewarm      Kind = "prewarm"
	KindOther        Kind = "other"
)

// Loop reports whether the call is a step of the user's work, the only kind that is ever routed.
func (k Kind) Loop() bool { return k == KindMain || k == KindAgent }

// VerificationSource starts the thread source of a judge's run, and the id of the task that it judges follows.
const VerificationSource = "jevctl_verify_"

const metadataKey = "x-codex-turn-metadata"

// Metadata is what Codex says about a call, in a header and again in the body.
type Metadata struct {
	RequestKind  string
	SessionID    string
	ThreadID     string
	TurnID       string
	RootTurnID   string
	ParentTurnID string
	ThreadSource string
	SubagentKind string
	// Selected is the pair as the user picked it. Its effort may be a mode, such as "ultra".
	Selected Pair
}

func readMetadata(text string) Metadata {
	values := fields([]byte(text))
	get := func(name string) string { return identifierAt(values[name]) }
	return Metadata{
		RequestKind: get("request_kind"), ThreadSource: get("thread_source"), SubagentKind: get("subagent_kind"),
		SessionID: get("session_id"), ThreadID: get("thread_id"),
		TurnID: get("turn_id"), RootTurnID: get("root_turn_id"), ParentTurnID: get("parent_turn_id"),
		Selected: Pair{get("model"), get("reasoning_effort")},
	}
}

// identifier keeps free text out of the fields that reach records.
func identifier(s string) string {
	const limit = 128
	plain := func(r rune) bool {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-_.:/@", r)
	}
	if len(s) > limit || strings.ContainsFunc(s, func(r rune) bool { return !plain(r) }) {
		return "?"
	}
	return s
}

// TaskID names the user turn that the call works for.
func (m Metadata) TaskID() string {
	if judged, ok := strings.CutPrefix(m.ThreadSource, VerificationSource); ok {
		return judged
	}
	return cmp.Or(m.RootTurnID, m.ParentTurnID, m.TurnID)
}

// kindOf names the loops by allow-list, so that a kind of call that Codex adds later is left alone.
func kindOf(header http.Header, m Metadata) Kind {
	subagent := header.Get("X-Openai-Subagent")
	switch {
	case m.RequestKind == "prewarm":
		return KindPrewarm
	case strings.HasPrefix(m.ThreadSource, VerificationSource):
		return KindVerification
	case m.ThreadSource == "guardian_classifier", header.Get("X-Codex-Guardian") == "classifier":
		return KindClassifier
	case subagent == "guardian":
		return KindGuardian
	case m.RequestKind == "compaction":
		return KindCompaction
	case m.RequestKind == "memory", m.ThreadSource == "memory_consolidation":
		return KindMemory
	case m.ThreadSource == "thread_title":
		return KindTitle
	case subagent == "review":
		return KindCodeReview
	case m.RequestKind != "turn", m.ThreadID == "", m.TurnID == "":
		return KindOther
	case subagent == "collab_spawn":
		return KindAgent
	case subagent == "" && m.SubagentKind == "" && (m.ThreadSource == "user" || m.ThreadSource == ""):
		return KindMain
	}
	return KindOther
}

// AnnouncedOnSocket is what a WebSocket's handshake says of any call on it: the thread, but not the turn.
func AnnouncedOnSocket(header http.Header) *Call {
	c := Announced(header)
	c.Meta.RequestKind, c.Meta.TurnID = "turn", "?" // a handshake announces the prewarm
	c.Kind = kindOf(header, c.Meta)
	c.Meta.TurnID, c.Meta.RootTurnID, c.Meta.ParentTurnID = "", "", ""
	return c
}
