package installer

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"jevctl/agent/store/home"
	"jevctl/installer/plan"
)

// codexDotenv is the file whose variables Codex sets as it starts, over the shell's.
func codexDotenv(h home.Home) string { return filepath.Join(h.Codex, ".env") }

// environment is this shell's variables, with those of a .env file on top.
type environment map[string]string

// codexEnvironment is what a Codex started from this shell would see.
func codexEnvironment(h home.Home) environment {
	dotenv, _ := plan.Read(codexDotenv(h)) // Codex too does without one that it cannot read
	return loadDotenv(dotenv)
}

func (e environment) get(name string) string {
	if value, ok := e[variable(name)]; ok {
		return value
	}
	return os.Getenv(name)
}

func variable(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// loadDotenv follows Codex, which passes over the lines that it cannot read and
// over its own variables.
func loadDotenv(text []byte) environment {
	e := environment{}
	if len(text) == 0 {
		return e
	}
	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|([^\s#]\S*))?[ \t]*(?:#.*)?\r?$`)
	unescape := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, "${$}")
	expand := func(name string) string {
		if name == "$" {
			return name
		}
		return e.get(name)
	}
	for _, match := range assignment.FindAllStringSubmatch(string(text), -1) {
		if name := match[1]; !strings.HasPrefix(strings.ToUpper(name), "CODEX_") {
			e[variable(name)] = match[2] + os.Expand(unescape.Replace(match[3]+match[4]), expand)
		}
	}
	return e
}
