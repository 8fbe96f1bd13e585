package codexinfo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"jevctl/agent/codex/cli"
)

func TestUnmanagedNeverRestsOnAnOldAnswer(t *testing.T) {
	login := func(t *testing.T, h *Host) {
		path, soon := filepath.Join(h.codexHome, "auth.json"), time.Now().Add(time.Minute)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, soon, soon)); err != nil {
			t.Fatal(err)
		}
	}
	pause := func(_ *testing.T, h *Host) { h.requirements.latest.triedAt = time.Now().Add(-2 * time.Hour) }
	for name, c := range map[string]struct {
		event        func(*testing.T, *Host)
		requirements *cli.Requirements
		err          error
	}{
		"managed after a login":    {login, &cli.Requirements{}, nil},
		"managed after a pause":    {pause, &cli.Requirements{}, nil},
		"unreadable after a pause": {pause, nil, errors.New("no answer")},
	} {
		t.Run(name, func(t *testing.T) {
			changed := false
			h := &Host{codexHome: t.TempDir()}
			h.requirements = testFact(t, func(context.Context) (*cli.Requirements, error) {
				if changed {
					return c.requirements, c.err
				}
				return nil, nil
			})
			if !h.Unmanaged(t.Context()) {
				t.Fatal("a Codex with no requirements counts as managed")
			}
			changed = true
			if c.event(t, h); h.Unmanaged(t.Context()) {
				t.Error("the old answer was used")
			}
		})
	}
}
