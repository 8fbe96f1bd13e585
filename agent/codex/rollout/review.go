package rollout

import (
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

// ErrNoReview means that Codex kept no such review: its thread was ephemeral or
// has been deleted.
var ErrNoReview = errors.New("the review is not in Codex's history")

// FindReview returns what Guardian was asked in one turn of a reviewer thread:
// the text parts of the message that holds the evidence and the planned action.
func FindReview(files []File, threadID, turnID string) ([]string, error) {
	for _, file := range files {
		if threadID == "" || !strings.Contains(file.name(), threadID) {
			continue
		}
		var parts []string
		var turn string
		err := file.eachLine(func(line []byte) bool {
			switch gjson.GetBytes(line, "type").Str {
			case "turn_context":
				turn = gjson.GetBytes(line, "payload.turn_id").Str
			case "response_item":
				if item := gjson.GetBytes(line, "payload"); turn == turnID && item.Get("role").Str == "user" {
					parts = textParts(item)
				}
			case "token_usage_record":
				return parts == nil
			}
			return true
		})
		if parts != nil || err != nil {
			return parts, err
		}
	}
	return nil, ErrNoReview
}

func textParts(message gjson.Result) []string {
	var parts []string
	for _, text := range message.Get("content.#.text").Array() {
		parts = append(parts, text.Str)
	}
	return parts
}
