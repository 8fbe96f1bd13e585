package codex_test

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"jevctl/agent/codex"
)

var luna = codex.Pair{Model: "gpt-6-luna", Effort: "max"}

func read(t testing.TB, body string) *codex.Call {
	t.Helper()
	call, err := codex.NewReader().ReadCall(http.Header{}, []byte(body))
	if err != nil {
		t.Fatalf("ReadCall(%s): %v", body, err)
	}
	return call
}

func TestSpliceChangesOnlyThePair(t *testing.T) {
	const shape = "{ \"input\" : [ {\"text\":\"\\\"model\\\":\\\"x\\\" <&> \\u00e9\\\\\",\"model\":\"inner\"} ],\r\n" +
		`"mod\u0065l": %q, "big": 1e400, "reasoning":{"context":{"effort":"deep"}, "effort" :%q} }`
	got := slices.Concat(read(t, fmt.Sprintf(shape, "gpt-6.1-terra", "medium")).Splice(luna)...)
	if want := fmt.Sprintf(shape, luna.Model, luna.Effort); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEffortUpdatesOverrideTheTopLevelAndLeaveOnASwitch(t *testing.T) {
	update := func(effort string) string {
		return `{"type":"configuration_update","reasoning":{"effort":"` + effort + `"}}`
	}
	call := read(t, `{"model":"m","reasoning":{"effort":"low"},"input":[`+update("high")+`,{"type":"message"},`+update("medium")+`]}`)
	if call.Asked.Effort != "medium" {
		t.Errorf("the effort is %q, want the last update's", call.Asked.Effort)
	}
	const want = `{"model":"gpt-6-luna","reasoning":{"effort":"max"},"input":[{"type":"message"}]}`
	if got := slices.Concat(call.Splice(luna)...); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestRestartDropsThePreviousResponseWhereverItStands(t *testing.T) {
	members := []string{`"model":"m"`, `"reasoning":{"effort":"low"}`, `"input":[{"n":2}]`}
	for at := range len(members) + 1 {
		call := read(t, "{"+strings.Join(slices.Insert(slices.Clone(members), at, `"previous_response_id":"r1"`), ",")+"}")
		call = call.Continue(codex.History{codex.ReadItem([]byte(`{"n":1}`))}, nil)
		const want = `{"model":"m","reasoning":{"effort":"low"},"input":[{"n":1},{"n":2}]}`
		if got := slices.Concat(call.Restart(call.Asked)...); string(got) != want || call.PreviousResponseID != "r1" {
			t.Errorf("at %d: got %s", at, got)
		}
	}
}

func TestASpliceHoldsNothingFromBeyondTheBody(t *testing.T) {
	const body = `{"model":"m","reasoning":{"effort":"low"},"input":[]}`
	recycled := []byte(body + "another thread's text")
	call, err := codex.NewReader().ReadCall(http.Header{}, recycled[:len(body)])
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Concat(call.Restart(call.Asked)...); string(got) != body {
		t.Errorf("got %s", got)
	}
}

func TestAmbiguousBodiesAreRefused(t *testing.T) {
	for _, body := range []string{
		``, `[]`, `"model"`, `{"input":[]}`, `{"model":7}`, `{"model":"a"`, `{"model":"a"} {}`, `{"model":"a",}`,
		`{"model":"a","model":"b"}`, `{"model":"a","\u006dodel":"b"}`,
		`{"model":"a","reasoning":{"effort":"low","effort":"high"}}`, `{"model":"a","reasoning":{"effort":"low" "effort":"high"}}`,
		`{"model":"a","input":[{"type":"message","type":"configuration_update"}]}`,
		`{"model":"a","input":[` + strings.Repeat("0,", 200_001) + `0]}`,
		`{"model":"a","x":` + strings.Repeat("[", 1<<20),
	} {
		if _, err := codex.NewReader().ReadCall(http.Header{}, []byte(body)); !errors.Is(err, codex.ErrUnreadable) {
			t.Errorf("%.80s: got %v, want a refusal", body, err)
		}
	}
}

func TestSpliceHeaderKeepsTheServiceTier(t *testing.T) {
	header := http.Header{"X-Codex-Routing-Hint": {"model=gpt-6.1-terra;tier=priority"}}
	codex.SpliceHeader(header, "gpt-6-luna")
	if got := header.Get("X-Codex-Routing-Hint"); got != "model=gpt-6-luna;tier=priority" {
		t.Errorf("got %q", got)
	}
}

// agreesWithDecoder checks a splice against the same change made on a full decode, and reports whether it had one to check.
func agreesWithDecoder(t interface{ Fatalf(string, ...any) }, body []byte) bool {
	call, err := codex.NewReader().ReadCall(http.Header{}, body)
	if err != nil {
		return false
	}
	_, _, _ = call.Step(), call.Input.Prompts(""), call.Input.Folders()
	_ = call.Input.Step()
	if !call.Spliceable() || !jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return false
	}
	decode := func(text []byte) (value map[string]any) {
		decoder := stdjson.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return value
	}
	want := decode(body)
	want["model"], want["reasoning"].(map[string]any)["effort"] = luna.Model, luna.Effort
	if input, ok := want["input"].([]any); ok {
		want["input"] = slices.DeleteFunc(input, func(item any) bool {
			object, _ := item.(map[string]any)
			return object["type"] == "configuration_update"
		})
	}
	if spliced := slices.Concat(call.Splice(luna)...); !reflect.DeepEqual(decode(spliced), want) {
		t.Fatalf("%s\nbecame %s", body, spliced)
	}
	return true
}

func TestSpliceAgreesWithAFullDecode(t *testing.T) {
	space := rapid.SampledFrom([]string{"", "", " ", "\n\t"})
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{`\"`, `\\`, `\"model\":`, "}", "]", ",", "é", `\u0022`, "a"}), 0, 6),
		func(parts []string) string { return `"` + strings.Join(parts, "") + `"` })
	var value *rapid.Generator[string]
	inner := rapid.Deferred(func() *rapid.Generator[string] { return value })
	value = rapid.OneOf(text, text, rapid.SampledFrom([]string{"0", "-1.5e3", "null", "true", "{}", "[]"}),
		rapid.Map(inner, func(v string) string { return `[` + v + `]` }),
		rapid.Map(inner, func(v string) string { return `{"model":` + v + `,"effort":"x","content":[` + v + `]}` }))
	item := rapid.OneOf(value, rapid.Just(`{"reasoning":{"effort":"high"},"type":"configuration_update"}`))
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.Permutation([]string{
			`"model"` + space.Draw(t, "space") + `:"gpt-6.1-terra"`,
			`"reasoning":{"summary":` + value.Draw(t, "summary") + `,"effort":` + space.Draw(t, "space") + `"medium"}`,
			`"input":[` + strings.Join(rapid.SliceOfN(item, 0, 5).Draw(t, "input"), space.Draw(t, "space")+",") + `]`,
			`"other":` + value.Draw(t, "other"),
		}).Draw(t, "members")
		body := "{" + strings.Join(members, ","+space.Draw(t, "space")) + "}" + space.Draw(t, "space")
		if !agreesWithDecoder(t, []byte(body)) {
			t.Fatalf("refused %s", body)
		}
	})
}

func FuzzSplice(f *testing.F) {
	f.Add([]byte(`{"model":"m","reasoning":{"effort":"low"},"input":[{"type":"configuration_update"},` + typed("t", "hi") + `,` +
		strings.Join(tool("exec", "tools.apply_patch(1)", `Script failed`), ",") + `],"client_metadata":{"x-codex-turn-metadata":"{}"}}`))
	f.Fuzz(func(t *testing.T, body []byte) { agreesWithDecoder(t, body) })
}
