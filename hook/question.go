package hook

import (
	"slices"
	"strings"
	"unicode"
)

// asksUser reports whether a message ends by asking for something: its last
// paragraph of prose, or a list of options after that, holds a question or a
// request for an answer. Code is not looked at.
func asksUser(message string) bool {
	prose := withoutCode(withoutCode(message, "```"), "`")
	paragraphs := strings.Split(strings.TrimSpace(strings.ReplaceAll(prose, "\r", "")), "\n\n")
	for _, paragraph := range slices.Backward(paragraphs) {
		if holdsQuestion(paragraph) {
			return true
		}
		if paragraph = strings.TrimSpace(paragraph); paragraph != "" && !isListItem(paragraph) {
			break
		}
	}
	return false
}

func withoutCode(text, fence string) string {
	var kept strings.Builder
	for i, part := range strings.Split(text, fence) {
		if i%2 == 0 {
			kept.WriteString(part)
		}
	}
	return kept.String()
}

func holdsQuestion(text string) bool {
	// A mark inside a word belongs to a URL or the like.
	for word := range strings.FieldsSeq(text) {
		if strings.HasSuffix(strings.TrimRight(word, `*_)"'”»`), "?") || strings.ContainsAny(word, "？؟") {
			return true
		}
	}
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"please confirm", "please choose", "please provide", "please tell me", "let me know which"},
		func(phrase string) bool { return strings.Contains(text, phrase) })
}

func isListItem(text string) bool {
	bullet, _, _ := strings.Cut(text, " ")
	if label := strings.TrimRight(bullet, ".)"); label != bullet {
		return len(label) == 1 || strings.TrimFunc(label, unicode.IsDigit) == ""
	}
	return bullet == "-" || bullet == "*" || bullet == "•"
}
