// Package hookstest generates valid hooks.json files in the many ways that
// people and programs write them, for the property tests of whatever edits one.
package hookstest

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"
)

// Document generates the text of a file. Each hook in it has a command of its own.
func Document() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		g := &generator{t: t}
		g.spaces = rapid.SampledFrom([][]string{{""}, {"\n  "}, {"\r\n\t"}, {"", " ", "\n", "\n    "}}).Draw(t, "spaces")
		var top []string
		for _, name := range g.some(`"description"`, `"hooks"`, `"x"`) {
			value := g.pick(`"caf\u00e9 <&>"`, "1.0e1", "{ }")
			if name == `"hooks"` {
				value = g.events()
			}
			top = append(top, name+g.pick(":", ": ", " : ")+value)
		}
		return g.pick("", "", "\ufeff") + g.join("{", top, "}") + g.pick("", "\n", "\r\n")
	})
}

type generator struct {
	t      *rapid.T
	spaces []string
	hooks  int
}

func (g *generator) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(g.t, "choice")
}

// some returns most of the items, in any order.
func (g *generator) some(items ...string) []string {
	return rapid.Permutation(items).Draw(g.t, "order")[rapid.IntRange(0, len(items)).Draw(g.t, "left out"):]
}

func (g *generator) join(open string, items []string, end string) string {
	for i := range items {
		items[i] = g.pick(g.spaces...) + items[i] + g.pick("", "", " ")
	}
	return open + strings.Join(items, ",") + g.pick(g.spaces...) + end
}

func (g *generator) list(item func() string) string {
	items := make([]string, rapid.IntRange(0, 2).Draw(g.t, "items"))
	for i := range items {
		items[i] = item()
	}
	return g.join("[", items, "]")
}

func (g *generator) events() string {
	var events []string
	for _, name := range g.some(`"Stop"`, `"Session\u0053tart"`, `"PreToolUse"`) {
		events = append(events, name+": "+g.list(func() string {
			return g.join("{", append(g.some(`"matcher": "Bash"`), `"hooks": `+g.list(g.handler)), "}")
		}))
	}
	return g.join("{", events, "}")
}

func (g *generator) handler() string {
	g.hooks++
	return g.join("{", append(g.some(`"timeout": 9`, `"type": "command"`), fmt.Sprintf(`"command": "theirs %d"`, g.hooks)), "}")
}
