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

func readMetadata(text []byte) Metadata {
	var m Metadata
	fields := map[string]*string{
		"request_kind": &m.RequestKind, "thread_source": &m.ThreadSource, "subagent_kind": &m.SubagentKind,
		"session_id": &m.SessionID, "thread_id": &m.ThreadID,
		"turn_id": &m.TurnID, "root_turn_id": &m.RootTurnID, "parent_turn_id": &m.ParentTurnID,
		"model": &m.Selected.Model, "reasoning_effort": &m.Selected.Effort,
	}
	s := scanner{text: text}
	for name := range s.members {
		if field := fields[string(name)]; field != nil {
			*field = identifier(s.string())
		}
	}
	if s.bad {
		return Metadata{}
	}
	return m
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
