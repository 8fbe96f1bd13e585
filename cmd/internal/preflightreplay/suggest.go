package preflightreplay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/preflight/shell"
	"jevctl/installer/tomledit"
)

// A Suggestion is one entry of a Codex permission profile. It widens the sandbox a little, so
// that a command can stay inside. None is a prefix rule, which would let a command outside.
type Suggestion struct {
	Kind  Kind   `json:"kind"`
	Value string `json:"value"`
	// Program is the one that needs it, and Count is how many of the escalations did.
	Program string `json:"program"`
	Count   int    `json:"count"`
	Risk    string `json:"risk"`
}

// A Kind is what a suggestion opens.
type Kind string

// The kinds.
const (
	Folder Kind = "writable folder"
	Domain Kind = "domain"
)

// Risk says what the kind of setting gives to any code that runs in the sandbox.
func (k Kind) Risk() string {
	if k == Folder {
		return "Sandboxed code can change what is cached there, and your own builds outside the sandbox would then use that."
	}
	return "Sandboxed code can download any package there, and can send data to that host, for example by publishing with a token that it has read."
}

// A need is what some subcommands of a build tool lack in the default sandbox.
// No folder holds the tool's settings or credentials, or programs that are on PATH.
type need struct {
	programs, subcommands string
	folders               []string
	domains               string
}

func needs() []need {
	home, _ := os.UserHomeDir()
	cache, _ := os.UserCacheDir()
	// at returns the folder in a variable, or the usual one if that is not set.
	at := func(variable string, usual ...string) string {
		if set := filepath.SplitList(os.Getenv(variable)); len(set) > 0 && filepath.IsAbs(set[0]) {
			return set[0]
		}
		return filepath.Join(usual...)
	}
	goPackages, pypi := filepath.Join(at("GOPATH", home, "go"), "pkg"), "pypi.org files.pythonhosted.org"
	return []need{
		{"go", "build test vet run generate list", []string{at("GOCACHE", cache, "go-build")}, ""},
		{"go", "get mod", []string{at("GOMODCACHE", goPackages, "mod"), filepath.Join(goPackages, "sumdb")}, "proxy.golang.org sum.golang.org"},
		{"npm", "install i ci add update view outdated audit", []string{filepath.Join(at("npm_config_cache", home, ".npm"), "_cacache")}, "registry.npmjs.org"},
		{"pnpm", "install i add update outdated", []string{filepath.Join(at("PNPM_HOME", home, ".local", "share", "pnpm"), "store"), filepath.Join(cache, "pnpm")}, "registry.npmjs.org"},
		{"bun", "install add update", []string{filepath.Join(home, ".bun", "install", "cache")}, "registry.npmjs.org"},
		{"cargo", "build check clippy test fetch add update", []string{filepath.Join(at("CARGO_HOME", home, ".cargo"), "registry")}, "index.crates.io static.crates.io"},
		{"uv", "run sync add lock pip venv", []string{at("UV_CACHE_DIR", home, ".cache", "uv")}, pypi},
		{"pip pip3", "install download", nil, pypi},
		{"mvn mvnw", "clean compile test package verify", []string{filepath.Join(home, ".m2", "repository")}, "repo.maven.apache.org"},
	}
}

// suggestFor counts an escalation only if each of its parts would then work in the sandbox.
func (r *Result) suggestFor(a *rollout.Approval) {
	var wanted []Suggestion
	for _, words := range simpleCommands(a.Text) {
		program, table := filepath.Base(words[0]), needs()
		if len(words) > 3 && strings.HasPrefix(program, "python") && words[1] == "-m" {
			program, words = words[2], words[2:]
		}
		i := slices.IndexFunc(table, func(n need) bool {
			return len(words) > 1 && slices.Contains(strings.Fields(n.programs), program) && slices.Contains(strings.Fields(n.subcommands), words[1])
		})
		global := slices.ContainsFunc(words, func(w string) bool { return slices.Contains([]string{"-g", "--global", "--user", "--system"}, w) })
		if i < 0 || global {
			if program == "cd" || slices.Equal(shell.Read(words).Classes, []shell.Class{shell.ClassRead}) {
				continue
			}
			return
		}
		for _, folder := range table[i].folders {
			wanted = append(wanted, Suggestion{Kind: Folder, Value: folder, Program: program})
		}
		for domain := range strings.FieldsSeq(table[i].domains) {
			wanted = append(wanted, Suggestion{Kind: Domain, Value: domain, Program: program})
		}
	}
	if len(wanted) > 0 {
		r.Spared.add(a)
	}
	counted := map[string]bool{}
	for _, w := range wanted {
		i := slices.IndexFunc(r.Suggestions, func(s *Suggestion) bool { return s.Value == w.Value })
		if i < 0 {
			w.Risk = w.Kind.Risk()
			i, r.Suggestions = len(r.Suggestions), append(r.Suggestions, &w)
		}
		if !counted[w.Value] {
			counted[w.Value] = true
			r.Suggestions[i].Count++
		}
	}
}

// simpleCommands returns the words of each command in a script. A word with quotes or variables is "".
func simpleCommands(script string) (commands [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, word.Lit())
			}
			commands = append(commands, words)
		}
	}
	return commands
}

// Profile returns the suggestions as lines for Codex's config.toml.
func Profile(suggestions []*Suggestion) string {
	entries := map[Kind]string{}
	for _, s := range suggestions {
		access := map[Kind]string{Folder: "write", Domain: "allow"}[s.Kind]
		entries[s.Kind] += fmt.Sprintf("%s = %q\n", tomledit.Quote(s.Value), access)
	}
	text := "default_permissions = \"builds\"\n\n[permissions.builds]\nextends = \":workspace\"\n"
	if entries[Folder] != "" {
		text += "\n[permissions.builds.filesystem]\n" + entries[Folder]
	}
	if entries[Domain] != "" {
		text += "\n[permissions.builds.network]\nenabled = true\n\n[permissions.builds.network.domains]\n" + entries[Domain] +
			"\n[features]\nnetwork_proxy = true # experimental; without it, every domain is open\n"
	}
	return strings.TrimSuffix(text, "\n")
}
