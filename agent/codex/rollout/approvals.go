package rollout

import (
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
	// Command is empty unless the tool is a shell.
	Command
	// Review is "" unless this is Guardian's review, and Denied is its verdict.
	Review ReviewKind
	Denied bool
}

// Approvals returns those in one file, in order. It reads the files of any version of Codex, and
// passes over what it does not understand, so it is good for counting and not for deciding.
func (f File) Approvals() ([]*Approval, error) {
	r := approvalReader{waiting: map[string][]*Approval{}}
	err := f.eachEntry(r.read)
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

func (r *approvalReader) read(e entry) (more bool) {
	switch {
	case e.kind == "session_meta" && r.thread == "":
		r.thread, r.folder, r.guardian = e.get("id").Str, e.get("cwd").Str, threadKind(e.parse()) == codex.KindGuardian
	case r.guardian && e.isMessage("user"):
		// Guardian's context has the user's role too, and holds no action.
		if a := readReview(partsOf(e.parse())); a.Review != UnknownLayout {
			a.Key, a.Folder, a.Time = fmt.Sprintf("%x", sha256.Sum256([]byte(e.get("content").Raw))), r.folder, e.time()
			r.all = append(r.all, a)
		}
	case r.guardian && e.isMessage("assistant") && len(r.all) > 0:
		if verdict, ok := review.ParseVerdict(e.get("content.0.text").Str); ok {
			a := r.all[len(r.all)-1]
			a.Denied, a.Wait = verdict.Outcome == "deny", new(max(0, e.time().Sub(a.Time)))
		}
	case !r.guardian && e.isCall() && e.mentions("_escalated"):
		r.readCall(readToolCall(e), e.time())
	case len(r.waiting) > 0 && e.completes("CommandExecution"):
		took := e.get("item.duration")
		r.ran = new(*cmp.Or(r.ran, new(time.Duration)) + time.Duration(took.Get("secs").Int()*1e9+took.Get("nanos").Int()))
	case len(r.waiting) > 0 && e.isOutput():
		r.readOutput(e)
	}
	return true
}

func (r *approvalReader) readCall(c toolCall, at time.Time) {
	for i, command := range c.commands {
		if command.Escalated {
			a := &Approval{Key: fmt.Sprint(c.id, i, command), ThreadID: r.thread, Folder: r.folder, Time: at, Command: command}
			r.all, r.waiting[c.id], r.ran = append(r.all, a), append(r.waiting[c.id], a), nil
		}
	}
}

// readOutput takes the wait to be the time of the call, less that of its commands.
func (r *approvalReader) readOutput(e entry) {
	id, head, ran := e.get("call_id").Str, outputHead(e), r.ran
	// A script's own wall time, which has no colon, includes the wait.
	_, seconds, found := strings.Cut(head, "Wall time: ")
	if oldest := gjson.Get(head, "metadata.duration_seconds"); found || oldest.Exists() {
		ran = new(time.Duration(max(gjson.Parse(seconds).Float(), oldest.Float()) * float64(time.Second)))
	}
	for _, a := range r.waiting[id] {
		if ran != nil {
			a.Wait = new(max(0, e.time().Sub(a.Time)-*ran) / time.Duration(len(r.waiting[id])))
		}
	}
	delete(r.waiting, id)
}
