package compare

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
)

// folder is where the comparison keeps its runs. Its name is a hash of the
// conditions, and is short because the path of a socket is limited.
func (c *Comparison) folder(h home.Home) (string, error) {
	named := func(conditions []byte) string {
		sum := sha256.Sum256(conditions)
		return h.Path("comparisons", hex.EncodeToString(sum[:5]))
	}
	if text, err := c.firstReleaseConditions(); err == nil && c.Baseline.Model == c.Settings.Router.Tiers.Terra.Model {
		if _, err := os.Stat(named(text)); err == nil {
			return named(text), nil
		}
	}
	text, err := toml.Marshal(c.Conditions)
	return named(text), err
}

// firstReleaseConditions is the text that the first release hashed, so that the runs
// which a user has paid for are found after an upgrade. Its baseline was always terra.
func (c *Comparison) firstReleaseConditions() ([]byte, error) {
	type router struct {
		Mode           config.Mode     `toml:"mode"`
		Send           config.Send     `toml:"send"`
		Scope          config.Scope    `toml:"scope"`
		MinProbability float64         `toml:"min_probability"`
		Timeout        config.Duration `toml:"timeout"`
		Tiers          config.Tiers    `toml:"tiers"`
	}
	type settings struct {
		Enabled   bool           `toml:"enabled"`
		Privacy   config.Privacy `toml:"privacy"`
		Jev       config.Jev     `toml:"jev"`
		Keyring   config.Keyring `toml:"keyring"`
		Router    router         `toml:"router"`
		Preflight struct{}       `toml:"preflight"`
		Verify    config.Verify  `toml:"verify"`
	}
	s, r := c.Settings, c.Settings.Router
	text, err := toml.Marshal(struct {
		File         TaskFile
		Settings     settings
		CodexVersion string
	}{c.File, settings{
		Enabled: s.Enabled, Privacy: s.Privacy, Jev: s.Jev, Keyring: s.Keyring, Verify: s.Verify,
		Router: router{r.Mode, r.Send, r.Scope, r.MinProbability, r.Timeout, r.Tiers},
	}, c.CodexVersion})
	const header = "\n[Settings.preflight]\n"
	return bytes.Replace(text, []byte(header), []byte(header+firstReleasePreflight), 1), err
}

const firstReleasePreflight = `mode = 'shadow'
allow_remote_context = false
source = 'proxy'
allow_proxy_enforcement = false
observe = 'eligible'
fast_allow_tools = []
approved_policy_hashes = []
approved_question_hash = ''
enable_fast_deny = false
min_probability = 0.85
min_confidence = 0.75
max_hazard = 0.15
max_state_bytes = 64000
timeout = '1.8s'

`
