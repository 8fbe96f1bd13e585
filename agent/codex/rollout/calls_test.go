package rollout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A session writes a rollout as one of the versions of Codex does.
type session struct {
	id      string
	layout  layout
	lines   []string
	turns   int
	total   int
	latest  string // the latest token_count's info
	seconds int
}

// A layout is where a version of Codex puts a call's usage.
type layout string

const (
	usageFirst   layout = "0.63"  // a token_count before the model's items, and no turn ids
	usageSecond  layout = "0.104" // a token_count between the items and the tools' outputs
	usageLast    layout = "0.142" // a token_count after the outputs
	usageRecords layout = "0.177" // a usage record, and a token_count that repeats it
)

var layouts = []layout{usageFirst, usageSecond, usageLast, usageRecords}

func newSession(id string, l layout, meta string) *session {
	s := &session{id: id, layout: l, latest: "null"}
	s.entry("session_meta", `{"id":%q,"cwd":"/work","source":"cli"%s}`, id, meta)
	return s
}

func (s *session) entry(kind, format string, args ...any) {
	at := time.Date(2026, 5, 1, 0, 0, s.seconds, 0, time.UTC).Format(time.RFC3339)
	s.lines = append(s.lines, fmt.Sprintf(`{"timestamp":%q,"type":%q,"payload":%s}`, at, kind, fmt.Sprintf(format, args...)))
}

func (s *session) turnContext() {
	id := fmt.Sprintf(`"turn_id":"%s-%d",`, s.id, s.turns)
	if s.layout == usageFirst {
		id = ""
	}
	s.entry("turn_context", `{%s"cwd":"/work","sandbox_policy":{"writable_roots":["/added"]},"model":"gpt-5.4","effort":"high"}`, id)
}

func (s *session) prompt(text string) {
	s.turns++
	mark := ""
	if s.layout == usageRecords {
		mark = fmt.Sprintf(`,"internal_chat_message_metadata_passthrough":{"turn_id":"%s-%d","content_item_kinds":["user.text"]}`, s.id, s.turns)
	}
	if s.layout == usageLast || s.layout == usageRecords {
		s.turnContext()
	}
	s.entry("response_item", `{"type":"message","role":"user","content":[{"type":"input_text","text":%q}]%s}`, text, mark)
	s.entry("event_msg", `{"type":"user_message","message":%q}`, text)
}

func (s *session) repeatCount() { s.entry("event_msg", `{"type":"token_count","info":%s}`, s.latest) }

// call is a response that runs some commands, which all fail, or with none ends the turn.
func (s *session) call(input, commands int) {
	if s.layout == usageFirst || s.layout == usageSecond {
		s.turnContext()
		s.repeatCount()
	}
	s.seconds += 5
	s.total += input
	const usage = `{"input_tokens":%d,"cached_input_tokens":0,"output_tokens":1}`
	s.latest = fmt.Sprintf(`{"total_token_usage":`+usage+`,"last_token_usage":`+usage+`}`, s.total, input)
	output := func(i int) {
		s.entry("response_item", `{"type":"function_call_output","call_id":"c%d","output":"Exit code: 1"}`, i)
	}
	if s.layout == usageFirst {
		s.repeatCount()
	}
	if commands == 0 {
		s.entry("response_item", `{"type":"message","role":"assistant","content":[]}`)
	}
	for i := range commands {
		s.entry("response_item", `{"type":"function_call","name":"shell","call_id":"c%d"}`, i)
		if s.layout == usageFirst {
			output(i)
		}
	}
	switch s.layout {
	case usageFirst:
		return
	case usageSecond:
		s.repeatCount()
	case usageRecords:
		s.entry("token_usage_record", `{"thread_id":%q,"usage":`+usage+`}`, s.id, input)
	}
	for i := range commands {
		output(i)
	}
	s.repeatCount()
}

// fork copies the whole file under a new timestamp, as Codex did before it could refer to a parent.
func (s *session) fork(id string) *session {
	fork := newSession(id, s.layout, fmt.Sprintf(`,"forked_from_id":%q`, s.id))
	for _, line := range s.lines {
		_, rest, _ := strings.Cut(line, `Z",`)
		fork.lines = append(fork.lines, `{"timestamp":"2026-05-01T00:00:00Z",`+rest)
	}
	fork.total, fork.latest = s.total, s.latest
	return fork
}

