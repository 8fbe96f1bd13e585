package installer

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/match"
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
	assignment := match.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|([^\s#]\S*))?[ \t]*(?:#.*)?\r?$`)
	unescape := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, "${$}")
	expand := func(name string) string {
		if name == "$" {
			return name
		}
		return e.get(name)
	}
	for _, found := range assignment.FindAllStringSubmatch(string(text), -1) {
		if name := found[1]; !strings.HasPrefix(strings.ToUpper(name), "CODEX_") {
			e[variable(name)] = found[2] + os.Expand(unescape.Replace(found[3]+found[4]), expand)
		}
	}
	return e
}

// outboundEnv returns the variables by which Codex reaches the network. Our
// own line in its .env is left out, so that a second install finds the same.
func outboundEnv(h home.Home) map[string]string {
	dotenv, _ := plan.Read(codexDotenv(h)) // Codex too does without one that it cannot read
	dotenv, _ = withoutExemption(dotenv)
	codex, env := loadDotenv(dotenv), map[string]string{}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		for _, name := range []string{name, strings.ToLower(name)} {
			if value := codex.get(name); value != "" {
				env[name] = value
			}
		}
	}
	for _, name := range []string{"CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		paths := filepath.SplitList(codex.get(name))
		for i, path := range paths {
			// The service starts in another folder.
			if absolute, err := filepath.Abs(path); err == nil && path != "" {
				paths[i] = absolute
			}
		}
		if len(paths) > 0 {
			env[name] = strings.Join(paths, string(filepath.ListSeparator))
		}
	}
	return env
}

// exemption is our line in Codex's .env. It adds to whatever the shell exempts.
const exemption = `NO_PROXY="127.0.0.1,${NO_PROXY},${no_proxy}" # Set by jevctl, so that Codex reaches it directly.`

// CheckLoopback returns an error if a Codex started from this shell would send
// its calls for our proxy to an outbound one.
func CheckLoopback(h home.Home) error {
	if name := codexEnvironment(h).swallowsLoopback(); name != "" {
		return hint.With(fmt.Errorf("%s is set and NO_PROXY does not list 127.0.0.1, so Codex sends its calls there and not to jevctl", name),
			"run `jevctl install --apply` in this shell, then start Codex again")
	}
	return nil
}

// swallowsLoopback names the variable that does, if any. Unlike most clients,
// Codex makes no exception for loopback, and only the address itself works on both
// transports: HTTP ignores "*", and a WebSocket "localhost" and "127.0.0.0/8".
func (e environment) swallowsLoopback() string {
	for entry := range strings.SplitSeq(cmp.Or(e.get("NO_PROXY"), e.get("no_proxy")), ",") {
		if strings.TrimSpace(entry) == "127.0.0.1" {
			return ""
		}
	}
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"} {
		if e.get(name) != "" {
			return name
		}
	}
	return ""
}

// exemptLoopback adds our line only where it is needed, since the commands that
// Codex runs inherit it. Once there it stays, for the shell that needed it.
func exemptLoopback(p *plan.Plan, h home.Home) {
	if CheckLoopback(h) == nil {
		return
	}
	p.Edit(codexDotenv(h), 0o600, func(text []byte) ([]byte, error) { return withExemption(text), nil })
}

// dropExemption undoes exemptLoopback.
func (r receipt) dropExemption(p *plan.Plan, h home.Home) {
	if text, _ := plan.Read(codexDotenv(h)); !bytes.Contains(text, []byte(exemption)) {
		return
	}
	p.Edit(codexDotenv(h), 0o600, func(text []byte) ([]byte, error) {
		text, found := withoutExemption(text)
		if found && r.NoDotenv && len(text) == 0 {
			return nil, nil
		}
		return text, nil
	})
}

// withExemption puts our line last, where nothing overrides it.
func withExemption(text []byte) []byte {
	text, _ = withoutExemption(text)
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		return fmt.Appendf(nil, "%s\n%s", text, exemption)
	}
	return fmt.Appendf(nil, "%s%s\n", text, exemption)
}

func withoutExemption(text []byte) (_ []byte, found bool) {
	for _, line := range []string{exemption + "\n", exemption + "\r\n", "\n" + exemption, exemption} {
		if bytes.Contains(text, []byte(line)) {
			return append([]byte{}, bytes.Replace(text, []byte(line), nil, 1)...), true
		}
	}
	return text, false
}
