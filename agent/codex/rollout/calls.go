package rollout

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

const (
	// maxHistory bounds a thread's history in bytes. Codex compacts long before it.
	maxHistory = 128 << 20
	// maxForks bounds the chain of forks of forks whose history is followed.
	maxForks = 16
)

// Call is one model call that a thread made. It is valid until the visit returns.
type Call struct {
	ThreadID, TurnID string
	Kind             codex.Kind
	// Provider is the thread's model_provider, or "" if its file names none.
	Provider string
	// Time is when the response ended, and Took is how long after its input.
	Time time.Time
	Took time.Duration
	// Folders are those that the thread has worked in or could write to, so far.
	Folders []string
	// PlanMode means that the turn is only to make a plan.
	PlanMode bool
	// Asked is what Codex asked for. A rollout never names a model that a proxy chose instead.
	Asked codex.Pair
	// Usage is empty if the response carried none, or was interrupted.
	Usage record.Usage
	// History is the call's input. Before 0.177, Codex leaves its tools and instructions out.
	History codex.History
	// Compacted means that History has been replaced by a summary since the previous call.
	Compacted bool
	// PatchBytes is the size of the tool calls with which the response edited files.
	PatchBytes int
}

// Calls visits the calls that file's own thread made, in order, and stops at the
// first error that visit returns. A fork's earlier history is looked for in all.
// Damaged lines and unknown entries are passed over.
func Calls(file File, all []File, visit func(*Call) error) error {
	r := callReader{all: all, visit: visit}
	err := r.readFile(file, 0)
	return cmp.Or(r.err, err)
}

// callReader follows a thread's entries. A call leaves the model's items, its usage and its
// tools' outputs. The usage stands first, second or last, depending on the version of Codex.
type callReader struct {
	all   []File
	forks int
	visit func(*Call) error
	err   error

	kind codex.Kind
	// firstOwn is the ordinal at which a sub-agent's copy of its parent's history ends.
	firstOwn int64
	call     Call
	size     int
	// inputAt is when the history last grew by anything but a response.
	inputAt time.Time
	open    *openCall
	counts  tokenCounts
	prompts unmarkedPrompts
}

// openCall is what has been read of a call whose entries may not have ended.
type openCall struct {
	began      time.Time
	items      codex.History // the model's items and the tools' outputs
	responseID string
	hasUsage   bool
	usageFirst bool
	hasOutputs bool
	inherited  bool // from the parent thread, which has reported it
}

// readFile reads up to the ordinal end, or all of the file if that is zero.
func (r *callReader) readFile(file File, end int64) error {
	err := file.eachLine(func(line []byte) bool {
		if end > 0 && gjson.GetBytes(line, "ordinal").Int() >= end {
			return false
		}
		r.read(line)
		return r.err == nil
	})
	r.endCall(r.kind)
	return err
}

// splitEntry cuts a line before its payload. Only the entry's time, place and type come first.
func splitEntry(line []byte) (head, payload []byte) {
	head, payload, _ = bytes.Cut(line, []byte(`"payload":`))
	return head, payload
}

func (r *callReader) read(line []byte) {
	head, payload := splitEntry(line)
	switch gjson.GetBytes(head, "type").Str {
	case "session_meta":
		if meta := gjson.ParseBytes(payload); r.call.ThreadID == "" {
			r.readThread(meta, timeOf(head))
		} else if id := meta.Get("id").Str; id != r.call.ThreadID {
			r.counts.expectCopyOf(id, r.all)
		}
	case "turn_context":
		r.endCall(r.kind)
		r.readTurn(gjson.ParseBytes(payload))
	case "response_item":
		r.readItem(head, codex.ReadItem(bytes.Clone(payload)))
	case "token_usage_record":
		if gjson.ValidBytes(line) {
			r.readUsageRecord(head, gjson.ParseBytes(payload))
		}
	case "event_msg":
		r.readEvent(line, head, payload)
	case "compacted":
		r.readCompaction(gjson.ParseBytes(payload))
	}
}

