package installer

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"jevctl/agent/hint"
)

// CheckLoopback returns an error if this shell's variables would have Codex send
// its calls for our proxy to an outbound one. Unlike most clients, Codex makes
// no exception for loopback, and for a WebSocket it reads neither "localhost"
// nor "127.0.0.0/8" as covering our address.
func CheckLoopback() error {
	exempt := cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
	for entry := range strings.SplitSeq(exempt, ",") {
		if entry = strings.TrimSpace(entry); entry == "*" || entry == "127.0.0.1" {
			return nil
		}
	}
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"} {
		if os.Getenv(name) != "" {
			return hint.With(fmt.Errorf("%s is set and NO_PROXY does not list 127.0.0.1, so Codex sends its calls there and not to jevctl", name),
				"put `export NO_PROXY=%s` in your shell's start-up file", strings.TrimPrefix(exempt+",127.0.0.1", ","))
		}
	}
	return nil
}
