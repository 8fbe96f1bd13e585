package installer

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/installer/plan"
	"jevctl/installer/service"
)

// The proxy's port lies below the ranges from which systems hand out ports for
// outgoing connections, so none of those can be holding it at the next login.
const firstPort, ports = 20000, 12000

// keepOrChooseAddress leaves m the URL that open threads may hold, unless
// another program has taken its port.
func keepOrChooseAddress(ctx context.Context, h home.Home, m *home.Manifest) error {
	// With the manifest lost, or a config shared with another machine, the URL is still in that config.
	if m.Port == 0 {
		config, _ := usercodex.ReadConfig(h) // the plan has been refused if this fails
		m.Port, m.Token = proxyAddress(config.BaseURL)
	}
	if m.Port != 0 && service.New(h, *m).CanUsePort(ctx) {
		return nil
	}
	m.Token = tokenPrefix + strings.ToLower(rand.Text())
	// Starting from the home's name makes a dry run show the port that is then used.
	start := int(crc32.ChecksumIEEE([]byte(h.Dir)) % ports)
	for i := range 100 {
		if m.Port = firstPort + (start+i)%ports; service.New(h, *m).CanUsePort(ctx) {
			return nil
		}
	}
	return errors.New("cannot listen on any port of 127.0.0.1")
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

// hideSecrets keeps tokens and the passwords in URLs off the screen: those of
// the install that is there, of any that is planned, and of another that Codex's config names.
func hideSecrets(p *plan.Plan, h home.Home, planned ...home.Manifest) {
	installed, _ := h.ReadManifest()          // none has nothing to hide
	config, _ := os.ReadFile(h.CodexConfig()) // one that cannot be read is not shown
	// A token may also stand inside another tool's URL, or in a comment.
	for _, found := range regexp.MustCompile(tokenPrefix+`([a-z2-7]{26,})`).FindAllSubmatch(config, -1) {
		p.Hide(string(found[1]))
	}
	for _, m := range append(planned, installed) {
		if token := strings.TrimPrefix(m.Token, tokenPrefix); token != "" {
			p.Hide(token)
		}
		for _, value := range append(slices.Collect(maps.Values(m.Env)), m.Upstream.APIKey) {
			if _, rest, ok := strings.Cut(value, "://"); ok {
				value = rest
			}
			if at := strings.LastIndexByte(value, '@'); at > 0 {
				p.Hide(value[:at+1])
				p.Hide(jsonText(value[:at+1]))
			}
		}
	}
}

// jsonText is s as it stands between the quotes of a JSON string.
func jsonText(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced, as in the files that we write
	return string(quoted[1 : len(quoted)-1])
}
