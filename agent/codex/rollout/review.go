package rollout

import (
	"slices"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
)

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
