package rollout

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
)

// An Approval is one action that needed approving: a review in one of Guardian's threads, or an
// escalated command in any other. A command that Guardian reviewed is therefore in both.
type Approval struct {
	// Key is the same for the copy that a fork makes.
	Key string
	// ThreadID and Folder are those of the thread that wanted to act.
	ThreadID, Folder string
	Time             time.Time
	// Wait is how long the approval took, or nil if the history does not show that.
	Wait *time.Duration
	// Tool is Codex's name for it. Command is empty unless the tool is a shell.
	Tool string
	Command
	// Reviewed means that this is Guardian's review, and Denied is its verdict.
	Reviewed, Denied bool
	// Retry is set for a review of a retry, or of a command that matched a prompt rule.
	Retry bool
}

// Approvals returns those in one file, in order. It reads the files of any version of Codex, and
// passes over what it does not understand, so it is good for counting and not for deciding.
func (f File) Approvals() ([]*Approval, error) {
	r := approvalReader{waiting: map[string][]*Approval{}}
	err := f.eachLine(func(line []byte) bool {
		r.read(splitEntry(line))
		return true
	})
	return r.all, err
}

type approvalReader struct {
	thread, folder string
	guardian       bool
	all            []*Approval
	// waiting holds the escalations of each call that has no output yet.
	waiting map[string][]*Approval
	// ran is how long the commands that ended since the latest of those calls took, if any did.
	ran *time.Duration
}

func (r *approvalReader) read(head, payload []byte) {
	switch entry := gjson.GetBytes(head, "type").Str; {
	case entry == "session_meta" && r.thread == "":
		meta := gjson.ParseBytes(payload)
		r.thread, r.folder, r.guardian = meta.Get("id").Str, strings.Clone(meta.Get("cwd").Str), threadKind(meta) == codex.KindGuardian
	case entry == "event_msg" && len(r.waiting) > 0 && gjson.GetBytes(payload, "item.type").Str == "CommandExecution":
		took := gjson.GetBytes(payload, "item.duration")
		r.ran = new(*cmp.Or(r.ran, new(time.Duration)) + time.Duration(took.Get("secs").Int()*1e9+took.Get("nanos").Int()))
	case entry == "response_item":
		switch kind := gjson.GetBytes(payload, "type").Str; {
		case r.guardian && kind == "message":
			r.readReview(gjson.ParseBytes(payload), timeOf(head))
		case !r.guardian && strings.HasSuffix(kind, "_call") && bytes.Contains(payload, []byte("_escalated")):
			r.readCall(readToolCall(gjson.ParseBytes(payload)), timeOf(head))
		case len(r.waiting) > 0 && strings.HasSuffix(kind, "_call_output"):
			r.readOutput(gjson.ParseBytes(payload), timeOf(head))
		}
	}
}

func (r *approvalReader) readCall(c toolCall, at time.Time) {
	for i, command := range c.commands {
		if command.Escalated {
			a := &Approval{Key: fmt.Sprint(c.id, i, command), ThreadID: r.thread, Folder: r.folder, Time: at, Tool: execTool, Command: command}
			r.all, r.waiting[c.id], r.ran = append(r.all, a), append(r.waiting[c.id], a), nil
		}
	}
}

// readOutput takes the wait to be the time of the call, less that of its commands.
func (r *approvalReader) readOutput(item gjson.Result, at time.Time) {
	id, head, ran := item.Get("call_id").Str, outputHead(item), r.ran
	// A script's own wall time, which has no colon, includes the wait.
	_, seconds, found := strings.Cut(head, "Wall time: ")
	if oldest := gjson.Get(head, "metadata.duration_seconds"); found || oldest.Exists() {
		ran = new(time.Duration(max(gjson.Parse(seconds).Float(), oldest.Float()) * float64(time.Second)))
	}
	for _, a := range r.waiting[id] {
		if ran != nil {
			a.Wait = new(max(0, at.Sub(a.Time)-*ran) / time.Duration(len(r.waiting[id])))
		}
	}
	delete(r.waiting, id)
}

func (r *approvalReader) readReview(message gjson.Result, at time.Time) {
	item := review.Item{Role: message.Get("role").Str, Content: partsOf(message)}
	if item.Role == "assistant" && len(item.Content) > 0 && len(r.all) > 0 {
		if verdict, ok := review.ParseVerdict(item.Content[0].Text); ok {
			a := r.all[len(r.all)-1]
			a.Denied, a.Wait = verdict.Outcome == "deny", new(max(0, at.Sub(a.Time)))
		}
	}
	action := gjson.Parse(strings.Clone(review.LastAction([]review.Item{item})))
	if !action.IsObject() {
		return
	}
	permissions := action.Get("sandbox_permissions").Str
	a := &Approval{
		Key: fmt.Sprintf("%x", sha256.Sum256([]byte(message.Get("content").Raw))), Folder: r.folder, Time: at, Tool: action.Get("tool").Str, Reviewed: true,
		Command: Command{CommandText(stringsOf(action.Get("command"))), permissions != "" && permissions != "use_default"},
	}
	for _, part := range item.Content {
		text := strings.TrimSpace(part.Text)
		if id, ok := strings.CutPrefix(text, "Reviewed Codex session id: "); ok {
			a.ThreadID = strings.Clone(id)
		}
		a.Retry = a.Retry || text == "Retry reason:"
	}
	r.all = append(r.all, a)
}
