package codex

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// BackendPath ends the base URL of a ChatGPT login. Codex turns on some of that login's
// features only under it, so the proxy's URL ends the same way.
const BackendPath = "/backend-api/codex"

// HealthPath is the one path under the base URL that is ours. It answers 204 without going upstream.
const HealthPath = "/jevctl/health"

// The base URLs that Codex calls when openai_base_url is not set.
const (
	DefaultAPIKeyURL  = "https://api.openai.com/v1"
	DefaultChatGPTURL = "https://chatgpt.com" + BackendPath
)

// Login is how a request is paid for. Records hold it, so no value is ever renamed.
type Login string

// The kinds of login.
const (
	LoginAPIKey  Login = "api_key"
	LoginChatGPT Login = "chatgpt"
)

// LoginOf tells the logins apart. Codex names a ChatGPT account in a header only if it
// knows the account's id, so the token counts too: a JWT of OpenAI's, an access token or an agent's assertion.
func LoginOf(header http.Header) Login {
	token := header.Get("Authorization")
	if AccountID(header) != "" || strings.HasPrefix(token, "Bearer at-") || strings.HasPrefix(token, "AgentAssertion ") || authClaim(header) != nil {
		return LoginChatGPT
	}
	return LoginAPIKey
}

// AccountID is the ChatGPT account that a request names, or "".
func AccountID(header http.Header) string { return header.Get("Chatgpt-Account-Id") }

// authClaim is what a ChatGPT token says of its account, or nil.
func authClaim(header http.Header) []byte {
	parts := strings.Split(header.Get("Authorization"), ".")
	if len(parts) != 3 {
		return nil
	}
	claims, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	return member(claims, "https://api.openai.com/auth")
}

// PersonalPlan reports whether a ChatGPT login is known to be one person's, and so has no data residency.
func PersonalPlan(header http.Header) bool {
	plan := unquote(member(authClaim(header), "chatgpt_plan_type"))
	return slices.Contains([]string{"free", "go", "plus", "pro", "prolite"}, string(plan))
}

// RoutingCookie reports whether Codex would keep a cookie. It keeps those of the load
// balancer and the firewall, and none that belong to the account.
func RoutingCookie(name string) bool {
	return name == "__oailb" || strings.HasPrefix(strings.TrimLeft(name, "_"), "cf")
}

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
			return errors.New("your workspace's backend origin is not a URL; run `jevctl rollback` to use Codex directly")
		}
		target.Scheme, target.Host = origin.Scheme, origin.Host
	}
	if r.Region != "" {
		header.Set("X-Openai-Account-Routing-Override", r.Region)
	}
	return nil
}
