package codexinfo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
)

// ErrUnresolved is the one case in which a call is refused: sending it could break a data-residency rule.
var ErrUnresolved = errors.New("this ChatGPT workspace may keep its data in one region, and Codex has not told jevctl which, " +
	"so the call was not sent. Run `jevctl doctor` to see why, or `jevctl rollback` and restart Codex to work without jevctl")

// Workspaces knows where each ChatGPT account's model calls must go. Codex applies that
// rule only to its own backend, so behind a proxy it would be lost.
type Workspaces struct {
	path    string
	applies bool
	latest  *fact[struct{}]
	first   sync.Once // a personal account waits once, and not at each failed refresh

	mu   sync.Mutex
	file workspacesFile
}

type workspacesFile struct {
	SchemaVersion int `json:"schema_version"`
	// Accounts is keyed by a hash of the account id.
	Accounts map[string]codex.Residency `json:"accounts"`
}

// NewWorkspaces starts from what was stored, so that calls flow even when Codex cannot be run.
func NewWorkspaces(ctx context.Context, h home.Home, m home.Manifest, log *slog.Logger) *Workspaces {
	w := &Workspaces{path: h.Path("workspaces.json"), applies: ownBackend(h, m.Upstream.ChatGPT)}
	if data, _ := os.ReadFile(w.path); json.Unmarshal(data, &w.file) != nil || w.file.Accounts == nil {
		w.file = workspacesFile{SchemaVersion: 1, Accounts: map[string]codex.Residency{}}
	}
	w.latest = newFact(ctx, log, "the workspace's routing", 15*time.Minute, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, w.learn(ctx, usercodex.Find(h))
	})
	return w
}

// ownBackend reports whether Codex, calling upstream itself, would apply workspace routing.
// It does not for a gateway of the user's.
func ownBackend(h home.Home, upstream string) bool {
	config, _ := usercodex.ReadConfig(h) // Codex does not start with a file that cannot be read
	return origin(upstream) == origin(codex.DefaultChatGPTURL) || origin(upstream) == origin(config.ChatGPTBaseURL)
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Scheme+"://"+u.Host), ":443")
}

// Residency waits only for an account that has never been resolved. If that fails, a
// personal account goes ahead, having no region to keep to.
func (w *Workspaces) Residency(ctx context.Context, header http.Header) (codex.Residency, error) {
	if !w.applies {
		return codex.Residency{}, nil
	}
	account := codex.AccountID(header)
	if residency, known := w.stored(account); known {
		w.latest.refresh()
		return residency, nil
	}
	if codex.PersonalPlan(header) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		w.first.Do(func() { w.latest.get(ctx) })
		residency, _ := w.stored(account)
		w.latest.refresh()
		return residency, nil
	}
	// A run that began earlier may have read the previous login, so there is a second chance.
	for range 2 {
		select {
		case <-w.latest.renew():
		case <-ctx.Done():
			return codex.Residency{}, ErrUnresolved
		}
		if residency, known := w.stored(account); known {
			return residency, nil
		}
	}
	return codex.Residency{}, ErrUnresolved
}

func accountKey(id string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(id))) }

func (w *Workspaces) stored(account string) (codex.Residency, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	residency, known := w.file.Accounts[accountKey(account)]
	return residency, known
}

func (w *Workspaces) learn(ctx context.Context, program cli.Codex) error {
	server, err := program.StartAppServer(ctx)
	if err != nil {
		return err
	}
	defer server.Close()
	account, err := server.Account(ctx)
	if err != nil {
		return err
	}
	if account.Routing == nil {
		return errors.New("no workspace routing in Codex's answer")
	}
	constraint := func(value string) string { return strings.TrimPrefix(value, cli.NoConstraint) }
	residency := codex.Residency{Origin: constraint(account.Routing.BackendOrigin), Region: constraint(account.Routing.Override)}

	w.mu.Lock()
	defer w.mu.Unlock()
	key := accountKey(account.Routing.AccountID)
	if old, known := w.file.Accounts[key]; known && old == residency {
		return nil
	}
	w.file.Accounts[key] = residency
	// A forwarder that outlives `rollback --purge` must not bring the home back.
	if _, err := os.Stat(filepath.Dir(w.path)); err != nil {
		return nil
	}
	return home.WriteJSON(w.path, w.file)
}
