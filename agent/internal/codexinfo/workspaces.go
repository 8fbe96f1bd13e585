package codexinfo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/singleflight"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
)

// Workspaces knows where each ChatGPT account's model calls must go. Codex applies that
// rule only to its own backend, so behind a proxy it would be lost. Like Codex, Workspaces
// asks the backend with the call's own login, which it does not keep.
type Workspaces struct {
	path string
	// backend is Codex's chatgpt_base_url, or "" if Codex would not apply the rule to our upstream.
	backend string
	log     *slog.Logger

	// asking lets the calls of one login share a question, and its failure.
	asking singleflight.Group

	mu     sync.Mutex
	file   workspacesFile
	checks map[string]workspaceCheck
}

type workspacesFile struct {
	SchemaVersion int `json:"schema_version"`
	// Accounts is keyed by a hash of the account id.
	Accounts map[string]codex.Residency `json:"accounts"`
}

// workspaceCheck is the latest question about an account.
type workspaceCheck struct {
	at     time.Time
	failed bool
}

// NewWorkspaces starts from what was stored, so that calls flow even when the backend does not answer.
func NewWorkspaces(h home.Home, m home.Manifest, log *slog.Logger) *Workspaces {
	w := &Workspaces{path: h.Path("workspaces.json"), log: log, checks: map[string]workspaceCheck{}}
	if data, _ := os.ReadFile(w.path); json.Unmarshal(data, &w.file) != nil || w.file.Accounts == nil {
		w.file = workspacesFile{SchemaVersion: 1, Accounts: map[string]codex.Residency{}}
	}
	backend, upstream := chatGPTBaseURL(h), origin(m.Upstream.ChatGPT)
	if upstream == origin(codex.DefaultChatGPTURL) || upstream == origin(backend) { // any other is a gateway of the user's
		w.backend = backend
	}
	return w
}

// chatGPTBaseURL gives an administrator's files and the user's the order that Codex gives them.
func chatGPTBaseURL(h home.Home) string {
	managed := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(usercodex.SystemFolder(), name))
		config, _ := usercodex.ParseConfig(text)
		return config.ChatGPTBaseURL
	}
	config, _ := usercodex.ReadConfig(h) // Codex does not start with a file that cannot be read
	return cmp.Or(managed("requirements.toml"), managed("managed_config.toml"), config.ChatGPTBaseURL, managed("config.toml"),
		strings.TrimSuffix(codex.DefaultChatGPTURL, "/codex"))
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Scheme+"://"+u.Host), ":443")
}

// Residency asks the backend when its last answer for the account is old. If that fails
// the last answer stands. Without one only a login that has no region goes ahead.
func (w *Workspaces) Residency(ctx context.Context, header http.Header, upstream http.RoundTripper) (codex.Residency, error) {
	if w.backend == "" {
		return codex.Residency{}, nil
	}
	answer, err, _ := w.asking.Do(codex.AccountID(header)+" "+header.Get("Authorization"), func() (any, error) {
		return w.lookUp(context.WithoutCancel(ctx), header, upstream)
	})
	return answer.(codex.Residency), err //nolint:forcetypeassert // it is lookUp's
}

func (w *Workspaces) lookUp(ctx context.Context, header http.Header, upstream http.RoundTripper) (codex.Residency, error) {
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(codex.AccountID(header))))
	w.mu.Lock()
	last, known := w.file.Accounts[key]
	check := w.checks[key]
	w.mu.Unlock()

	life, timeout, anywhere := 15*time.Minute, 15*time.Second, codex.HasNoRegion(header)
	if anywhere {
		life = 24 * time.Hour
	}
	if check.failed {
		life /= 15
	}
	now := time.Now().Round(0) // without the monotonic clock, which stands still while a laptop sleeps
	lastStands := known || anywhere
	if lastStands {
		if now.Sub(check.at) < life {
			return last, nil
		}
		timeout = 3 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	residency, err := w.ask(ctx, header, upstream)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.checks[key] = workspaceCheck{at: now, failed: err != nil}
	switch {
	case err != nil && lastStands:
		w.log.Warn("the workspace's region could not be checked, so the last answer stands", "error", err)
		return last, nil
	case err == nil && (!known || residency != last):
		w.file.Accounts[key] = residency
		// A forwarder that outlives `rollback --purge` must not bring the home back.
		if _, err := os.Stat(filepath.Dir(w.path)); err == nil {
			_ = home.WriteJSON(w.path, w.file) // the next agent can ask again
		}
	}
	return residency, err
}

// ask returns a *proxy.Refusal if it fails, with the status that makes Codex renew its login, retry or stop.
func (w *Workspaces) ask(ctx context.Context, login http.Header, upstream http.RoundTripper) (codex.Residency, error) {
	fail := func(status int, cause any) (codex.Residency, error) {
		return codex.Residency{}, &proxy.Refusal{
			Status:  status,
			Problem: fmt.Sprintf("the call was not sent, because this ChatGPT workspace may keep its data in one region and %s did not say which: %v", origin(w.backend), cause),
			Next:    "try again, or run `jevctl service stop` and restart Codex to work without jevctl",
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, codex.AccountsURL(w.backend), nil)
	if err != nil {
		return fail(http.StatusBadRequest, err)
	}
	for _, name := range []string{"Authorization", "Chatgpt-Account-Id", "X-Openai-Fedramp", "User-Agent", "Originator"} {
		req.Header[name] = login[name]
	}
	resp, err := upstream.RoundTrip(req)
	if err != nil {
		return fail(http.StatusBadGateway, err)
	}
	defer resp.Body.Close()
	const maxAnswer = 4 << 20
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		return fail(http.StatusUnauthorized, resp.Status)
	case proxy.Challenged(resp):
		return fail(http.StatusBadGateway, "Cloudflare answered with a challenge")
	case resp.StatusCode != http.StatusOK:
		return fail(http.StatusBadGateway, resp.Status)
	case err != nil:
		return fail(http.StatusBadGateway, err)
	}
	residency, err := codex.ReadResidency(answer, codex.AccountID(login))
	if err != nil {
		return fail(http.StatusBadRequest, err)
	}
	residency.Origin = cmp.Or(residency.Origin, origin(w.backend))
	return residency, nil
}
