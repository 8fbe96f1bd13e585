package rollout

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex"
)

// unmarkedPrompts brings an old file's prompts into today's form. Codex now marks which
// of a thread's items the user typed. Before, only a user_message event said so, and the
// oldest files have no turn ids either.
type unmarkedPrompts struct {
	turnsHaveIDs bool
	// latestIsMarked describes the latest item that was neither the model's nor a tool's.
	latestIsMarked bool
	waiting        []string
	count          int
}

func (p *unmarkedPrompts) see(item codex.Item) {
	p.latestIsMarked = bytes.Contains(item.Raw, []byte(`"content_item_kinds"`))
}

// add takes in a user_message event's text, and reports whether its item had no mark.
func (p *unmarkedPrompts) add(text string) bool {
	if !p.latestIsMarked {
		p.waiting = append(p.waiting, text)
		p.count++
	}
	return !p.latestIsMarked
}

// turnID is the id of the turn that the latest prompt belongs to, given the current one.
func (p *unmarkedPrompts) turnID(current string) string {
	if p.turnsHaveIDs {
		return current
	}
	return "prompt-" + strconv.Itoa(p.count)
}

// marked returns the prompts since the last call as items of that turn.
func (p *unmarkedPrompts) marked(turnID string) codex.History {
	var items codex.History
	for _, text := range p.waiting {
		// Invalid UTF-8 is replaced, and is the only error.
		quotedText, _ := jsontext.AppendQuote(nil, text)
		quotedID, _ := jsontext.AppendQuote(nil, turnID)
		items = append(items, codex.ReadItem(fmt.Appendf(nil, `{"type":"message","role":"user","content":[{"type":"input_text","text":%s}],`+
			`"internal_chat_message_metadata_passthrough":{"turn_id":%s,"content_item_kinds":["user.text"]}}`, quotedText, quotedID)))
	}
	p.waiting = nil
	return items
}
