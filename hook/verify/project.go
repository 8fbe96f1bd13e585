package verify

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/util/bom"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/match"
	"jevctl/hook/verify/view"
)

// A project is a folder of the work tree at root, as that is or with some edits.
// The coding agent may have written any of its files.
type project struct {
	root, dir string
	edits     view.Edits
}

// at returns another folder of the same tree.
func (p project) at(dir string) project { return project{p.root, dir, p.edits} }

// path says where on the disk one of its files is, and is "" for one that an edit removes.
func (p project) path(name string) string {
	if edited, ok := p.edits[path.Join(p.dir, filepath.ToSlash(name))]; ok {
		return edited
	}
	return filepath.Join(p.root, p.dir, name)
}

// above returns the nearest folder that fits, from p's own up to the root, or "".
func (p project) above(fits func(project) bool) string {
	for ; !fits(p); p.dir = path.Dir(p.dir) {
		if p.dir == "." {
			return ""
		}
	}
	return p.dir
}

// nearest is above for a folder that has a file of that name.
func (p project) nearest(name string) string {
	return p.above(func(q project) bool { return q.has(name) })
}

func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(p.path(name))
		return err == nil
	})
}

// read joins the starts of those of the named files that can be read.
func (p project) read(names ...string) (text string) {
	for _, name := range names {
		data, _ := bounded.ReadFile(p.path(name), 1<<20)
		text += bom.Trim(string(data)) + "\n"
	}
	return text
}

// stopsEarly reports whether a failing test keeps a part of a command from running, so that an old failure could hide a new one.
func (p project) stopsEarly(command string) bool {
	runner := match.Regexp(`(?i)test|jest|unit|spec|mocha|\b(tap|ava|tox)\b`)
	helper := match.Regexp(`^\S*(lint|prettier|tsc|standard|ruff|flake8|mypy|echo|mkdir|rm|cd)\b`)
	runsTests := func(step string) bool { return runner.MatchString(step) && !helper.MatchString(step) }
	givesUp := match.Regexp(`cargo test|--bail|-failfast|\b(run-[sp]|npm-run-all|turbo|lerna|nx)\b|pnpm (-r|--recursive)|\|\| *exit`)

	steps := p.steps(command, 4)
	for i, step := range steps {
		last := i == len(steps)-1
		if givesUp.MatchString(step) && !strings.Contains(step, "--no-fail-fast") || len(steps) > 1 && runsTests(step) != last {
			return true
		}
	}
	return false
}

// steps lists what a command runs, each only if the one before it succeeds. It looks into
// package scripts and Makefile rules, down to a depth.
func (p project) steps(command string, depth int) (steps []string) {
	for step := range strings.SplitSeq(command, "&&") {
		step = strings.Trim(step, "@ \t\r\n")
		var inner []string
		switch words := strings.Fields(strings.Replace(step, " run ", " ", 1)); {
		case depth == 0 || len(words) < 2:
		case match.Listed("npm yarn pnpm bun", words[0]):
			inner = []string{p.script("pre" + words[1]), p.script(words[1]), p.script("post" + words[1])}
		case words[0] == "make" || words[0] == "$(MAKE)":
			for _, target := range words[1:] {
				needs, recipe, _ := p.makeRule(target)
				for _, need := range needs {
					if _, _, ok := p.makeRule(need); ok {
						inner = append(inner, "make "+need)
					}
				}
				inner = append(inner, recipe...)
			}
		}
		if inner = slices.DeleteFunc(inner, blank); len(inner) > 0 {
			steps = append(steps, p.steps(strings.Join(inner, "&&"), depth-1)...)
		} else if !strings.HasPrefix(step, "echo ") && !strings.HasPrefix(step, "#") {
			steps = append(steps, step)
		}
	}
	return steps
}

// script returns one of package.json's scripts, or "".
func (p project) script(name string) string {
	return gjson.Get(p.read("package.json"), "scripts."+gjson.Escape(name)).Str
}

// makeRule returns a Makefile target's prerequisites and the lines of its recipe.
func (p project) makeRule(target string) (needs, recipe []string, found bool) {
	text := strings.NewReplacer("\\\n", " ", "\\\r\n", " ").Replace(p.read("GNUmakefile", "makefile", "Makefile"))
	inRule := false
	for line := range strings.Lines(text) {
		targets, rest, isRule := strings.Cut(line, ":")
		switch rest, _, _ = strings.Cut(strings.TrimLeft(rest, ":"), "#"); {
		case line[0] == '\t':
			if inRule {
				recipe = append(recipe, line)
			}
		case isRule && !strings.ContainsAny(targets, "#=") && !strings.HasPrefix(rest, "="):
			if inRule = slices.Contains(strings.Fields(targets), target); inRule {
				needs, found = append(needs, strings.Fields(rest)...), true
			}
		}
	}
	return needs, recipe, found
}
