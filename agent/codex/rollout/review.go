package rollout

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
)

// A ReviewKind is what Guardian was asked about.
type ReviewKind string

// The kinds. Codex marks a retry and a command that matched a prompt rule alike.
const (
	SandboxedCommand ReviewKind = "sandboxed command"
	Patch            ReviewKind = "patch"
	Escalation       ReviewKind = "escalated command"
	RetryOrRule      ReviewKind = "retry or prompt rule"
	OtherTool        ReviewKind = "other tool"
	UnknownLayout    ReviewKind = "unknown layout"
)

// ReviewKind returns what a call of Guardian's was asked about.
func (c *Call) ReviewKind() ReviewKind {
	for _, item := range slices.Backward(c.History) {
		if message := gjson.ParseBytes(item.Raw); message.Get("role").Str == "user" {
			return readReview(partsOf(message)).Review
		}
	}
	return UnknownLayout
}

// readReview reads a message that asks Guardian for a verdict.
func readReview(parts []review.Part) *Approval {
	action := gjson.Parse(strings.Clone(review.LastAction([]review.Item{{Role: "user", Content: parts}})))
	permissions, retry := action.Get("sandbox_permissions").Str, false
	a := &Approval{Command: Command{commandText(stringsOf(action.Get("command"))), permissions != "" && permissions != "use_default"}}
	for _, part := range parts {
		text := strings.TrimSpace(part.Text)
		if id, ok := strings.CutPrefix(text, "Reviewed Codex session id: "); ok {
			a.ThreadID = strings.Clone(id)
		}
		retry = retry || text == "Retry reason:"
	}
	switch {
	case !action.IsObject():
		a.Review = UnknownLayout
	case retry:
		a.Review = RetryOrRule
	case action.Get("tool").Str == review.ToolPatch:
		a.Review = Patch
	case a.Text == "":
		a.Review = OtherTool
	case a.Escalated:
		a.Review = Escalation
	default:
		a.Review = SandboxedCommand
	}
	return a
}

// FindReview returns what a reviewer thread was asked up to one of its turns, whose message comes last. It returns
// nil if Codex kept no such review: its thread was ephemeral, has been deleted, or cannot be read.
func FindReview(files []File, threadID, turnID string) (messages [][]review.Part) {
	turn, found := "", false
	_ = find(files, threadID).eachEntry(func(e entry) bool {
		if e.kind == "turn_context" {
			turn = e.get("turn_id").Str
		} else if e.isMessage("user") && (turn == turnID || !found) {
			messages, found = append(messages, partsOf(e.parse())), turn == turnID
		}
		return !found || e.kind != "token_usage_record"
	})
	if !found {
		return nil
	}
	return messages
}

// GuardianPolicy returns the instructions of the newest reviewer thread, or "" if there is none.
func GuardianPolicy(files []File) string {
	for _, file := range slices.Backward(files) {
		meta := file.meta()
		if policy := meta.Get("base_instructions.text").Str; policy != "" && threadKind(meta) == codex.KindGuardian {
			return policy
		}
	}
	return ""
}

func partsOf(message gjson.Result) []review.Part {
	var parts []review.Part
	for _, part := range message.Get("content").Array() {
		parts = append(parts, review.Part{Type: part.Get("type").Str, Text: part.Get("text").Str})
	}
	return parts
}
