package review

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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

// A Role says who wrote an entry.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleDeveloper Role = "developer"
	RoleAssistant Role = "assistant"
	// RoleTool is a call that the coding agent made, its result, or output that Codex relays in the user's role.
	RoleTool Role = "tool"
	// RoleHost is Codex's own statement of the thread's permissions.
	RoleHost Role = "host"
)

// Trusted reports whether the role's words can give permission. Only those are ever shown to Jev.
func (r Role) Trusted() bool { return r == RoleUser || r == RoleDeveloper || r == RoleHost }

// isRelayed reports whether Codex gave the user's role to a text that the user did not write: the output
// of a command, hook, code review or sub-agent, or the model's summary of a compacted history.
func isRelayed(text string) bool {
	return hasAnyPrefix(strings.TrimSpace(text), "<user_shell_command", "<hook_prompt", "<user_action", "<subagent_notification", summaryStart)
}

// An Entry is one piece of evidence.
type Entry struct {
	Role Role
	Text string
	// Number is the entry's place in the transcript, and 0 for one that Codex retained from before it.
	Number int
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
	var r Request
	var c cursor
	for _, part := range parts {
		text := strings.TrimLeft(part.Text, "\n")
		switch {
		case part.Type != "input_text":
			r.Media = true
		case strings.HasPrefix(text, ">>> ROOT CONVERSATION START"):
			return Request{}, ErrSubagent
		case len(text) > splitBytes:
			return Request{}, fmt.Errorf("%w: a text was split across parts", ErrLayout)
		case hasAnyPrefix(text, "<guardian_context_omission", "Host notice: some original assistant context"):
			// The first goes with any cut. Each entry shows its own, and one that is gone leaves a gap in the numbers.
		case hasAnyPrefix(text, "Host notice: some retained user instructions", "Some conversation entries were omitted"):
			// A Stop hook's correction brings the first too, as does a long message that the transcript has whole.
			r.Doubtful = true
		case strings.HasPrefix(text, "Host notice:"):
			r.Incomplete = true
		default:
			c.parts = append(c.parts, text)
		}
	}

	c.expect(intro)
	if c.accept(">>> RETAINED USER INSTRUCTIONS START") {
		for _, text := range c.until(">>> RETAINED USER INSTRUCTIONS END") {
			r.Entries = append(r.Entries, c.entry(text, 0))
		}
	}
	end := ">>> TRANSCRIPT END"
	if r.Delta = c.accept(">>> TRANSCRIPT DELTA START"); r.Delta {
		end = ">>> TRANSCRIPT DELTA END"
	} else {
		c.expect(">>> TRANSCRIPT START")
	}
	// A review that follows at once on another has a placeholder and no entries.
	if !c.accept("<no retained transcript") {
		for c.at("[") {
			r.Entries = append(r.Entries, c.numbered(c.next()))
		}
	}
	c.expect(end)
	c.expect("Reviewed Codex session id:")
	if c.accept(">>> PARENT TURN PERMISSION CONTEXT START") {
		r.Permissions = c.until(">>> PARENT TURN PERMISSION CONTEXT END")
	}
	c.expect("The Codex agent has requested")
	c.expect(">>> APPROVAL REQUEST START")
	if r.Retry = c.accept("Retry reason:"); r.Retry {
		c.next()
	}
	c.expect("Assess the exact planned action")
	c.expect(actionLabel)
	r.ActionJSON = c.next()
	c.expect(">>> APPROVAL REQUEST END")
	if len(c.parts) > 0 {
		c.fail("nothing after the action")
	}
	if c.err != nil {
		return Request{}, c.err
	}
	r.Doubtful = r.Doubtful || c.relayed
	r.Incomplete = r.Incomplete || isCut(r.ActionJSON) || slices.ContainsFunc(r.Permissions, isCut)
	for _, e := range r.Entries {
		r.Incomplete = r.Incomplete || e.Role.Trusted() && isCut(e.Text) || e.Role == RoleTool && hasAnyPrefix(e.Text, QuestionTool, summaryStart)
		r.Media = r.Media || e.Role.Trusted() && containsAny(e.Text, "<image name=", "<image>")
	}
	var err error
	r.Action, err = ParseAction([]byte(r.ActionJSON))
	return r, err
}

func isCut(text string) bool {
	return containsAny(text, "<truncated omitted_approx_tokens", "<guardian_truncated", "\nHost notice:")
}

// A cursor walks the parts once. After its first failure it holds no more of them.
type cursor struct {
	parts []string
	err   error
	// relayed means that an entry in the user's role was not taken for the user's.
	relayed bool
}

func (c *cursor) fail(expected string) {
	if c.err == nil {
		c.parts, c.err = nil, fmt.Errorf("%w: expected %s", ErrLayout, expected)
	}
}

func (c *cursor) at(prefix string) bool {
	return len(c.parts) > 0 && strings.HasPrefix(c.parts[0], prefix)
}

func (c *cursor) next() (part string) {
	if len(c.parts) == 0 {
		c.fail("another part")
		return ""
	}
	part, c.parts = c.parts[0], c.parts[1:]
	return part
}

func (c *cursor) accept(prefix string) bool {
	found := c.at(prefix)
	if found {
		c.next()
	}
	return found
}

func (c *cursor) expect(prefix string) {
	if !c.accept(prefix) {
		c.fail("a part that starts " + strconv.Quote(prefix))
	}
}

func (c *cursor) until(end string) (parts []string) {
	for c.err == nil && !c.accept(end) {
		parts = append(parts, c.next())
	}
	return parts
}

// numbered reads "[3] role: text".
func (c *cursor) numbered(part string) Entry {
	digits, rest, _ := strings.Cut(part[1:], "] ")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 1 {
		c.fail("a numbered entry")
	}
	return c.entry(rest, number)
}

// entry reads "role: text". Under a retained label, Codex repeats the role on every line.
func (c *cursor) entry(text string, number int) Entry {
	text = strings.TrimRight(text, "\n")
	retained := strings.HasPrefix(text, retainedLabel)
	if retained {
		_, text, _ = strings.Cut(text, "\n")
	}
	if rest, ok := strings.CutPrefix(text, "tool "); ok && number > 0 {
		return Entry{RoleTool, rest, number}
	}
	for _, role := range []Role{RoleUser, RoleDeveloper, RoleAssistant} {
		label := string(role) + ": "
		if rest, ok := strings.CutPrefix(text, label); ok && (retained || number > 0) {
			if retained {
				rest = strings.ReplaceAll(rest, "\n"+label, "\n")
			}
			if role == RoleUser && isRelayed(rest) {
				role, c.relayed = RoleTool, true
			}
			return Entry{role, rest, number}
		}
	}
	c.fail("an entry with a known role")
	return Entry{}
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
}

func containsAny(text string, markers ...string) bool {
	return slices.ContainsFunc(markers, func(m string) bool { return strings.Contains(text, m) })
}
