package review

import (
	"slices"
	"strings"
)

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
