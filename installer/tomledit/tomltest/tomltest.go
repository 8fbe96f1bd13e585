// Package tomltest generates valid TOML in the many ways that people and
// programs write it, for the property tests of whatever edits such files.
package tomltest

import (
	"strings"

	"pgregory.net/rapid"

	"jevctl/agent/util/tomlfile"
	"jevctl/installer/tomledit"
)

// Document generates documents whose keys are drawn from names, so that a test
// can make them collide with the keys that it edits.
func Document(names ...string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		g := generator{t, names}
		text := ""
		for range rapid.IntRange(0, 10).Draw(t, "lines") {
			// A line that would define something twice is left out.
			next := text + g.pick("", "", "  ", "\t") + g.line() + "\n"
			if _, err := tomlfile.Values([]byte(next)); err == nil {
				text = next
			}
		}
		text = g.pick("", "", "#:schema config.json\n") + text
		text = strings.TrimSuffix(text, g.pick("", "", "\n"))
		return g.pick("", "", "\ufeff") + strings.ReplaceAll(text, "\n", g.pick("\n", "\n", "\r\n"))
	})
}

type generator struct {
	t     *rapid.T
	names []string
}

func (g generator) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(g.t, "choice")
}

func (g generator) line() string {
	comment := g.pick("", "", " # note = [1]", "  ")
	switch g.pick("pair", "pair", "pair", "table", "array", "other") {
	case "pair":
		return g.pair(2) + comment
	case "table":
		return "[" + g.pick("", " ") + g.key() + "]" + comment
	case "array":
		return "[[list." + g.key() + "]]" + comment
	}
	return g.pick("", "# [not.a.table]", "# größe")
}

func (g generator) key() string {
	var parts []string
	for range rapid.IntRange(1, 2).Draw(g.t, "segments") {
		name := g.pick(g.names...)
		parts = append(parts, g.pick(tomledit.Key{name}.String(), tomledit.Quote(name), "'"+name+"'"))
	}
	return strings.Join(parts, g.pick(".", " . "))
}

func (g generator) pair(depth int) string {
	value := g.pick("1", "nan", "true", `"x # y"`, `'C:\dir'`, "1979-05-27T07:32:00-08:00", "[]", "[\n  1, # one\n  { k = 2 },\n]",
		"\"\"\"\n[table]\n\nkey = 1\n\"\"\"", "{}", "{ }", "inline", "inline")
	if value == "inline" {
		if value = "{}"; depth > 0 {
			value = g.pick("{", "{ ", "{\n  ") + g.pair(depth-1) + g.pick("}", " }", ", z = 1 }", ",\n}", " # last\n}")
		}
	}
	return g.key() + g.pick(" = ", "=", "\t=  ") + value
}
