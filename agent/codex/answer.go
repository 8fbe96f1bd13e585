package codex

import (
	"crypto/rand"
	"fmt"
)

const (
	codePreviousNotFound = "previous_response_not_found"
	ownErrorType         = "jevctl_error"
)

// ResendEvent makes Codex send a WebSocket call again with its whole history. Codex does so silently.
const ResendEvent = `{"type":"error","status":400,"error":{"type":"invalid_request_error","code":"` + codePreviousNotFound +
	`","message":"jevctl needs the whole history again."}}`

// MessageStream is a whole reply that consists of one assistant message and used no tokens.
func MessageStream(text string) []byte {
	return fmt.Appendf(nil, `event: response.output_item.done
data: {"type":"response.output_item.done","item":{"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]}}

event: response.completed
data: {"type":"response.completed","response":{"id":"resp_jevctl_%s"}}

`, quote(text), rand.Text())
}

// ErrorBody is an HTTP error in the shape whose message Codex shows to the user.
func ErrorBody(message string) []byte {
	return fmt.Appendf(nil, `{"error":{"type":%q,"message":%s}}`, ownErrorType, quote("jevctl: "+message))
}
