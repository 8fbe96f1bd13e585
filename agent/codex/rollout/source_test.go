package rollout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLatestFoldersReadsOnlyTheEnd(t *testing.T) {
	file := File{filepath.Join(t.TempDir(), "rollout.jsonl")}
	text := `{"type":"turn_context","payload":{"cwd":"/old"}}
{"type":"response_item","payload":{"type":"function_call_output","output":"` + strings.Repeat("x", 2<<20) + `"}}
{"type":"turn_context","payload":{"cwd":"/new","permission_profile":{"file_system":{"entries":[` +
		`{"access":"read","path":{"path":"/read"}},{"access":"write","path":{"path":"/added"}}]}}}}`
	if err := os.WriteFile(file.Path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if all, latest := file.Folders(), file.LatestFolders(); !slices.Equal(all, []string{"/old", "/new", "/added"}) || !slices.Equal(latest, all[1:]) {
		t.Errorf("all %q, latest %q", all, latest)
	}
}
