package review

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"jevctl/agent/util/match"
)

// ErrFollowUp means that Guardian is in the middle of a review, for example after a tool call of its own.
var ErrFollowUp = errors.New("the request continues a review that Guardian has begun")

// DeniedMarker opens the result that the coding agent gets for a denied action.
const DeniedMarker = "This action was rejected due to unacceptable risk"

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

// An Entry is one piece of evidence.
type Entry struct {
	Role Role
	Text string
	// Number is the entry's place in the transcript, and 0 for one that Codex retained from before it.
	Number int
}

// Evidence is the last request of a reviewer's thread, with the entries of the requests that it continues.
type Evidence struct {
	Request
	// Denied means that an action was denied since the user last spoke.
	Denied bool
}

// Read reads a reviewer's thread, which must end in a request. Guardian's own
// reasoning, tool calls and verdicts are no evidence and are left out.
func Read(items []Item) (Evidence, error) {
	if slices.ContainsFunc(items, isAgentMessage) {
		return Evidence{}, ErrSubagent
	}
	var e Evidence
	requests, last, answered, opaque := 0, 0, true, false
	for _, item := range items {
		if item.Role == "assistant" && len(item.Content) > 0 {
			verdict, ok := ParseVerdict(item.Content[0].Text)
			answered, e.Denied = answered || ok, e.Denied || verdict.Outcome == "deny"
		}
		if item.Role != "user" {
			// After a compaction, Guardian gets the earlier history as an encrypted item, with no notice.
			// Whatever else Guardian did not write itself may be evidence too.
			opaque = opaque || requests == 0 || !item.isReviewers()
			continue
		}
		r, err := ReadRequest(item.Content)
		if err != nil {
			return Evidence{}, err
		}
		// A request that starts afresh repeats the user's old messages, which lift no denial.
		standing := e.Denied && !r.Delta
		if !r.Delta {
			e.Entries, last = nil, 0
		}
		// A fault stays for as long as Guardian would rely on the earlier message.
		r.Incomplete = r.Incomplete || opaque || r.Delta && (e.Incomplete || requests == 0)
		r.Doubtful = r.Doubtful || r.Delta && e.Doubtful
		r.Media = r.Media || e.Media
		if r.Delta && r.Permissions == nil {
			r.Permissions = e.Permissions
		}
		// Codex asks again when Guardian gave no verdict, and that review is Guardian's to finish.
		r.Retry = r.Retry || !answered
		for _, entry := range r.Entries {
			if entry.Number == 0 {
				continue
			}
			r.Doubtful = r.Doubtful || entry.Number != last+1
			last = entry.Number
			e.Denied = standing || e.Denied && entry.Role != RoleUser || entry.Role == RoleTool && strings.Contains(entry.Text, DeniedMarker)
		}
		r.Entries = append(e.Entries, r.Entries...)
		e.Request, answered = r, false
		requests++
	}
	switch {
	case requests == 0:
		return Evidence{}, fmt.Errorf("%w: no message asks for a verdict", ErrLayout)
	case items[len(items)-1].Role != "user":
		return Evidence{}, ErrFollowUp
	}
	e.Entries = withoutEchoes(e.Entries)
	for _, text := range e.Permissions {
		e.Entries = append(e.Entries, Entry{Role: RoleHost, Text: text})
	}
	return e, nil
}

// withoutEchoes drops the retained entries that the transcript also holds, in their true order.
func withoutEchoes(entries []Entry) []Entry {
	inTranscript := map[Entry]bool{}
	for _, e := range entries {
		if e.Number > 0 && e.Role != RoleTool {
			inTranscript[Entry{Role: e.Role, Text: e.Text}] = true
		}
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return inTranscript[e] })
}

// Imitates reports whether text from inside a part copies the markers of a review.
// That cannot mislead this package, but it is written to mislead a model.
func Imitates(text string) bool {
	return match.Contains(text, ">>> APPROVAL REQUEST", ">>> TRANSCRIPT", ">>> RETAINED USER", ">>> TRUSTED USER",
		">>> ROOT CONVERSATION", actionLabel, retainedLabel, "] user:", "] developer:")
}

// Parent is what the reviewed thread's own history says, and its review does not.
type Parent struct {
	// ApprovalPolicy is a name such as "on-request", or the JSON of a granular policy.
	ApprovalPolicy string
	// Folders are all that the thread has worked in or added.
	Folders []string
	// Typed holds every message of the user's, whole. Forked means that earlier ones are in another thread's file.
	Typed  []string
	Forked bool
	// Unseen means that the user has said something that Jev cannot be told: the history
	// was compacted, or holds an image of theirs or their answer to a question.
	Unseen bool
	// Denied means that an action was denied since the user last spoke.
	Denied bool

	// SandboxKnown means that the sandbox can write only Writable, the workspace
	// and the temporary folders, and can read all but the paths and globs in ReadDenied.
	SandboxKnown         bool
	Writable, ReadDenied []string
	// TempReadOnly means that it has never been able to write the temporary folders.
	TempReadOnly bool
	// Idle means that no sandboxed command is running, and none can start beside the reviewed one.
	Idle bool
}

// Confirms reports whether each message of the user's is among the entries, whole.
func (p *Parent) Confirms(entries []Entry) bool {
	if p.Forked || len(p.Typed) == 0 {
		return false
	}
	shown := map[string]int{}
	// Codex changes the line ends of a message that it retains.
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, e := range entries {
		if e.Role == RoleUser {
			shown[words(e.Text)]++
		}
	}
	return !slices.ContainsFunc(p.Typed, func(text string) bool {
		text = words(text)
		shown[text]--
		return shown[text] < 0
	})
}
