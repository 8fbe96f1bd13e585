package rules

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"jevctl/agent/util/match"
)

// An environment is the state of a thread's shell. Codex notes it when the thread starts and
// restores it before each login shell in that folder. Our own says nothing of it: the user may
// have started Codex with a project's .venv on the PATH.
type environment struct {
	file      string
	variables map[string]string
	// redefined holds the names of functions and aliases.
	redefined map[string]bool
	// dropsPatterns means that a pattern which matches nothing is left out of the command.
	dropsPatterns bool
}

const (
	definition = `^(?:(?:function )?(\S+) ?\(\)|(?:alias (?:-\S+ )*)?([^\s=]+)=)`
	// colourAlias matches the stock aliases of ls and grep.
	colourAlias = `(alias )?(ls='ls (-G|--color=\w+)|grep='grep --color=\w+( --exclude-dir=[\w.,{}]+)?)'`
)

// readSnapshot reads the newest snapshot of a thread, whose name is THREAD.TIME.sh.
func readSnapshot(folder, thread string) (environment, error) {
	env := environment{variables: map[string]string{}, redefined: map[string]bool{}}
	entries, _ := os.ReadDir(folder) // a missing folder holds no snapshot
	for _, entry := range entries {
		if name := entry.Name(); thread != "" && strings.HasPrefix(name, thread+".") && strings.HasSuffix(name, ".sh") {
			env.file = filepath.Join(folder, name)
		}
	}
	if env.file == "" {
		return env, errors.New("there is no snapshot of its shell, which Codex makes unless features.shell_snapshot is off")
	}
	data, err := os.ReadFile(env.file)
	if err != nil {
		return env, err
	}
	definitions, exports, _ := strings.Cut(string(data), "\n# exports")
	for line := range strings.SplitSeq(definitions, "\n") {
		if m := match.Regexp(definition).FindStringSubmatch(line); m != nil && !match.Whole(colourAlias, line) {
			env.redefined[strings.Trim(m[1]+m[2], "'")] = true
		}
		env.dropsPatterns = env.dropsPatterns || line == "shopt -s nullglob" || line == "setopt nullglob" || line == "setopt cshnullglob"
	}
	if !env.readExports("#"+exports) || env.variables["PATH"] == "" || !filepath.IsAbs(env.variables["HOME"]) {
		return env, fmt.Errorf("%s does not set PATH and HOME in a known way", env.file)
	}
	return env, nil
}

// readExports reads a list of declarations, and reports whether there was nothing else.
func (env environment) readExports(text string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return false
	}
	for _, statement := range file.Stmts {
		declaration, ok := statement.Cmd.(*syntax.DeclClause)
		if !ok {
			return false
		}
		// zsh writes a list as: export -T PATH path=( /usr/bin /bin )
		name, words := "", []*syntax.Word{}
		for _, arg := range declaration.Args {
			if arg.Name != nil && name == "" {
				name = arg.Name.Value
			}
			if arg.Array != nil {
				for _, element := range arg.Array.Elems {
					words = append(words, element.Value)
				}
			} else if !arg.Naked && arg.Value != nil {
				words = append(words, arg.Value)
			}
		}
		var values []string
		for _, word := range words {
			value, err := expand.Literal(&expand.Config{NoUnset: true}, word)
			if err != nil {
				return false
			}
			values = append(values, value)
		}
		env.variables[name] = strings.Join(values, ":")
	}
	return true
}
