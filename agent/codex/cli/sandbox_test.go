//go:build unix

package cli_test

import (
	"testing"

	"jevctl/agent/codex/cli"
)

func TestRightsThatHidePartOfAProject(t *testing.T) {
	for entry, want := range map[string]bool{
		`{"path":{"path":"/work/app/.git"},"access":"read"}`:                     false,
		`{"path":{"path":"/work/app/.env"},"access":"deny"}`:                     true,
		`{"path":{"path":"/work/app/.env"},"access":"none"}`:                     true,
		`{"path":{"path":"/work/other"},"access":"deny"}`:                        false,
		`{"path":{"pattern":"/work/app/**/*.env"},"access":"deny"}`:              true,
		`{"path":{"pattern":"/work/a*/key"},"access":"deny"}`:                    true,
		`{"path":{"pattern":"/work/other/*"},"access":"deny"}`:                   false,
		`{"path":{"pattern":"*.pem"},"access":"deny"}`:                           true,
		`{"path":{"value":{"kind":"slash_tmp"}},"access":"deny"}`:                false,
		`{"path":{"value":{"kind":"project_roots"}},"access":"deny"}`:            true,
		`{"path":{"type":"a kind that Codex adds later"},"access":"restricted"}`: true,
	} {
		rights, err := cli.ThreadRights(`{"type":"managed","file_system":{"entries":[`+entry+`]}}`, "/work/app", false)
		if got := rights.Hides("/work/app"); err != nil || got != want {
			t.Errorf("%s: got %v (%v)", entry, got, err)
		}
	}
}
