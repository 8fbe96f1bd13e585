package codex_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"jevctl/agent/codex"
)

// FuzzReader reads a call after another of its thread, which must make no difference.
func FuzzReader(f *testing.F) {
	body := func(items ...string) []byte {
		return []byte(`{"model":"m","reasoning":{"effort":"low"},"input":[` + strings.Join(items, ",") + `]}`)
	}
	const update, image = `{"type":"configuration_update","reasoning":{"effort":"max"}}`, `{"role":"user","content":[{"type":"input_image"}]}`
	first := body(typed("t", "one"), update, image)
	f.Add(first, body(typed("t", "one"), update, image, typed("t", "two")))
	f.Add(first, body(typed("t", "one")))
	f.Add(first, body(typed("t", "one"), strings.Replace(update, "configuration_update", "configuration_other_", 1), image))
	f.Add(first, body(image, update))
	f.Add(first, first[:len(first)-20])
	f.Add(body("1"), body("12"))
	f.Fuzz(func(t *testing.T, earlier, later []byte) {
		reader, header := codex.NewReader(), http.Header{"Thread-Id": {"thread"}}
		_, _ = reader.ReadCall(header, earlier)
		got, _ := reader.ReadCall(header, later)
		if want, _ := codex.NewReader().ReadCall(header, later); !reflect.DeepEqual(got, want) {
			t.Fatalf("after %s, %s gave %+v", earlier, later, got)
		}
	})
}
