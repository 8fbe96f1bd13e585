package rollout

import (
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
)

// ErrNoReview means that Codex kept no such review: its thread was ephemeral or
// has been deleted.
var ErrNoReview = errors.New("the review is not in Codex's history")

// FindReview returns what Guardian was asked in one turn of a reviewer thread: the parts
// of the message that holds the planned action, and the earlier messages that it may continue.
func FindReview(files []File, threadID, turnID string) (parts []review.Part, earlier [][]review.Part, err error) {
	file, ok := find(files, threadID)
	if !ok {
		return nil, nil, ErrNoReview
	}
	var turn string
	err = file.eachEntry(func(e entry) bool {
		switch {
		case e.kind == "turn_context":
			turn = e.get("turn_id").Str
		case e.isMessage("user") && turn == turnID:
			parts = partsOf(e.parse())
		case e.isMessage("user") && parts == nil:
			earlier = append(earlier, partsOf(e.parse()))
		}
		return parts == nil || e.kind != "token_usage_record"
	})
	if parts == nil && err == nil {
		err = ErrNoReview
	}
	return parts, earlier, err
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