// readCalls saves the sessions in a Codex home, and describes each call that is found there.
func readCalls(t rapid.TB, dir string, sessions ...*session) []string {
	codexHome, err := os.MkdirTemp(dir, "")
	if err != nil || os.Mkdir(filepath.Join(codexHome, "sessions"), 0o700) != nil {
		t.Fatal("cannot make a Codex home")
	}
	for _, s := range sessions {
		if err := os.WriteFile(filepath.Join(codexHome, "sessions", "rollout-"+s.id+".jsonl"), []byte(strings.Join(s.lines, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files, err := List(codexHome)
	if err != nil {
		t.Fatal(err)
	}
	var calls []string
	for _, file := range files {
		if err := Calls(file, files, func(c *Call) error {
			if c.Usage.Input == nil || !slices.Equal(c.Folders, []string{"/work", "/added"}) || c.Asked.String() != "gpt-5.4:high" {
				t.Fatalf("a call lacks its usage, folders or model: %+v", c)
			}
			step := c.History.Step()
			calls = append(calls, fmt.Sprint(c.ThreadID, " ", *c.Usage.Input, " ", step.Type, " ", step.Result.Outcome, c.History.Prompts(c.TurnID)))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	return calls
}

func TestEachCallIsFoundOnceInFilesOfEveryAge(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		sessions := []*session{newSession("thread0", rapid.SampledFrom(layouts).Draw(t, "layout"), "")}
		for forks := rapid.IntRange(0, 3).Draw(t, "forks"); ; forks-- {
			s := sessions[len(sessions)-1]
			for turn := range rapid.IntRange(1, 3).Draw(t, "turns") {
				prompt := fmt.Sprint("ask ", turn, " of ", s.id)
				s.prompt(prompt)
				step := "user_turn "
				for _, commands := range append(rapid.SliceOfN(rapid.IntRange(1, 3), 0, 3).Draw(t, "commands"), 0) {
					input := 1000 * rapid.IntRange(1, 2).Draw(t, "input") // calls in a row often have equal usage
					s.call(input+len(sessions), commands)
					want = append(want, fmt.Sprint(s.id, " ", input+len(sessions), " ", step, []string{prompt}))
					step = "tool_step failure"
				}
			}
			if forks == 0 {
				break
			}
			sessions = append(sessions, rapid.SampledFrom(sessions).Draw(t, "parent").fork(fmt.Sprint("thread", len(sessions))))
		}
		if got := readCalls(t, dir, sessions...); !slices.Equal(got, want) {
			t.Fatalf("found\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

func TestForksOfADeletedThreadCountOnlyTheirOwnCalls(t *testing.T) {
	for _, l := range layouts {
		parent := newSession("parent", l, "")
		parent.prompt("first")
		parent.call(100, 1)
		parent.call(200, 0)
		one, two := parent.fork("one"), parent.fork("two")
		for _, fork := range []*session{one, two} {
			fork.prompt("next")
			fork.call(300, 0)
		}
		if got, want := readCalls(t, t.TempDir(), one, two), []string{"one 300 user_turn [next]", "two 300 user_turn [next]"}; !slices.Equal(got, want) {
			t.Errorf("%s: found %q", l, got)
		}
	}
}

func TestAThreadResumedByANewerCodexKeepsAllItsCalls(t *testing.T) {
	s := newSession("old", usageFirst, "")
	s.prompt("first")
	s.call(500, 0)
	s.total = 0 // the oldest versions start the total again
	s.prompt("second")
	s.call(400, 0)
	// A compaction reports a size, and no call.
	s.entry("event_msg", `{"type":"token_count","info":{"total_token_usage":{"input_tokens":400,"output_tokens":1},"last_token_usage":{"total_tokens":90}}}`)
	s.layout = usageRecords
	s.prompt("third")
	s.call(90, 0)
	if got, want := readCalls(t, t.TempDir(), s), []string{"old 500 user_turn [first]", "old 400 user_turn [second]", "old 90 user_turn [third]"}; !slices.Equal(got, want) {
		t.Errorf("found %q", got)
	}
}
