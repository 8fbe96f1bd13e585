package codex

import (
	"strings"

	"jevctl/agent/util/match"
)

// A PrefixRule is one prefix_rule of a .rules file.
type PrefixRule struct {
	Line int
	// Pattern holds the choices for each word. It is nil if the file computes it.
	Pattern [][]string
	// Decision is allow, prompt or forbidden, or "" if the file computes it.
	Decision string
}

// ReadPrefixRules reads the rules that a file spells out. The file is a Starlark program, which is not run.
func ReadPrefixRules(text string) (rules []PrefixRule) {
	tokens := match.Regexp(`#.*|(?s:""".*?"""|'''.*?''')|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|\n|[^\s,]`).FindAllString(text, -1)
	var rule *PrefixRule
	var argument, previous string
	line, depth, computed := 1, 0, false
	for _, token := range tokens {
		if line += strings.Count(token, "\n"); token == "\n" || token[0] == '#' {
			continue
		}
		word, isString := strings.Trim(token, token[:1]), len(token) > 1 && strings.ContainsAny(token[:1], `"'`)
		switch {
		case token == "(" && previous == "prefix_rule":
			rule, argument, depth, computed = &PrefixRule{Line: line, Decision: "allow"}, "pattern", 0, false
		case rule == nil:
		case token == ")" && depth == 0:
			if computed {
				rule.Pattern = nil
			}
			rules, rule = append(rules, *rule), nil
		case token == "=" && depth == 0:
			argument = previous
		case token == "[" || token == "(":
			if depth++; depth == 2 && argument == "pattern" {
				rule.Pattern = append(rule.Pattern, nil)
			}
		case token == "]" || token == ")":
			depth--
		case argument == "decision" && previous == "=":
			if rule.Decision = ""; isString {
				rule.Decision = word
			}
		case argument != "pattern":
		case !isString:
			computed = computed || depth > 0 || token == "+"
		case depth == 1:
			rule.Pattern = append(rule.Pattern, []string{word})
		case depth == 2:
			last := &rule.Pattern[len(rule.Pattern)-1]
			*last = append(*last, word)
		}
		previous = token
	}
	return rules
}
