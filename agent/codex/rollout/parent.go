package rollout

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex/review"
)

// ParentQuery names a review whose thread is to be read.
type ParentQuery struct {
	CodexHome, ThreadID, TurnID string
	// Arrived is when the review began. What the thread has done since is left out.
	Arrived time.Time
}

// Read returns what the reviewed thread's own history says, or nil if Codex keeps none
// of that turn. The sandbox cannot write that file, and Codex adds each item before it acts on it.
func (q ParentQuery) Read(action review.Action) *review.Parent {
	files := liveFiles(filepath.Join(q.CodexHome, "sessions"), q.ThreadID)
	if len(files) != 1 {
		return nil
	}
	// Codex starts on a tool call before its response has ended, which takes a moment more.
	const tries, pause = 5, 60 * time.Millisecond
	for try := 1; ; try++ {
		r := parentReader{Parent: review.Parent{TempReadOnly: true}, query: q, activity: activity{open: map[string]toolCall{}}}
		if files[0].eachEntry(r.read) != nil || !r.foundTurn {
			return nil
		}
		if behind := r.activity.streaming || len(r.activity.open) == 0; behind && action.Escalated() && try < tries {
			time.Sleep(pause)
			continue
		}
		if r.activity.asksOnlyFor(commandText(action.Command)) {
			running, known := files[0].sandboxesIn(r.Folders)
			r.Idle = !running && (known || r.activity.allEnded())
		}
		return &r.Parent
	}
}

type parentReader struct {
	review.Parent
	query     ParentQuery
	foundTurn bool
	activity  activity
}

func (r *parentReader) read(e entry) (more bool) {
	switch {
	case e.kind == "session_meta":
		r.Forked = r.Forked || e.get("history_base").IsObject()
	case e.kind == "turn_context":
		r.readTurn(e.parse())
	case e.kind == "compacted":
		r.Unseen = true
	case e.kind == "token_usage_record":
		r.activity.streaming = false
	case e.kind == "task_started": // calls that a crash left open
		clear(r.activity.open)
		r.activity.streaming = false
	case e.completes("CommandExecution") && !e.time().After(r.query.Arrived):
		r.activity.running = without(r.activity.running, commandText(stringsOf(e.get("item.command"))))
	case e.isMessage("user"):
		r.readUsersMessage(e.parse())
	case e.isMessage("developer"):
		for _, text := range stringsOf(e.get("content.#.text")) {
			if list, ok := strings.CutPrefix(text, "<command_sessions>"); ok {
				r.activity.report(strings.TrimSuffix(list, "</command_sessions>"))
			}
		}
	case e.kind == "function_call" || e.kind == "custom_tool_call":
		c := readToolCall(e)
		r.activity.call(c)
		r.Unseen = r.Unseen || c.uses(review.QuestionTool)
	case e.isOutput():
		if e.time().After(r.query.Arrived) {
			return false
		}
		r.activity.output(e)
		r.Denied = r.Denied || e.mentions(review.DeniedMarker)
	}
	return true
}

// readUsersMessage passes over the context to which Codex also gives the user's role. A message that it
// has not marked as such counts as typed, unless it is a hook's, which is marked as unknown.
func (r *parentReader) readUsersMessage(message gjson.Result) {
	texts := stringsOf(message.Get("content.#.text"))
	text, kinds := strings.Join(texts, "\n"), stringsOf(message.Get("internal_chat_message_metadata_passthrough.content_item_kinds"))
	typed := func(kind string) bool {
		return strings.HasPrefix(kind, "user.") || kind == "unknown" && !strings.HasPrefix(text, "<hook_prompt ")
	}
	if len(kinds) == 0 || slices.ContainsFunc(kinds, typed) {
		r.Typed, r.Denied = append(r.Typed, text), false
		r.Unseen = r.Unseen || len(texts) != int(message.Get("content.#").Int())
	}
}

// readTurn keeps the folders of earlier turns too, since what the agent wrote there is still there.
func (r *parentReader) readTurn(turn gjson.Result) {
	r.Folders = withNew(r.Folders, foldersOf(turn)...)
	r.Writable = withNew(r.Writable, stringsOf(turn.Get("sandbox_policy.writable_roots"))...)
	files := turn.Get("permission_profile.file_system")
	known, readsAll := files.Get("type").Str == "restricted", false
	for _, rule := range files.Get("entries").Array() {
		path, special := rule.Get("path.path").Str, rule.Get("path.value.kind").Str
		switch access := rule.Get("access").Str; {
		case access == "read":
			readsAll = readsAll || special == "root"
		case access == "write" && path != "":
			r.Writable = withNew(r.Writable, path)
		case access == "write":
			r.TempReadOnly = r.TempReadOnly && special == "project_roots"
			known = known && slices.Contains([]string{"slash_tmp", "tmpdir", "project_roots"}, special)
		default:
			path += rule.Get("path.pattern").Str
			known = known && filepath.IsAbs(path)
			r.ReadDenied = withNew(r.ReadDenied, path)
		}
	}
	r.TempReadOnly = r.TempReadOnly && known
	if turn.Get("turn_id").Str == r.query.TurnID {
		r.foundTurn, r.ApprovalPolicy, r.SandboxKnown = true, turn.Get("approval_policy").String(), known && readsAll
	}
}