func (r *callReader) readThread(meta gjson.Result, created time.Time) {
	r.call.ThreadID, r.call.Provider, r.kind = meta.Get("id").Str, meta.Get("model_provider").Str, threadKind(meta)
	r.addFolders(meta.Get("cwd"))
	r.firstOwn, r.counts.created = meta.Get("subagent_history_start_ordinal").Int(), created
	base := meta.Get("history_base")
	if !base.IsObject() {
		r.counts.forkedFrom = meta.Get("forked_from_id").Str
		return
	}
	r.counts.redundant = true
	if parent, ok := find(r.all, base.Get("thread_id").Str); ok && r.forks < maxForks {
		earlier := callReader{all: r.all, forks: r.forks + 1, visit: func(*Call) error { return nil }}
		// The parent's own reading reports a fault, and the fork's usage is whole without it.
		_ = earlier.readFile(parent, base.Get("end_ordinal_exclusive").Int())
		r.call.History, r.size = earlier.call.History, earlier.size
		r.call.Folders = append(r.call.Folders, earlier.call.Folders...)
	}
}

func (r *callReader) readTurn(turn gjson.Result) {
	if id := turn.Get("turn_id").Str; id != "" {
		r.call.TurnID, r.prompts.turnsHaveIDs = id, true
	}
	r.call.Asked = codex.Pair{Model: turn.Get("model").Str, Effort: turn.Get("effort").Str}
	r.call.PlanMode = turn.Get("collaboration_mode.mode").Str == "plan"
	r.addFolders(turn.Get("cwd"), turn.Get("workspace_roots"), turn.Get("sandbox_policy.writable_roots"))
}

func (r *callReader) addFolders(lists ...gjson.Result) {
	for _, list := range lists {
		for _, folder := range list.Array() {
			if folder.Str != "" && !slices.Contains(r.call.Folders, folder.Str) {
				r.call.Folders = append(r.call.Folders, strings.Clone(folder.Str))
			}
		}
	}
}

func threadKind(meta gjson.Result) codex.Kind {
	source, subagent := meta.Get("thread_source").Str, meta.Get("source.subagent")
	switch {
	case strings.HasPrefix(source, codex.VerificationSource):
		return codex.KindVerification
	case subagent.Get("other").Str == "guardian":
		return codex.KindGuardian
	case subagent.Get("thread_spawn").Exists():
		return codex.KindAgent
	case subagent.Str == "review":
		return codex.KindCodeReview
	case !subagent.Exists() && (source == "user" || source == ""):
		return codex.KindMain
	}
	return codex.KindOther
}

func (r *callReader) readItem(head []byte, item codex.Item) {
	switch kind := gjson.GetBytes(item.Raw, "type").Str; {
	case kind == "reasoning" || strings.HasSuffix(kind, "_call") || kind == "message" && gjson.GetBytes(item.Raw, "role").Str == "assistant":
		if c := r.open; c != nil && (c.hasOutputs || c.hasUsage) && !c.usageFirst {
			r.endCall(r.kind)
		}
		c := r.openAt(head)
		c.items = append(c.items, item)
		if kind != "reasoning" && kind != "message" && bytes.Contains(item.Raw, []byte("*** Begin Patch")) {
			r.call.PatchBytes += len(item.Raw)
		}
		return
	case strings.HasSuffix(kind, "_output") && r.open != nil:
		r.open.items, r.open.hasOutputs = append(r.open.items, item), true
	default:
		r.endCall(r.kind)
		r.remember(item)
		r.prompts.see(item)
	}
	r.inputAt = timeOf(head)
}

// readEvent reads the two events that say what files before Codex 0.152 hold nowhere else.
func (r *callReader) readEvent(line, head, payload []byte) {
	switch gjson.GetBytes(payload, "type").Str {
	case "token_count":
		if r.counts.redundant || !gjson.ValidBytes(line) {
			return
		}
		if usage, copied, ok := r.counts.read(gjson.GetBytes(payload, "info"), timeOf(head), r.all); ok {
			c := r.takeUsage(head, usage)
			c.usageFirst, c.inherited = len(c.items) == 0, c.inherited || copied
		}
	case "user_message":
		if r.prompts.add(gjson.GetBytes(payload, "message").Str) {
			r.endCall(r.kind)
			r.call.TurnID = r.prompts.turnID(r.call.TurnID)
		}
	}
}

