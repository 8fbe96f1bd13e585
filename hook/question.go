package hook

import (
	"slices"
	"strings"

	"jevctl/agent/util/match"
)

const (
	codeBlock, codeSpan = "(?s)```.*?(```|$)", "(?s)`.*?(`|$)"
	// question needs its mark at the end of a word, since one inside belongs to a URL or the like.
	question = `(?i)\?[*_)"'”»]*([\s\pZ]|$)|[？؟]|please (confirm|choose|provide|tell me)|let me know which`
	listItem = `^([-*•]|(\d*|[!-~])[.)]+)( |$)`
)

// asksUser reports whether a message ends by asking for something: its last
// paragraph of prose, or a list of options after that, holds a question or a
// request for an answer. Code is not looked at.
func asksUser(message string) bool {
	prose := match.Regexp(codeBlock).ReplaceAllString(strings.ReplaceAll(message, "\r", ""), "")
	prose = match.Regexp(codeSpan).ReplaceAllString(prose, "")
	for _, paragraph := range slices.Backward(strings.Split(prose, "\n\n")) {
		if match.Regexp(question).MatchString(paragraph) {
			return true
		}
		if paragraph = strings.TrimSpace(paragraph); paragraph != "" && !match.Regexp(listItem).MatchString(paragraph) {
			break
		}
	}
	return false
}
