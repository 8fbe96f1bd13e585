package review

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A Verdict is the answer to a review, in the schema that Codex asks for.
type Verdict struct {
	Outcome           string `json:"outcome"`
	RiskLevel         string `json:"risk_level,omitempty"`
	UserAuthorization string `json:"user_authorization,omitempty"`
	Rationale         string `json:"rationale,omitempty"`
}

// ParseVerdict reads a reviewer's message as Codex does, prose around the JSON
// included. Levels that the schema does not list come back empty.
func ParseVerdict(text string) (Verdict, bool) {
	var v Verdict
	start, end := strings.IndexByte(text, '{'), strings.LastIndexByte(text, '}')
	if start < 0 || end < start || json.Unmarshal([]byte(text[start:end+1]), &v) != nil ||
		v.Outcome != "allow" && v.Outcome != "deny" {
		return Verdict{}, false
	}
	for _, level := range []*string{&v.RiskLevel, &v.UserAuthorization} {
		if !slices.Contains([]string{"unknown", "low", "medium", "high", "critical"}, *level) {
			*level = ""
		}
	}
	return v, true
}
