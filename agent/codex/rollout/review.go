package rollout

import (
	"errors"
	"slices"

	"github.com/tidwall/gjson"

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
	err = file.eachLine(func(line []byte) bool {
		switch gjson.GetBytes(line, "type").Str {
		case "turn_context":
			turn = gjson.GetBytes(line, "payload.turn_id").Str
		case "response_item":
			switch item := gjson.GetBytes(line, "payload"); {
			case item.Get("role").Str != "user":
			case turn == turnID:
				parts = partsOf(item)
			case parts == nil:
				earlier = append(earlier, partsOf(item))
			}
		case "token_usage_record":
			return parts == nil
		}
		return true
	})
	if parts == nil && err == nil {
		err = ErrNoReview
	}
	return parts, earlier, err
}

// GuardianPolicy returns the instructions of the newest reviewer thread, or "" if there is none.
func GuardianPolicy(files []File) (policy string) {
	for _, file := range slices.Backward(files) {
		// An unreadable thread is passed over: an older one serves as well.
		_ = file.eachLine(func(line []byte) bool {
			if meta := gjson.GetBytes(line, "payload"); meta.Get("source.subagent.other").Str == "guardian" {
				policy = meta.Get("base_instructions.text").Str
			}
			return false
		})
		if policy != "" {
			break
		}
	}
	return policy
}

// Review returns what a call of Guardian's was asked, as FindReview does.
func (c *Call) Review() []review.Part {
	for _, item := range slices.Backward(c.History) {
		if message := gjson.ParseBytes(item.Raw); message.Get("role").Str == "user" {
			return partsOf(message)
		}
	}
	return nil
}

func partsOf(message gjson.Result) []review.Part {
	var parts []review.Part
	for _, part := range message.Get("content").Array() {
		parts = append(parts, review.Part{Type: part.Get("type").Str, Text: part.Get("text").Str})
	}
	return parts
}
