package preflightreplay

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/match"
	"jevctl/installer/tomledit"
)

// A Suggestion is one entry of a Codex permission profile. It widens the sandbox a little, so
// that a command can stay inside. None is a prefix rule, which would let a command outside.
type Suggestion struct {
	Kind  Kind   `json:"kind"`
	Value string `json:"value"`
	// Program is the first that needed it, and Count is how many of the escalations did.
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
	Port   Kind = "local port"
)

// Risk says what the kind of setting gives to any code that runs in the sandbox.
func (k Kind) Risk() string {
	switch k {
	case Folder:
		return "Sandboxed code can change what is cached there, and your own builds outside the sandbox would then use that."
	case Domain:
		return "Sandboxed code can download any package there, and can send data to that host, for example by publishing with a token that it has read."
	}
	return "Sandboxed code can listen on local ports. On Linux they are its own, so a test that needs your database still fails. " +
		"On other systems it may also reach the services on your machine."
}

// A need is what some subcommands of a build tool lack in the default sandbox. No folder holds the tool's
// settings or credentials, or programs that are on PATH. Maven has none, since it ignores the sandbox's proxy.
type need struct {
	programs, subcommands string
	opens                 map[Kind][]string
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
	downloads := func(domains string, folders ...string) map[Kind][]string {
		return map[Kind][]string{Domain: strings.Fields(domains), Folder: folders}
	}
	const npm, pypi = "registry.npmjs.org", "pypi.org files.pythonhosted.org"
	goPackages, npmCache := filepath.Join(at("GOPATH", home, "go"), "pkg"), at("npm_config_cache", home, ".npm")
	pnpmHome, yarnCache := filepath.Join(home, ".local", "share", "pnpm"), filepath.Join(cache, "yarn")
	if runtime.GOOS == "darwin" {
		pnpmHome, yarnCache = filepath.Join(home, "Library", "pnpm"), filepath.Join(cache, "Yarn")
	}
	listens := map[Kind][]string{Port: {"localhost"}}
	return []need{
		{"go", "build test vet run generate list", downloads("", at("GOCACHE", cache, "go-build"))},
		{"go", "get mod", downloads("proxy.golang.org sum.golang.org", at("GOMODCACHE", goPackages, "mod"), filepath.Join(goPackages, "sumdb"))},
		{"npm", "install i ci add update view outdated audit", downloads(npm, filepath.Join(npmCache, "_cacache"))},
		{"npx", "--yes -y", downloads(npm, filepath.Join(npmCache, "_cacache"), filepath.Join(npmCache, "_npx"))},
		{"pnpm", "install i add update outdated", downloads(npm, filepath.Join(at("PNPM_HOME", pnpmHome), "store"), filepath.Join(cache, "pnpm"))},
		{"yarn", "install add upgrade", downloads("registry.yarnpkg.com", at("YARN_CACHE_FOLDER", yarnCache))},
		{"bun", "install add update", downloads(npm, filepath.Join(home, ".bun", "install", "cache"))},
		{"cargo", "build check clippy test fetch add update", downloads("index.crates.io static.crates.io", filepath.Join(at("CARGO_HOME", home, ".cargo"), "registry"))},
		{"uv", "run sync add lock pip venv", downloads(pypi, at("UV_CACHE_DIR", home, ".cache", "uv"))},
		{"pip pip3", "install download", downloads(pypi)},
		// Mix locks its build folder with a port. JavaScript's tests keep their caches in the project, and fail when they listen.
		{"mix", "compile test format credo", listens},
		{"npm pnpm yarn bun", "test", listens},
	}
}

// suggestionsFor returns nothing unless each part of the script would then work in the sandbox.
func suggestionsFor(script string, table []need) (wanted []Suggestion) {
	for _, words := range simpleCommands(script) {
		words = unwrapped(words)
		program := filepath.Base(words[0])
		i := slices.IndexFunc(table, func(n need) bool {
			return len(words) > 1 && match.Listed(n.programs, program) && match.Listed(n.subcommands, words[1])
		})
		global := slices.ContainsFunc(words, func(w string) bool { return match.Listed("-g --global --user --system", w) })
		if i < 0 || global {
			if program == "cd" || program == "set" || slices.Equal(shell.Read(words).Classes, []shell.Class{shell.ClassRead}) {
				continue
			}
			return nil
		}
		for _, kind := range []Kind{Folder, Domain, Port} {
			for _, value := range table[i].opens[kind] {
				if !slices.ContainsFunc(wanted, func(s Suggestion) bool { return s.Value == value }) {
					wanted = append(wanted, Suggestion{Kind: kind, Value: value, Program: program, Risk: kind.Risk()})
				}
			}
		}
	}
	return wanted
}

// unwrapped drops the words that only lead up to the tool or its subcommand.
func unwrapped(words []string) []string {
	switch program := filepath.Base(words[0]); {
	case len(words) < 3:
		return words
	case program == "env" || strings.Contains(words[0], "="):
		return unwrapped(words[1:])
	case program == "timeout" || strings.HasPrefix(program, "python") && words[1] == "-m":
		return unwrapped(words[2:])
	case program != "uv" && words[1] == "run" && strings.Split(words[2], ":")[0] == "test":
		return []string{program, "test"}
	}
	return words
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
	var folders, domains, network string
	const enabled = "enabled = true\n"
	for _, s := range suggestions {
		switch s.Kind {
		case Folder:
			folders += tomledit.Quote(s.Value) + " = \"write\"\n"
		case Domain:
			domains += tomledit.Quote(s.Value) + " = \"allow\"\n"
			network = cmp.Or(network, enabled)
		case Port:
			// On Linux the proxy gives a command a loopback of its own, which is enough.
			if network = enabled; runtime.GOOS != "linux" {
				network += "allow_local_binding = true\n"
			}
		}
	}
	text := "default_permissions = \"builds\"\n\n[permissions.builds]\nextends = \":workspace\"\n"
	if folders != "" {
		text += "\n[permissions.builds.filesystem]\n" + folders
	}
	if network != "" {
		text += "\n[permissions.builds.network]\n" + network + "\n[permissions.builds.network.domains]\n" + domains +
			"\n[features]\nnetwork_proxy = true # experimental; without it, every domain is open\n"
	}
	return strings.TrimSuffix(text, "\n")
}
