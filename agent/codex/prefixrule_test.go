package codex

import (
	"strings"
	"testing"
)

// FuzzReadPrefixRules wants a rule at the top of a file to be read the same whatever follows it.
func FuzzReadPrefixRules(f *testing.F) {
	f.Add(`prefix_rule(pattern=[["a", 'b'], c]], decision=d) """`)
	f.Add(`prefix_rule([[ x = "" pattern = "a" ]])`)
	f.Fuzz(func(t *testing.T, rest string) {
		rules := ReadPrefixRules("prefix_rule(pattern=[\"git\"])\n" + rest)
		if first := rules[0]; first.Decision != "allow" || first.Pattern[0][0] != "git" || rules[len(rules)-1].Line > 2+strings.Count(rest, "\n") {
			t.Errorf("got %+v", rules)
		}
	})
}
