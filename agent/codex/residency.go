package codex

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Residency is where a ChatGPT workspace wants its model calls. The zero value constrains nothing.
type Residency struct {
	// Origin replaces the scheme and host of the base URL.
	Origin string `json:"origin,omitzero"`
	Region string `json:"region,omitzero"`
}

// Resident reports whether a path under the base URL follows the workspace's residency. Model
// calls and the web tool's searches do. Codex sends /models and /images to the default origin.
func Resident(path string) bool {
	return strings.HasPrefix(path, "/responses") || strings.HasPrefix(path, "/alpha/")
}

// Apply addresses a call as Codex does when it has no proxy in front of it.
func (r Residency) Apply(target *url.URL, header http.Header) error {
	if r.Origin != "" {
		origin, err := url.Parse(r.Origin)
		if err != nil || origin.Host == "" {
			return errors.New("your workspace's backend origin is not a URL")
		}
		target.Scheme, target.Host = origin.Scheme, origin.Host
	}
	if r.Region != "" {
		header.Set("X-Openai-Account-Routing-Override", r.Region)
	}
	return nil
}

// AccountsURL is where Codex asks for a login's workspaces, under its chatgpt_base_url.
func AccountsURL(base string) string {
	base = strings.TrimRight(base, "/")
	if base == "https://chatgpt.com" || base == "https://chat.openai.com" {
		base += "/backend-api"
	}
	if strings.Contains(base, "/backend-api") {
		return base + "/wham/accounts/check"
	}
	return base + "/api/codex/accounts/check"
}

// ReadResidency finds one account in the answer from AccountsURL. What Codex would not accept is an error.
func ReadResidency(answer []byte, accountID string) (Residency, error) {
	const unconstrained = "NO_CONSTRAINT"
	accounts := member(answer, "accounts") // a list, or an object with an entry for each
	found := elements(accounts)
	for _, entry := range fields(accounts) {
		found = append(found, member(entry, "account"))
	}
	found = slices.DeleteFunc(found, func(account []byte) bool {
		return stringAt(account, "id") != accountID && stringAt(account, "account_id") != accountID
	})
	if len(found) != 1 {
		return Residency{}, errors.New("its answer does not list this workspace once")
	}
	origin := stringAt(found[0], "workspace_backend_origin")
	r := Residency{Region: identifierAt(found[0], "account_routing_override")}
	switch r.Region {
	case "", "?":
		return Residency{}, errors.New("its answer names no region")
	case unconstrained:
		r.Region = ""
	}
	if origin == unconstrained {
		return r, nil
	}
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || !strings.EqualFold("https://"+u.Host, strings.TrimSuffix(origin, "/")) {
		return Residency{}, errors.New("its answer names no HTTPS origin")
	}
	r.Origin = "https://" + u.Host
	return r, nil
}
