package home

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"

	"jevctl/agent/codex"
	"jevctl/agent/util/hint"
)

// ManifestVersion is the format that this build writes.
const ManifestVersion = 1

// ErrNotInstalled means that there is no install manifest.
var ErrNotInstalled = errors.New("jevctl is not installed")

// Manifest holds all that forwarding needs, so that it survives a broken settings file.
type Manifest struct {
	SchemaVersion int      `json:"schema_version"`
	Port          int      `json:"port"`
	Token         string   `json:"token"`
	Upstream      Upstream `json:"upstream"`
	Codex         Codex    `json:"codex"`
	// Env is the user's outbound proxy and CA variables, which a service does not inherit.
	// The agent applies them to itself.
	Env map[string]string `json:"env,omitempty"`
	// Service is the kind of service that runs the agent, or empty if the user does.
	Service string `json:"service,omitempty"`
	// Stopped is set while Codex is meant to go straight upstream: after `service
	// stop`, and after a rollback, which keeps the manifest so that a later install
	// serves the URL that open threads still hold.
	Stopped bool `json:"stopped,omitzero"`
}

// Upstream is the base URL that each kind of login would have called without jevctl.
type Upstream struct {
	APIKey  string `json:"api_key"`
	ChatGPT string `json:"chatgpt"`
}

// Codex says how to run the user's Codex from a service, which has a stock PATH.
type Codex struct {
	// Program is empty when Codex was not installed yet.
	Program string `json:"program,omitempty"`
	// Path is the user's PATH, on which Codex's launcher finds Node.
	Path string `json:"path,omitempty"`
}

// Address is where the proxy listens.
func (m Manifest) Address() string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(m.Port))
}

// BaseURL is the value of Codex's openai_base_url.
func (m Manifest) BaseURL() string {
	return "http://" + m.Address() + "/" + m.Token + codex.BackendPath
}

// ReadManifest returns ErrNotInstalled when there is none.
func (h Home) ReadManifest() (Manifest, error) {
	const repair = "run `jevctl install --apply`"
	var m Manifest
	err := ReadJSON(h.Manifest(), &m, &m.SchemaVersion, ManifestVersion)
	_, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return m, hint.With(ErrNotInstalled, repair)
	case unreadable:
		return m, err
	case errors.Is(err, ErrNewer):
		return m, hint.With(err, "use that version")
	case err != nil:
		return m, hint.With(err, repair)
	case m.Port == 0 || m.Token == "" || m.Upstream.APIKey == "" || m.Upstream.ChatGPT == "":
		return m, hint.With(fmt.Errorf("%s: the port, token or upstream is missing", h.Manifest()), repair)
	}
	return m, nil
}
