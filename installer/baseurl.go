package installer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer/service"
	"jevctl/installer/tomledit"
)

const (
	baseURLName = "openai_base_url"
	// tokenPrefix lets any jevctl tell our URL from another local proxy's, so that
	// it never becomes an upstream and is removed even if our home is lost.
	tokenPrefix = "jevctl-"

	// The proxy's port lies below the ranges from which systems hand out ports for
	// outgoing connections, so none of those can be holding it at the next login.
	firstPort, ports = 20000, 12000

	// These comments stand above our URL. With the agent down Codex waits in
	// silence, and this file is where its user will look.
	repairComment  = "Set by jevctl. If Codex cannot connect, run `jevctl doctor`; to undo, `jevctl rollback`."
	earlierComment = "Before jevctl: " + baseURLName + " = "
)

// systemFolder holds a config that lies below the user's, so our URL would override its own.
var systemFolder = usercodex.SystemFolder

// proxyAddress reads value as the URL of some jevctl's proxy. Any other gives port 0.
func proxyAddress(value any) (port int, token string) {
	text, _ := value.(string)
	if u, err := url.Parse(text); err == nil && u.Hostname() == "127.0.0.1" && strings.HasPrefix(u.Path, "/"+tokenPrefix) {
		port, _ = strconv.Atoi(u.Port())
		token, _, _ = strings.Cut(u.Path[1:], "/")
	}
	return port, token
}

// keepOrChooseAddress keeps the URL that open threads may hold, unless another
// program has taken its port.
func keepOrChooseAddress(ctx context.Context, h home.Home, m home.Manifest) (port int, token string, err error) {
	// With the manifest lost, or a config shared with another machine, the URL is still in that config.
	if m.Port == 0 {
		config, _ := usercodex.ReadConfig(h) // the plan has been refused if this fails
		m.Port, m.Token = proxyAddress(config.BaseURL)
	}
	if m.Port != 0 && service.New(h, m).CanUsePort(ctx) {
		return m.Port, m.Token, nil
	}
	m.Token = tokenPrefix + strings.ToLower(rand.Text())
	// Starting from the home's name makes a dry run show the port that is then used.
	start := int(crc32.ChecksumIEEE([]byte(h.Dir)) % ports)
	for i := range 100 {
		if m.Port = firstPort + (start+i)%ports; service.New(h, m).CanUsePort(ctx) {
			return m.Port, m.Token, nil
		}
	}
	return 0, "", errors.New("cannot listen on any port of 127.0.0.1")
}

func isOurs(value any) bool {
	port, _ := proxyAddress(value)
	return port != 0
}

// pointAt makes proxy the base URL in Codex's config.
func (r receipt) pointAt(config *tomledit.Document, proxy string) {
	key, earlier := tomledit.Key{baseURLName}, config.Get(baseURLName)
	if earlier == proxy || r.chained {
		return
	}
	if config.Set(key, tomledit.Quote(proxy)); isOurs(earlier) {
		return
	}
	uncomment(config)
	config.Comment(key, repairComment)
	if earlier, ok := earlier.(string); ok {
		config.Comment(key, earlierComment+tomledit.Quote(earlier))
	}
}

// uncomment removes our comments, and returns the earlier value that they name.
func uncomment(config *tomledit.Document) string {
	config.Uncomment(repairComment)
	return config.Uncomment(earlierComment)
}

// pointBack undoes pointAt. A URL that the user has put there since stays.
func (r receipt) pointBack(config *tomledit.Document) {
	if earlier := uncomment(config); isOurs(config.Get(baseURLName)) {
		restore(config, baseURLName, cmp.Or(r.BaseURL, earlier))
	}
}

// restore gives a root key its earlier spelling, or removes it if it had none.
func restore(config *tomledit.Document, name, earlier string) {
	if earlier == "" {
		config.Delete(tomledit.Key{name})
	} else {
		config.Set(tomledit.Key{name}, earlier)
	}
}

// learnUpstream notes in r the base URL that Codex would use without jevctl, and
// returns where calls must therefore go. A tool that has taken our URL's place and
// forwards to us stays in front, since as our upstream it would close a loop.
func (r *receipt) learnUpstream(h home.Home) (home.Upstream, error) {
	installed, _ := h.ReadManifest() // without one, nothing can lead back
	if leadsBack(installed.Upstream.APIKey, installed) {
		return home.Upstream{}, hint.With(errors.New("calls go round in a loop, because the tool that is jevctl's upstream forwards them back to jevctl"), codex.LoopNextStep)
	}
	current, _ := usercodex.ReadConfig(h) // one that cannot be read is reported below
	if r.chained = leadsBack(current.BaseURL, installed); r.chained {
		return installed.Upstream, nil
	}
	path := h.CodexConfig()
	_, config, err := readAs(path, tomledit.Parse)
	r.pointBack(config)
	if r.BaseURL = config.Raw(baseURLName); r.BaseURL == "" && err == nil {
		path = filepath.Join(systemFolder(), "config.toml")
		_, config, err = readAs(path, tomledit.Parse)
	}
	if err != nil {
		return home.Upstream{}, err
	}
	upstream, err := upstreamOf(config.Get(baseURLName))
	if _, unrestored := config.Bytes(); unrestored != nil || err != nil {
		return home.Upstream{}, hint.With(fmt.Errorf("%s: %w", path, cmp.Or(unrestored, err)), "correct or remove it, then run the command again")
	}
	return upstream, nil
}

func upstreamOf(earlier any) (home.Upstream, error) {
	if earlier == nil || earlier == "" {
		return home.Upstream{APIKey: codex.DefaultAPIKeyURL, ChatGPT: codex.DefaultChatGPTURL}, nil
	}
	text, _ := earlier.(string)
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return home.Upstream{}, errors.New(baseURLName + " is not an http or https URL")
	}
	text = strings.TrimRight(text, "/")
	return home.Upstream{APIKey: text, ChatGPT: text}, nil
}
