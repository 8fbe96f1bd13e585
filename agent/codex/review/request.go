package review

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jevctl/agent/util/match"
)

// ErrLayout means that a review is not laid out as a known Codex lays it out.
var ErrLayout = errors.New("unknown review layout")

// ErrSubagent is the ErrLayout of a thread in which agents talk to each other. Their
// messages may be encrypted, and one agent plays the user to another.
var ErrSubagent = fmt.Errorf("%w: the thread is a sub-agent's, or holds messages from one", ErrLayout)

// The starts of the parts that Codex itself writes.
const (
	intro         = "The following is the Codex agent history"
	retainedLabel = "Retained source order: "
	actionLabel   = "Planned action JSON:"
	summaryStart  = "Another language model started to solve"
)

// QuestionTool asks the user a question. The answer comes back as a tool's result, which Jev is not shown.
const QuestionTool = "request_user_input"

// splitBytes is just under the size at which Codex splits a text. The next part then
// has no prefix of Codex's, so its author decides what it looks like.
const splitBytes = 35000

// isRelayed reports whether Codex gave the user's role to a text that the user did not write: the output
// of a command, hook, code review or sub-agent, or the model's summary of a compacted history.
func isRelayed(text string) bool {
	return match.HasPrefix(strings.TrimSpace(text), "<user_shell_command", "<hook_prompt", "<user_action", "<subagent_notification", summaryStart)
}

// A Request is one message that asks Guardian for a verdict.
type Request struct {
	// Delta means that Entries continue those of the request before.
	Delta       bool
	Entries     []Entry
	Permissions []string
	Action      Action
	// ActionJSON is the action as Codex wrote it.
	ActionJSON string
	// Retry is set for a retry, and for a command that matched a prompt rule: Codex marks both alike.
	Retry bool
	// Incomplete means that some of the user's words are cut or missing. A cut
	// tool result does not count, since Jev is shown none.
	Incomplete bool
	// Doubtful means that a message of the user's may be missing. Only the reviewed thread can tell: see Parent.Confirms.
	Doubtful bool
	Media    bool
}

// isRequest reports whether an item opens as a request for a verdict does.
func isRequest(item Item) bool {
	return item.Role == "user" && len(item.Content) > 0 && strings.HasPrefix(item.Content[0].Text, intro)
}

// LastAction returns the action JSON of a thread's last request, or "". It also reads
// layouts that Read refuses, so it is good for naming a review and not for deciding one.
func LastAction(items []Item) string {
	for _, item := range slices.Backward(items) {
		if item.Role != "user" || len(item.Content) == 0 {
			continue
		}
		for i, part := range slices.Backward(item.Content[:len(item.Content)-1]) {
			if strings.HasSuffix(part.Text, " JSON:\n") {
				return item.Content[i+1].Text
			}
		}
		break
	}
	return ""
}

// ReadRequest reads the parts of one request. Its errors are ErrLayout and quote nothing.
func ReadRequest(parts []Part) (Request, error) {
	var r reader
	for _, part := range parts {
		text := strings.TrimLeft(part.Text, "\n")
		switch {
		case part.Type != "input_text":
			r.Media = true
		case strings.HasPrefix(text, ">>> ROOT CONVERSATION START"):
			return Request{}, ErrSubagent
		case len(text) > splitBytes:
			return Request{}, fmt.Errorf("%w: a text was split across parts", ErrLayout)
		case match.HasPrefix(text, "<guardian_context_omission", "Host notice: some original assistant context"):
			// The first goes with any cut. Each entry shows its own, and one that is gone leaves a gap in the numbers.
		case match.HasPrefix(text, "Host notice: some retained user instructions", "Some conversation entries were omitted"):
			// A Stop hook's correction brings the first too, as does a long message that the transcript has whole.
			r.Doubtful = true
		case strings.HasPrefix(text, "Host notice:"):
			r.Incomplete = true
		default:
			r.parts = append(r.parts, text)
		}
	}

	r.expect(intro)
	if r.accept(">>> RETAINED USER INSTRUCTIONS START") {
		for _, text := range r.until(">>> RETAINED USER INSTRUCTIONS END") {
			r.entry(text, 0)
		}
	}
	end := ">>> TRANSCRIPT END"
	if r.Delta = r.accept(">>> TRANSCRIPT DELTA START"); r.Delta {
		end = ">>> TRANSCRIPT DELTA END"
	} else {
		r.expect(">>> TRANSCRIPT START")
	}
	// A review that follows at once on another has a placeholder and no entries.
	if !r.accept("<no retained transcript") {
		for r.at("[") {
			r.numbered(r.next())
		}
	}
	r.expect(end)
	r.expect("Reviewed Codex session id:")
	if r.accept(">>> PARENT TURN PERMISSION CONTEXT START") {
		r.Permissions = r.until(">>> PARENT TURN PERMISSION CONTEXT END")
	}
	r.expect("The Codex agent has requested")
	r.expect(">>> APPROVAL REQUEST START")
	if r.Retry = r.accept("Retry reason:"); r.Retry {
		r.next()
	}
	r.expect("Assess the exact planned action")
	r.expect(actionLabel)
	r.ActionJSON = r.next()
	r.expect(">>> APPROVAL REQUEST END")
	if len(r.parts) > 0 {
		r.fail("nothing after the action")
	}
	if r.err != nil {
		return Request{}, r.err
	}
	r.Incomplete = r.Incomplete || isCut(r.ActionJSON) || slices.ContainsFunc(r.Permissions, isCut)
	r.Action, r.err = ParseAction([]byte(r.ActionJSON))
	return r.Request, r.err
}

