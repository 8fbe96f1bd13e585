package verify

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"jevctl/agent/util/bounded"
)

// clip shortens text to about limit bytes. It favours the end, where test runners sum up.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/3]+bounded.Gap+text[len(text)-limit*2/3:], "")
}

// digest is a short hash of a list of texts.
func digest(texts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}
