package tomlfile

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The lines collide often, so many of the documents are invalid.
func TestBatchesDecodeAsTheWholeDoes(t *testing.T) {
	line := rapid.SampledFrom([]string{
		"[a]", "[[a]]", "[a.b]", ` [ a . "b" ]`, "[[a.b]]", "[a.c]", "[a.b.c]", "[b.b]", "[b]", "# [a.b]", "oops",
		"a = {}", "a = 1", "a.c = 1", "b = 1", "b.c = 1", "c = {}", "s = '''\n[a.b]\n'''",
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, lines := range rapid.SliceOfN(rapid.SliceOfN(line, 0, 6), 30, 30).Draw(t, "documents") {
			text := []byte(strings.Join(lines, "\n"))
			want, err := decodeWhole(text)
			if got, ok := decodeInBatches(text, 3); ok && (err != nil || fmt.Sprint(got) != fmt.Sprint(want)) {
				t.Fatalf("%s\ngot %v, want %v, %v", text, got, want, err)
			}
		}
	})
}

func TestAConfigWithManyProjectsIsDecodedInBatches(t *testing.T) {
	text := []byte("\ufeffmodel = 'x'\n[projects]\n")
	for i := range 500 {
		text = fmt.Appendf(text, "[projects.\"/%d\"]\r\ntrust_level = 'trusted'\r\n", i)
	}
	if values, ok := decodeInBatches(text, 7); !ok || len(values["projects"].(map[string]any)) != 500 {
		t.Fatalf("got %v", values)
	}
	if _, err := Values(append(text, `[projects."/7"]`...)); err == nil || !strings.Contains(err.Error(), "line 1003") {
		t.Errorf("a table defined twice: %v", err)
	}
}
