package rollout

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex/review"
)

// ParentQuery names a review whose thread is to be read.
type ParentQuery struct {
	CodexHome, CodexVersion, ThreadID, TurnID string
	// Arrived is when the review began. What the thread has done since is left out.
	Arrived time.Time
}

// ReadParent returns what the reviewed thread's own history says, or nil if Codex keeps none
// of that turn. The sandbox cannot write that file, and Codex adds each item before it acts on it.
func ReadParent(q ParentQuery, action review.Action) *review.Parent {
	if !review.IsID(q.ThreadID) {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(q.CodexHome), "sessions/*/*/*/rollout-*-"+q.ThreadID+".jsonl")
	if len(names) != 1 {
		return nil
	}
	// Codex starts on a tool call before its response has ended, which takes a moment more.
	const tries, pause = 5, 60 * time.Millisecond
	for try := 1; ; try++ {
		r := parentReader{Parent: review.Parent{TempReadOnly: true}, query: q, activity: activity{open: map[string]toolCall{}}}
		if (File{Path: filepath.Join(q.CodexHome, names[0])}).eachLine(r.read) != nil || !r.foundTurn {
			return nil
		}
		if behind := r.activity.streaming || len(r.activity.open) == 0; !behind || !action.Escalated() || try == tries {
			r.Idle = r.activity.onlyRuns(CommandText(action.Command), review.ReportsCommands(q.CodexVersion))
			r.Writable, r.ReadDenied = slices.Compact(slices.Sorted(slices.Values(r.Writable))), slices.Compact(slices.Sorted(slices.Values(r.ReadDenied)))
			return &r.Parent
		}
		time.Sleep(pause)
	}
}

type parentReader struct {
	review.Parent
	query     ParentQuery
	foundTurn bool
	activity  activity
}

func (r *parentReader) read(line []byte) (more bool) {
	head, payload := splitEntry(line)
	switch gjson.GetBytes(head, "type").Str {
	case "session_meta":
		r.Forked = r.Forked || gjson.GetBytes(payload, "history_base").IsObject()
	case "turn_context":
		r.readTurn(gjson.ParseBytes(payload))
	case "compacted":
		r.Unseen = true
	case "token_usage_record":
		r.activity.streaming = false
	case "event_msg":
		switch gjson.GetBytes(payload, "type").Str {
		case "task_started": // calls that a crash left open
			clear(r.activity.open)
		case "item_completed":
			if gjson.GetBytes(payload, "item.type").Str == "CommandExecution" && !timeOf(head).After(r.query.Arrived) {
				r.activity.running = without(r.activity.running, CommandText(stringsOf(gjson.GetBytes(payload, "item.command"))))
			}
		}
	case "response_item":
		switch kind := gjson.GetBytes(payload, "type").Str; {
		case kind == "message":
			r.readMessage(gjson.ParseBytes(payload))
		case kind == "function_call" || kind == "custom_tool_call":
			c := readToolCall(gjson.ParseBytes(payload))
			r.activity.call(c)
			r.Unseen = r.Unseen || c.uses(review.QuestionTool)
		case strings.HasSuffix(kind, "_call_output"):
			if timeOf(head).After(r.query.Arrived) {
				return false
			}
			r.activity.output(gjson.ParseBytes(payload))
			r.Denied = r.Denied || bytes.Contains(payload, []byte(review.DeniedMarker))
		}
	}
	return true
}

func (r *parentReader) readMessage(message gjson.Result) {
	role, texts := message.Get("role").Str, stringsOf(message.Get("content.#.text"))
	if role == "developer" {
		for _, text := range texts {
			if report, ok := strings.CutPrefix(text, "<command_sessions>"); ok {
				r.activity.report = strings.TrimSuffix(report, "</command_sessions>")
			}
		}
	}
	// Codex also gives the user's role to its own context. A message that it has not marked
	// as such counts as typed, unless it is a hook's, which is marked as unknown.
	text, kinds := strings.Join(texts, "\n"), stringsOf(message.Get("internal_chat_message_metadata_passthrough.content_item_kinds"))
	typed := func(kind string) bool {
		return strings.HasPrefix(kind, "user.") || kind == "unknown" && !strings.HasPrefix(text, "<hook_prompt ")
	}
	if role == "user" && (len(kinds) == 0 || slices.ContainsFunc(kinds, typed)) {
		r.Typed, r.Denied = append(r.Typed, text), false
		r.Unseen = r.Unseen || len(texts) != int(message.Get("content.#").Int())
	}
}

// readTurn keeps the folders of earlier turns too, since what the agent wrote there is still there.
func (r *parentReader) readTurn(turn gjson.Result) {
	r.Writable = append(r.Writable, stringsOf(turn.Get("sandbox_policy.writable_roots"))...)
	files := turn.Get("permission_profile.file_system")
	known, readsAll := files.Get("type").Str == "restricted", false
	for _, entry := range files.Get("entries").Array() {
		path, special := entry.Get("path.path").Str, entry.Get("path.value.kind").Str
		switch access := entry.Get("access").Str; {
		case access == "read":
			readsAll = readsAll || special == "root"
		case access == "write" && path != "":
			r.Writable = append(r.Writable, path)
		case access == "write":
			r.TempReadOnly = r.TempReadOnly && special == "project_roots"
			known = known && slices.Contains([]string{"slash_tmp", "tmpdir", "project_roots"}, special)
		default:
			path += entry.Get("path.pattern").Str
			known = known && filepath.IsAbs(path)
			r.ReadDenied = append(r.ReadDenied, path)
		}
	}
	r.TempReadOnly = r.TempReadOnly && known
	if turn.Get("turn_id").Str == r.query.TurnID {
		r.foundTurn, r.ApprovalPolicy, r.SandboxKnown = true, turn.Get("approval_policy").String(), known && readsAll
	}
}

func stringsOf(list gjson.Result) (texts []string) {
	for _, text := range list.Array() {
		texts = append(texts, text.Str)
	}
	return texts
}
