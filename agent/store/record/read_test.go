package record

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	usual "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func taskIDs(t testing.TB, dir string, period Period) (ids []string, skipped Skipped) {
	t.Helper()
	skipped, err := Read(dir, period, func(r Record) {
		if call, ok := r.(*Call); ok {
			ids = append(ids, call.TaskID)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if period == (Period{}) {
		var backward []string
		err := ReadBackward(dir, func(r Record) bool {
			if call, ok := r.(*Call); ok {
				backward = append(backward, call.TaskID)
			}
			return true
		})
		if slices.Reverse(backward); err != nil || !slices.Equal(backward, ids) {
			t.Errorf("%d calls forward, and %d others backward (%v)", len(ids), len(backward), err)
		}
	}
	return ids, skipped
}

func logOf(t testing.TB, text string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "2027-01-02.jsonl"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func callLine(id string) string {
	return `{"schema_version":1,"kind":"call","time":"2027-01-02T10:00:00Z","task_id":"` + id + `"}`
}

func TestReadPassesOverWhatItCannotUse(t *testing.T) {
	ids, skipped := taskIDs(t, logOf(t, strings.Join([]string{
		"\ufeff" + callLine("bom") + "\r",
		"",
		callLine("torn")[:70],
		`{"later":{"x":[1]},"time":"2027-01-02T10:00:00Z","task_id":"reordered","kind":"call","schema_version":1}`,
		`{"schema_version":1,"kind":"dream","time":"2027-01-02T10:00:00Z"}`,
		`{"schema_version":2,"kind":"call","time":"2027-01-02T10:00:00Z"}`,
		`{"schema_version":1,"kind":"call"}`,
		strings.Repeat("\x00", 3*batchSize),
		callLine("unended"),
	}, "\n")), Period{})
	if want := []string{"bom", "reordered", "unended"}; !slices.Equal(ids, want) {
		t.Errorf("got %q, want %q", ids, want)
	}
	if want := (Skipped{Damaged: 3, Newer: 2}); skipped != want {
		t.Errorf("got %+v, want %+v", skipped, want)
	}
}

func TestOnlyExactNamesAndSoundTextAreRead(t *testing.T) {
	with := func(id, members string) string { return strings.TrimSuffix(callLine(id), "}") + "," + members + "}" }
	ids, skipped := taskIDs(t, logOf(t, strings.Join([]string{
		with("other case", `"TASK_ID":"x","Mode":7,"Schema_Version":2`),
		with("x", `"task_id":"repeated"`),
		with("nulls", `"model_input_tokens":null,"alias":null,"limits":null,"switched":null`),
		with("unknown number", `"later":1e999`),
		with("too large", `"model_input_tokens":9223372036854775808`),
		with("too large", `"wait_ms":1e999`),
		with("no count", `"model_input_tokens":1.5`),
		callLine("not UTF-8: \xff"),
		callLine("one") + callLine("line"),
	}, "\n")), Period{})
	if want := []string{"other case", "repeated", "nulls", "unknown number"}; !slices.Equal(ids, want) || skipped != (Skipped{Damaged: 5}) {
		t.Errorf("got %q and %+v", ids, skipped)
	}
}

func TestALineNestedWithoutEndIsPassedOver(t *testing.T) {
	ids, _ := taskIDs(t, logOf(t, callLine("whole")+"\n"+`{"kind":"call","x":`+strings.Repeat("[", 10<<20)), Period{})
	if !slices.Equal(ids, []string{"whole"}) {
		t.Errorf("got %q", ids)
	}
}

func TestReadKeepsTheOrderOfALongLog(t *testing.T) {
	var text strings.Builder
	var want []string
	for i := 0; text.Len() < 5*batchSize; i++ {
		want = append(want, strconv.Itoa(i))
		text.WriteString(callLine(want[i]) + "\n")
	}
	if got, _ := taskIDs(t, logOf(t, text.String()), Period{}); !slices.Equal(got, want) {
		t.Errorf("got %d records, want %d in order", len(got), len(want))
	}
}

func TestReadKindIsNotMisledByAValue(t *testing.T) {
	dir := logOf(t, callLine("review")+"\n"+`{"schema_version": 1, "kind": "review", "time": "2027-01-02T10:00:00Z", "review_id": "r"}`)
	var ids []string
	if err := ReadKind(dir, Period{}, func(r *Review) { ids = append(ids, r.ReviewID) }); err != nil || !slices.Equal(ids, []string{"r"}) {
		t.Errorf("got %q (%v)", ids, err)
	}
}

func TestReadByPeriod(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "records")
	if ids, _ := taskIDs(t, dir, Period{}); ids != nil {
		t.Errorf("a missing folder gave %q", ids)
	}
	// Ten hours east of UTC, a local day spans two files.
	now := time.Date(2027, 1, 9, 12, 0, 0, 0, time.FixedZone("", 10*3600))
	log := NewLog(dir)
	for _, hours := range []int{-200, -37, -36, -13, -12, -1} {
		log.Append(&Call{Header: Header{Time: now.Add(time.Duration(hours) * time.Hour)}, TaskID: strconv.Itoa(hours)})
	}
	for ends, want := range map[[2]string]string{
		{"all", ""}:                  "-200 -37 -36 -13 -12 -1",
		{"1w", ""}:                   "-37 -36 -13 -12 -1",
		{"7D", "12h"}:                "-37 -36 -13",
		{"today", ""}:                "-12 -1",
		{"yesterday", "2027-01-08"}:  "-36 -13",
		{"", "2027-01-07T14:00:00Z"}: "-200 -37",
	} {
		period, err := ParsePeriod(ends[0], ends[1], now)
		if err != nil {
			t.Fatal(err)
		}
		if ids, _ := taskIDs(t, dir, period); strings.Join(ids, " ") != want {
			t.Errorf("%q: got %q, want %q", ends, ids, want)
		}
	}
	for _, ends := range [][2]string{{"01/02/2027", ""}, {"3m", ""}, {"7", ""}, {"-7d", ""}, {"today", "7d"}} {
		if _, err := ParsePeriod(ends[0], ends[1], now); err == nil {
			t.Errorf("%q was accepted", ends)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(callLine("a")[:50])
	f.Add(`{"schema_version":1,"kind":"review","time":"2027-01-02T10:00:00Z","jev_input_tokens":1e99}`)
	f.Fuzz(func(t *testing.T, damage string) {
		ids, _ := taskIDs(t, logOf(t, damage+"\n"+callLine("whole")+"\n"), Period{})
		if !slices.Contains(ids, "whole") {
			t.Errorf("%q hid the next record", damage)
		}
	})
}

// BenchmarkDecode shows what the reader gains from a JSON library of its own.
func BenchmarkDecode(b *testing.B) {
	tokens, ms := new(int64(51_234)), new(1234.567)
	id := "01a2d71e-28e8-7692-0001-000000000001"
	line, _ := usual.Marshal(Call{
		Header: Header{SchemaVersion, KindCall, time.Now()}, TaskID: id, SessionID: id, ThreadID: id, TurnID: id, ResponseID: id,
		CallKind: "main", StepType: "tool_step", Transport: "websocket", Mode: ModeActive, RouteSource: SourceJev, Status: StatusCompleted,
		PolicyVersion: "turn-2", QuestionSchemaVersion: "route-2", EligiblePairs: []string{"terra:medium", "sol:high", "luna:medium"},
		AskedModel: "gpt-6.1-terra", AskedEffort: "medium", ActualModel: "gpt-6-luna", ActualEffort: "medium", Tier: "luna",
		Usage:  Usage{Input: tokens, Cached: tokens, CacheWrite: tokens, Output: tokens, Reasoning: tokens},
		WaitMS: ms, FirstEventMS: ms, LatencyMS: ms, HTTPStatus: 200,
	})
	b.Run("reader", func(b *testing.B) {
		for b.Loop() {
			decode(line, new(Skipped)).(*Call).Recycle()
		}
	})
	b.Run("usual library", func(b *testing.B) {
		for call := new(Call); b.Loop(); *call = (Call{}) {
			if err := usual.Unmarshal(line, call, jsontext.AllowDuplicateNames(true)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
