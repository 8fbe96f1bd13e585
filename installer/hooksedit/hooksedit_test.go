package hooksedit_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"jevctl/installer/hooksedit"
	"jevctl/installer/hooksedit/hookstest"
)

func ours(command string) bool { return command == "ours" }

func wanted() []hooksedit.Hook {
	return []hooksedit.Hook{
		{Event: "SessionStart", Command: "ours", Timeout: 3},
		{Event: "Stop", Command: "ours", StatusMessage: "<busy>"},
	}
}

type failer interface{ Fatalf(string, ...any) }

func sync(t failer, src []byte, want []hooksedit.Hook, earlier hooksedit.Earlier) []byte {
	out, err := hooksedit.Sync(src, want, ours, earlier)
	if err != nil {
		t.Fatalf("%v in %q", err, src)
	}
	return out
}

// positions describes the hooks that match.
func positions(t failer, src []byte, mine bool) (list []string) {
	all, err := hooksedit.List(src)
	if err != nil {
		t.Fatalf("%v in %q", err, src)
	}
	for _, p := range all {
		if ours(p.Command) == mine {
			list = append(list, fmt.Sprint(p.Hook, p.Group, p.Handler))
		}
	}
	return list
}

func checkRoundTrip(t failer, src []byte) {
	earlier, err := hooksedit.Remember(src)
	if err != nil {
		t.Fatalf("%v", err)
	}
	added := sync(t, src, wanted(), earlier)
	if len(positions(t, added, true)) != 2 || !slices.Equal(positions(t, added, false), positions(t, src, false)) {
		t.Fatalf("ours are missing, or theirs moved, in %s", added)
	}
	if again := sync(t, added, wanted(), earlier); !bytes.Equal(again, added) {
		t.Fatalf("a second run changed %s into %s", added, again)
	}
	if back := sync(t, added, nil, earlier); !bytes.Equal(back, src) || (back == nil) != (src == nil) {
		t.Fatalf("got\n%q\nwant\n%q", back, src)
	}
}

func TestAddThenRemoveIsTheIdentity(t *testing.T) {
	for _, src := range [][]byte{nil, {}, []byte("\ufeff\r\n")} {
		checkRoundTrip(t, src)
	}
	rapid.Check(t, func(t *rapid.T) { checkRoundTrip(t, []byte(hookstest.Document().Draw(t, "doc"))) })
}

func TestAdditionsLookLikeTheRest(t *testing.T) {
	got := sync(t, []byte("{\r\n\t\"hooks\": {}\r\n}"), wanted()[1:], hooksedit.Earlier{})
	want := `{
	"hooks": {
		"Stop": [
			{"hooks": [{"type": "command", "command": "ours", "statusMessage": "<busy>"}]}
		]
	}
}`
	if string(got) != strings.ReplaceAll(want, "\n", "\r\n") {
		t.Errorf("got %s", got)
	}
}

func TestOursAreUpdatedInPlaceAndRemovedFromSharedGroups(t *testing.T) {
	const file = `{"hooks":{"Stop":[{"hooks":[%s{"command":"a"}]},%s{"hooks":[{"command":"b"}]}]}}`
	src := fmt.Appendf(nil, file, `{"command":"ours","timeout":1},`, `{"hooks":[{"command":"ours"}]},`)
	got := sync(t, src, wanted()[1:], hooksedit.Earlier{})
	if want := fmt.Sprintf(file, `{"type":"command","command":"ours","statusMessage":"<busy>"},`, ""); string(got) != want {
		t.Errorf("updated: %s", got)
	}
	if got := sync(t, src, nil, hooksedit.Earlier{}); string(got) != fmt.Sprintf(file, "", "") {
		t.Errorf("removed: %s", got)
	}
}

func TestWhatCodexCannotReadIsRefusedWithItsLine(t *testing.T) {
	for src, want := range map[string]string{
		"{\n// note\n}":                 "line 2: invalid character '/'",
		"{\n\"a\": 1,\n\"a\": 2}":       "line 3: duplicate",
		"{\"hooks\": {\n\"Stop\": [],}": "line 2",
		"\n[]":                          "line 2: the file must hold an object",
		"{\n\"hooks\": []}":             `line 2: "hooks" must be an object`,
		"{\"hooks\": {\n\"Stop\": {}}}": `line 2: "Stop" must be an array`,
		"\xff\xfe{\x00":                 "UTF-16",
		strings.Repeat("[", 1e6):        "line 1",
	} {
		if _, err := hooksedit.Sync([]byte(src), wanted(), ours, hooksedit.Earlier{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.200v, want %q", src, err, want)
		}
	}
}

func FuzzSync(f *testing.F) {
	f.Add([]byte(`{"hooks":{"Stop":[{"hooks":[{"command":"a"},null]}, 1 ]}}`))
	f.Fuzz(func(t *testing.T, src []byte) {
		if _, err := hooksedit.List(src); err == nil && len(positions(t, src, true)) == 0 {
			checkRoundTrip(t, src)
		}
	})
}

func BenchmarkAddThenRemove(b *testing.B) {
	for _, n := range []int{20, 2000, 20000} {
		groups := strings.Repeat(`{"hooks": [{"type": "command", "command": "theirs"}]},`, n)
		src := []byte(`{"hooks": {"Stop": [` + groups + `{}]}}`)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				sync(b, sync(b, src, wanted(), hooksedit.Earlier{}), nil, hooksedit.Earlier{})
			}
		})
	}
}