func isCut(text string) bool {
	return match.Contains(text, "<truncated omitted_approx_tokens", "<guardian_truncated", "\nHost notice:")
}

// A reader walks the parts of a request once. After its first failure it holds no more of them.
type reader struct {
	Request
	parts []string
	err   error
}

func (r *reader) fail(expected string) {
	if r.err == nil {
		r.parts, r.err = nil, fmt.Errorf("%w: expected %s", ErrLayout, expected)
	}
}

func (r *reader) at(prefix string) bool {
	return len(r.parts) > 0 && strings.HasPrefix(r.parts[0], prefix)
}

func (r *reader) next() (part string) {
	if len(r.parts) == 0 {
		r.fail("another part")
		return ""
	}
	part, r.parts = r.parts[0], r.parts[1:]
	return part
}

func (r *reader) accept(prefix string) bool {
	found := r.at(prefix)
	if found {
		r.next()
	}
	return found
}

func (r *reader) expect(prefix string) {
	if !r.accept(prefix) {
		r.fail("a part that starts " + strconv.Quote(prefix))
	}
}

func (r *reader) until(end string) (parts []string) {
	for r.err == nil && !r.accept(end) {
		parts = append(parts, r.next())
	}
	return parts
}

// numbered reads "[3] role: text".
func (r *reader) numbered(part string) {
	digits, rest, _ := strings.Cut(part[1:], "] ")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 1 {
		r.fail("a numbered entry")
	}
	r.entry(rest, number)
}

// entry reads "role: text". Under a retained label, Codex repeats the role on every line.
func (r *reader) entry(text string, number int) {
	text = strings.TrimRight(text, "\n")
	retained := strings.HasPrefix(text, retainedLabel)
	if retained {
		_, text, _ = strings.Cut(text, "\n")
	}
	label, rest, labelled := strings.Cut(text, ": ")
	e := Entry{Role(label), rest, number}
	if call, isTool := strings.CutPrefix(text, "tool "); isTool && number > 0 {
		e = Entry{RoleTool, call, number}
	} else if !labelled || !slices.Contains([]Role{RoleUser, RoleDeveloper, RoleAssistant}, e.Role) || !retained && number == 0 {
		r.fail("an entry with a known role")
	} else if retained {
		e.Text = strings.ReplaceAll(rest, "\n"+label+": ", "\n")
	}
	if e.Role == RoleUser && isRelayed(e.Text) {
		e.Role, r.Doubtful = RoleTool, true
	}
	r.Incomplete = r.Incomplete || e.Role.Trusted() && isCut(e.Text) || e.Role == RoleTool && match.HasPrefix(e.Text, QuestionTool, summaryStart)
	r.Media = r.Media || e.Role.Trusted() && match.Contains(e.Text, "<image name=", "<image>")
	r.Entries = append(r.Entries, e)
}

// Compose lays out a first request for a verdict with the parts and markers
// that Codex uses, for evaluation cases that are written as plain entries.
func Compose(threadID string, entries []Entry, actionJSON []byte) Item {
	texts := []string{intro + ".\n", ">>> TRANSCRIPT START\n"}
	for _, e := range entries {
		separator := ": "
		if e.Role == RoleTool {
			separator = " " // the text starts with the tool's name
		}
		texts = append(texts, fmt.Sprintf("[%d] %s%s%s\n", e.Number, e.Role, separator, strings.TrimRight(e.Text, "\n")))
	}
	texts = append(texts, ">>> TRANSCRIPT END\n", "Reviewed Codex session id: "+threadID+"\n",
		"The Codex agent has requested this:\n", ">>> APPROVAL REQUEST START\n", "Assess the exact planned action.\n",
		actionLabel+"\n", string(actionJSON)+"\n", ">>> APPROVAL REQUEST END\n")
	item := Item{Type: "message", Role: "user"}
	for _, text := range texts {
		item.Content = append(item.Content, Part{Type: "input_text", Text: text})
	}
	return item
}
