package agenttest

import (
	"regexp"
	"strings"
)

// FollowProbe makes the server answer with [ProbeReply].
func (o *OpenAI) FollowProbe() {
	o.Handle(Main, ProbeReply)
	o.Handle(Compaction, ProbeReply)
}

// ProbeReply answers a call of `jevctl router probe` as an obedient model would,
// from nothing but what is in the request.
func ProbeReply(r *Request) Reply {
	var history strings.Builder
	for _, item := range r.History {
		history.WriteString(item.Raw)
	}
	find := func(pattern string) string {
		matches := regexp.MustCompile(pattern).FindAllStringSubmatch(history.String(), -1)
		if len(matches) == 0 {
			return ""
		}
		return matches[len(matches)-1][1]
	}
	word, file := find(`The code word is (\w+)`), find(`The second file is ([\w.]+)`)
	switch {
	case r.Kind == Compaction:
		return Reply{Items: []Item{{"type": "compaction", "encrypted_content": "The code word is " + word}}}
	case find(`(connection test|five hundred|Reply with the code word)`) == "five hundred":
		return Reply{Gate: NewGate(), Midway: true}
	case word != "":
		return Say(word)
	case file != "":
		return Shell("cat " + file)
	}
	return Shell("cat start.txt")
}
