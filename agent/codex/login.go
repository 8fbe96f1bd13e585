package codex

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// The base URLs that Codex calls when openai_base_url is not set.
const (
	DefaultAPIKeyURL  = "https://api.openai.com/v1"
	DefaultChatGPTURL = "https://chatgpt.com/backend-api/codex"
)

// ResidencyHeader tells ChatGPT's backend the region of a workspace.
const ResidencyHeader = "X-Openai-Account-Routing-Override"

// AccountID is the ChatGPT account of a request, or "" for an API key.
func AccountID(header http.Header) string { return header.Get("Chatgpt-Account-Id") }

// PersonalPlan reports whether a ChatGPT login is known to be one person's, and so has no data residency.
func PersonalPlan(header http.Header) bool {
	parts := strings.Split(header.Get("Authorization"), ".")
	if len(parts) != 3 {
		return false
	}
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	plan := unquote(member(member(claims, "https://api.openai.com/auth"), "chatgpt_plan_type"))
	return slices.Contains([]string{"free", "go", "plus", "pro", "prolite"}, string(plan))
}

// RoutingCookie reports whether Codex would keep a cookie. It keeps those of the load
// balancer and the firewall, and none that belong to the account.
func RoutingCookie(name string) bool {
	return name == "__oailb" || strings.HasPrefix(strings.TrimLeft(name, "_"), "cf")
}
