package rollout

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const guardianMeta = `,"source":{"subagent":{"other":"guardian"}}`

// saveThread writes the entries, each a type and a payload, where Codex keeps a running thread.
func saveThread(t testing.TB, home, id string, entries ...string) {
	t.Helper()
	var text strings.Builder
	for _, entry := range entries {
		kind, payload, _ := strings.Cut(entry, " ")
		text.WriteString(`{"timestamp":"2026-05-01T00:00:00.000Z","type":"` + kind + `","payload":` + payload + "}\n")
	}
	folder := filepath.Join(home, "sessions", "2026", "05", "01")
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "rollout-2026-05-01-"+id+".jsonl"), []byte(text.String()), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestAReviewAndItsPolicyAreFoundInTheReviewersThread(t *testing.T) {
	home := t.TempDir()
	reviewer := func(id, policy string) {
		entries := []string{`session_meta {"base_instructions":{"text":"` + policy + `"}` + guardianMeta + `}`}
		for _, turn := range []string{"one", "two", "three"} {
			entries = append(entries, `turn_context {"turn_id":"`+turn+`"}`,
				`response_item {"type":"message","role":"user","content":[{"type":"input_text","text":"`+id+turn+`"}]}`,
				`response_item {"type":"message","role":"assistant","content":[{"type":"output_text","text":"allow"}]}`, `token_usage_record {}`)
		}
		saveThread(t, home, id, entries...)
	}
	reviewer("a1", "old policy")
	reviewer("b2", "new policy")
	saveThread(t, home, "c3", `session_meta {"source":"cli","base_instructions":{"text":"the agent's"}}`)
	files, err := List(home)
	if policy := GuardianPolicy(files); err != nil || policy != "new policy" {
		t.Errorf("the policy is %q, %v", policy, err)
	}
	if got := FindReview(files, "a1", "two"); len(got) != 2 || got[0][0].Text != "a1one" || got[1][0].Text != "a1two" {
		t.Errorf("got %v", got)
	}
	for _, missing := range [][2]string{{"a1", "four"}, {"d4", "one"}, {"", "one"}} {
		if got := FindReview(files, missing[0], missing[1]); got != nil {
			t.Errorf("%v: %v", missing, got)
		}
	}
}
