package installer

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer/tomledit"
)

const (
	baseURLName = "openai_base_url"
	// tokenPrefix lets any jevctl tell our URL from another local proxy's, so that
	// it never becomes an upstream and is removed even if our home is lost.
	tokenPrefix = "jevctl-"

	// These comments stand above our URL. With the agent down Codex waits in
	// silence, and this file is where its user will look.
	repairComment  = "Set by jevctl. If Codex cannot connect, run `jevctl doctor`; to undo, `jevctl rollback`."
	earlierComment = "Before jevctl: " + baseURLName + " = "
)

// systemConfig lies below the user's config, so our URL would override its own.
var systemConfig = "/etc/codex/config.toml"

// proxyAddress reads value as the URL of some jevctl's proxy. Any other gives port 0.
func proxyAddress(value any) (port int, token string) {
	text, _ := value.(string)
	if u, err := url.Parse(text); err == nil && u.Hostname() == "127.0.0.1" && strings.HasPrefix(u.Path, "/"+tokenPrefix) {
		port, _ = strconv.Atoi(u.Port())
		token, _, _ = strings.Cut(u.Path[1:], "/")
	}
	return port, token
}

func isOurs(value any) bool {
	port, _ := proxyAddress(value)
	return port != 0
}

// pointAt makes proxy the base URL in the text of Codex's config.
func (r receipt) pointAt(config []byte, proxy string) ([]byte, error) {
	key := tomledit.Key{baseURLName}
	values, err := tomlfile.Values(config)
	if err != nil || values[baseURLName] == proxy || r.chained {
		return config, err
	}
	if config, err = tomledit.Set(config, key, tomledit.Quote(proxy)); err != nil || isOurs(values[baseURLName]) {
		return config, err
	}
	if config, _, err = uncomment(config); err != nil {
		return nil, err
	}
	config, err = tomledit.Comment(config, key, repairComment)
	if earlier, ok := values[baseURLName].(string); ok && err == nil {
		return tomledit.Comment(config, key, earlierComment+tomledit.Quote(earlier))
	}
	return config, err
}

// uncomment removes our comments, and returns the earlier value that they name.
func uncomment(config []byte) (_ []byte, earlier string, err error) {
	if config, _, err = tomledit.Uncomment(config, repairComment); err != nil {
		return nil, "", err
	}
	return tomledit.Uncomment(config, earlierComment)
}

// pointBack undoes pointAt. A URL that the user has put there since stays.
func (r receipt) pointBack(config []byte) ([]byte, error) {
	values, err := tomlfile.Values(config)
	if err != nil {
		return nil, err
	}
	config, earlier, err := uncomment(config)
	if err != nil || !isOurs(values[baseURLName]) {
		return config, err
	}
	if r.BaseURL != "" {
		earlier = r.BaseURL
	}
	return restore(config, baseURLName, earlier)
}

// restore gives a root key its earlier spelling, or removes it if it had none.
func restore(config []byte, name, earlier string) ([]byte, error) {
	if earlier == "" {
		return tomledit.Delete(config, tomledit.Key{name})
	}
	return tomledit.Set(config, tomledit.Key{name}, earlier)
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
	config, _, err := readTOML(path)
	if err != nil {
		return home.Upstream{}, err
	}
	if config, err = r.pointBack(config); err == nil {
		r.BaseURL, err = tomledit.Raw(config, tomledit.Key{baseURLName})
	}
	if err != nil {
		return home.Upstream{}, fmt.Errorf("%s: %w", path, err)
	}
	values, err := tomlfile.Values(config)
	if r.BaseURL == "" {
		path = systemConfig
		_, values, err = readTOML(path)
	}
	if err != nil {
		return home.Upstream{}, err
	}
	upstream, err := upstreamOf(values[baseURLName])
	if err != nil {
		return upstream, hint.With(fmt.Errorf("%s: %w", path, err), "correct or remove it, then run the command again")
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
