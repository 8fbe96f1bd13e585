package codex

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// BackendPath ends the base URL of a ChatGPT login. Codex turns on some of that login's
// features only under it, so the proxy's URL ends the same way.
const BackendPath = "/backend-api/codex"

// HealthPath is the one path under the base URL that is ours. It answers 204 without going upstream.
const HealthPath = "/jevctl/health"

// These headers of the answer at HealthPath name what keeps calls from upstream, if anything, and the way out.
const (
	ProblemHeader  = "Jevctl-Problem"
	NextStepHeader = "Jevctl-Next-Step"
)

// LoopNextStep is the way out when the proxy's upstream leads back to it.
const LoopNextStep = "make that tool forward to OpenAI, or to your gateway, and not to jevctl"

// The base URLs that Codex calls when openai_base_url is not set.
const (
	DefaultAPIKeyURL  = "https://api.openai.com/v1"
	DefaultChatGPTURL = "https://chatgpt.com" + BackendPath
)

// OpenAIHost reports whether a host is OpenAI's own, and so no gateway of the user's.
func OpenAIHost(host string) bool {
	return strings.HasSuffix("."+host, ".openai.com") || strings.HasSuffix("."+host, ".chatgpt.com")
}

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
	if AccountID(header) != "" || strings.HasPrefix(header.Get("Authorization"), "Bearer at-") || agentIdentity(header) || authClaim(header) != nil {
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

// HasNoRegion reports whether a ChatGPT login is known to have no data residency: one person's plan, or an agent's identity.
func HasNoRegion(header http.Header) bool {
	return slices.Contains([]string{"free", "go", "plus", "pro", "prolite"}, stringAt(authClaim(header), "chatgpt_plan_type")) || agentIdentity(header)
}

func agentIdentity(header http.Header) bool {
	return strings.HasPrefix(header.Get("Authorization"), "AgentAssertion ")
}

// RoutingCookie reports whether Codex would keep a cookie. It keeps those of the load
// balancer and the firewall, and none that belong to the account.
func RoutingCookie(name string) bool {
	return name == "__oailb" || strings.HasPrefix(strings.TrimLeft(name, "_"), "cf")
}