func (r *callReader) readUsageRecord(head []byte, entry gjson.Result) {
	r.counts.redundant = true
	c := r.takeUsage(head, usageOf(entry.Get("usage")))
	r.call.Asked.Model = cmp.Or(entry.Get("model").Str, r.call.Asked.Model)
	c.responseID = entry.Get("response_id").Str
	// A fork that copies its parent's history copies the usage with it.
	c.inherited = c.inherited || cmp.Or(entry.Get("thread_id").Str, r.call.ThreadID) != r.call.ThreadID
}

func usageOf(usage gjson.Result) record.Usage {
	count := func(name string) *int64 {
		if tokens := usage.Get(name); tokens.Type == gjson.Number && tokens.Int() >= 0 {
			return new(tokens.Int())
		}
		return nil
	}
	return record.Usage{
		Input: count("input_tokens"), Cached: count("cached_input_tokens"), CacheWrite: count("cache_write_input_tokens"),
		Output: count("output_tokens"), Reasoning: count("reasoning_output_tokens"),
	}
}

// takeUsage gives usage to the open call, or to a new one if that has its own.
func (r *callReader) takeUsage(head []byte, usage record.Usage) *openCall {
	if r.open != nil && r.open.hasUsage {
		r.endCall(r.kind)
	}
	c := r.openAt(head)
	c.hasUsage, r.call.Usage = true, usage
	return c
}

func (r *callReader) readCompaction(entry gjson.Result) {
	if c := r.open; c != nil && c.responseID != "" && c.responseID == entry.Get("compaction_response_id").Str {
		r.endCall(codex.KindCompaction)
	}
	r.endCall(r.kind)
	r.call.History, r.size, r.call.Compacted = nil, 0, true
	for _, item := range entry.Get("replacement_history").Array() {
		r.remember(codex.ReadItem([]byte(item.Raw)))
	}
}

// openAt returns the call that the entry with that head belongs to, and dates the call by it.
func (r *callReader) openAt(head []byte) *openCall {
	if r.open == nil {
		r.open = &openCall{began: r.inputAt}
		for _, item := range r.prompts.marked(r.call.TurnID) {
			r.remember(item)
		}
	}
	// What follows a tool's output is dated by the tool, not by the model.
	if !r.open.hasOutputs {
		r.call.Time = timeOf(head)
	}
	r.open.inherited = r.open.inherited || r.firstOwn > 0 && gjson.GetBytes(head, "ordinal").Int() < r.firstOwn
	return r.open
}

func timeOf(head []byte) time.Time {
	t, _ := time.Parse(time.RFC3339, gjson.GetBytes(head, "timestamp").Str)
	return t
}

// endCall reports the open call, if there is one, and adds its response to the history.
func (r *callReader) endCall(kind codex.Kind) {
	c := r.open
	if c == nil {
		return
	}
	if !c.inherited && r.err == nil {
		r.call.Kind, r.call.Took = kind, 0
		if !c.began.IsZero() {
			r.call.Took = max(0, r.call.Time.Sub(c.began))
		}
		r.err = r.visit(&r.call)
	}
	for _, item := range c.items {
		r.remember(item)
	}
	if !c.hasOutputs {
		r.inputAt = r.call.Time
	}
	r.open, r.call.Usage, r.call.Compacted, r.call.PatchBytes = nil, record.Usage{}, false, 0
}

func (r *callReader) remember(item codex.Item) {
	if r.size > maxHistory {
		r.call.History = slices.Delete(r.call.History, 0, len(r.call.History)/2+1)
		r.size = r.call.History.Size()
	}
	r.call.History = append(r.call.History, item)
	r.size += len(item.Raw)
}
