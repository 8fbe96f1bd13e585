package codexinfo

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"jevctl/agent/store/usercodex"
)

// Unmanaged reports whether Codex is known to be under no administrator's requirements.
// A yes can skip a mandatory review, so unlike Models it never rests on an old answer:
// it waits for a new one after a login or a long pause.
func (h *Host) Unmanaged(ctx context.Context) bool {
	if _, err := os.Stat(filepath.Join(usercodex.SystemFolder(), "requirements.toml")); err == nil {
		return false
	}
	f := h.requirements
	f.mu.Lock()
	// Round drops the monotonic clock, which stands still while a laptop sleeps.
	asked := f.triedAt.Round(0)
	f.mu.Unlock()
	login, err := os.Stat(filepath.Join(h.codexHome, "auth.json"))
	if time.Since(asked).Abs() > f.life || err == nil && login.ModTime().After(asked) {
		select {
		case <-f.renew():
		case <-ctx.Done():
			return false
		}
	}
	f.get(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.known && f.failures == 0 && f.value == nil
}
