package installer

import (
	"errors"
	"fmt"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/installer/hooksedit"
	"jevctl/installer/plan"
)

const receiptVersion = 1

// receipt is what a rollback cannot tell from Codex's files alone. It is always
// written before the change that it describes. A rollback without it still
// removes our entries, but may not give back the very same bytes.
type receipt struct {
	SchemaVersion int `json:"schema_version"`
	// NoConfig is set if Codex had no config.toml.
	NoConfig bool `json:"no_config,omitzero"`
	// NoDotenv is set if Codex had no .env.
	NoDotenv bool `json:"no_dotenv,omitzero"`
	// BaseURL is the earlier openai_base_url as it was spelled.
	BaseURL string            `json:"base_url,omitempty"`
	Hooks   hooksedit.Earlier `json:"hooks"`
	// StaleTrust holds the trust tables that hooks of the past had left.
	StaleTrust map[string]string `json:"stale_trust,omitempty"`
	// NewFolders are folders of Codex's that we created, deepest first.
	NewFolders []string `json:"new_folders,omitempty"`
	// Defaults are the keys that `router enable` set.
	Defaults []replacedDefault `json:"defaults,omitempty"`
	// CodexSource is the checkout that `install --codex-src` patched.
	CodexSource string `json:"codex_source,omitempty"`

	// chained is set, and never stored, while Codex calls another tool that forwards to our proxy.
	chained bool
}

func receiptPath(h home.Home) string { return h.Path("rollback.json") }

// readReceipt takes a missing or damaged receipt for an empty one.
func readReceipt(h home.Home) (receipt, error) {
	var r receipt
	data, err := plan.Read(receiptPath(h))
	if unusable := home.DecodeJSON(data, &r, &r.SchemaVersion, receiptVersion); errors.Is(unusable, home.ErrNewer) {
		return receipt{}, hint.With(fmt.Errorf("%s: %w", receiptPath(h), unusable), "run %s instead", h.Binary())
	} else if unusable != nil {
		r = receipt{}
	}
	r.SchemaVersion = receiptVersion
	return r, err
}

// requireReceipt is readReceipt for a change that only makes sense once installed.
func requireReceipt(h home.Home) (receipt, error) {
	if !Installed(h) {
		return receipt{}, hint.With(home.ErrNotInstalled, "run `jevctl install --apply`")
	}
	return readReceipt(h)
}
