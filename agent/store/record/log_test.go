package record_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jevctl/agent/store/record"
)

func logged(t *testing.T, dir string, day time.Time) []string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, record.FileName(day)))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")
}

var noon = record.Header{Time: time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)}

func TestRecordsWaitOutADiskThatRefusesThem(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "records")
	if err := os.WriteFile(dir, nil, 0o600); err != nil { // a file in the folder's place stops root too
		t.Fatal(err)
	}
	log := record.NewLog(dir)
	log.Append(&record.Call{Header: noon, TaskID: "first"})
	if log.Commit(&record.Review{Header: noon, TaskID: "refused"}) == nil || log.Flush() == nil {
		t.Fatal("a failed write was not reported")
	}
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	log.Append(&record.Call{Header: noon, TaskID: "second"})
	lines := logged(t, dir, noon.Time)
	if log.Flush() != nil || len(lines) != 2 || !strings.Contains(lines[0], "first") || !strings.Contains(lines[1], "second") {
		t.Errorf("got %q", lines)
	}
}

func TestATornLineDoesNotSwallowTheNextRecord(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, record.FileName(noon.Time)), []byte(`{"schema_ver`), 0o600); err != nil {
		t.Fatal(err)
	}
	record.NewLog(dir).Append(&record.Call{Header: noon})
	lines := logged(t, dir, noon.Time)
	if len(lines) != 2 || !strings.HasPrefix(lines[1], `{"schema_version":1,"kind":"call",`) || strings.Contains(lines[1], "tokens") {
		t.Errorf("got %q", lines)
	}
}
