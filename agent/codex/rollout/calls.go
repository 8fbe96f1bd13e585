package rollout

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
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
	// markedPrompt is today's form of a prompt, given its text as JSON and its turn's id.
	markedPrompt = `{"type":"message","role":"user","content":[{"type":"input_text","text":%s}],` +
		`"internal_chat_message_metadata_passthrough":{"turn_id":%q,"content_item_kinds":["user.text"]}}`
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

	// Codex now marks the items that the user typed. Before, only a user_message event said so.
	// unmarked holds the JSON of those prompts until their turn's id is known. The oldest files have no such ids.
	unmarked                     []string
	prompts                      int
	latestIsMarked, turnsHaveIDs bool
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
	err := file.eachEntry(func(e entry) bool {
		if end > 0 && e.ordinal() >= end {
			return false
		}
		r.read(e)
		return r.err == nil
	})
	r.endCall(r.kind)
	return err
}

func (r *callReader) read(e entry) {
	switch {
	case e.isItem:
		r.readItem(e)
	case e.kind == "session_meta" && r.call.ThreadID == "":
		r.readThread(e.parse(), e.time())
	case e.kind == "session_meta" && e.get("id").Str != r.call.ThreadID:
		r.counts.copyOf = cmp.Or(r.counts.copyOf, e.get("id").Str)
	case e.kind == "turn_context":
		r.endCall(r.kind)
		r.readTurn(e.parse())
	case e.kind == "token_usage_record" && gjson.ValidBytes(e.line):
		r.readUsageRecord(e)
	case e.kind == "compacted":
		r.readCompaction(e.parse())
	// Files before Codex 0.152 hold usage and prompts only in these two events.
	case e.kind == "token_count" && !r.counts.redundant && gjson.ValidBytes(e.line):
		if usage, copied, ok := r.counts.read(e.get("info"), e.time(), r.all); ok {
			c := r.takeUsage(e, usage)
			c.usageFirst, c.inherited = len(c.items) == 0, c.inherited || copied
		}
	case e.kind == "user_message" && !r.latestIsMarked:
		r.endCall(r.kind)
		r.unmarked = append(r.unmarked, e.get("message").Raw)
		if !r.turnsHaveIDs {
			r.prompts++
			r.call.TurnID = fmt.Sprint("prompt-", r.prompts)
		}
	}
}

func (r *callReader) readThread(meta gjson.Result, created time.Time) {
	r.call.ThreadID, r.call.Provider, r.kind = meta.Get("id").Str, meta.Get("model_provider").Str, threadKind(meta)
	r.call.Folders = withNew(r.call.Folders, meta.Get("cwd").Str)
	r.firstOwn = meta.Get("subagent_history_start_ordinal").Int()
	base := meta.Get("history_base")
	r.counts = tokenCounts{redundant: base.IsObject(), created: created, forkedFrom: meta.Get("forked_from_id").Str}
	if base.IsObject() && r.forks < maxForks {
		earlier := callReader{all: r.all, forks: r.forks + 1, visit: func(*Call) error { return nil }}
		// The parent's own reading reports a fault, and the fork's usage is whole without it.
		_ = earlier.readFile(find(r.all, base.Get("thread_id").Str), base.Get("end_ordinal_exclusive").Int())
		r.call.History, r.size = earlier.call.History, earlier.size
		r.call.Folders = append(r.call.Folders, earlier.call.Folders...)
	}
}

func (r *callReader) readTurn(turn gjson.Result) {
	if id := turn.Get("turn_id").Str; id != "" {
		r.call.TurnID, r.turnsHaveIDs = id, true
	}
	r.call.Asked = codex.Pair{Model: turn.Get("model").Str, Effort: turn.Get("effort").Str}
	r.call.PlanMode = turn.Get("collaboration_mode.mode").Str == "plan"
	r.call.Folders = withNew(r.call.Folders, foldersOf(turn)...)
}

func (r *callReader) readItem(e entry) {
	switch item := codex.ReadItem(bytes.Clone(e.payload)); {
	case e.kind == "reasoning" || e.isCall() || e.isMessage("assistant"):
		if c := r.open; c != nil && (c.hasOutputs || c.hasUsage) && !c.usageFirst {
			r.endCall(r.kind)
		}
		c := r.openAt(e)
		c.items = append(c.items, item)
		if e.isCall() && e.mentions("*** Begin Patch") {
			r.call.PatchBytes += len(item.Raw)
		}
		return
	case e.isOutput() && r.open != nil:
		r.open.items, r.open.hasOutputs = append(r.open.items, item), true
	default:
		r.endCall(r.kind)
		r.remember(item)
		r.latestIsMarked = e.mentions(`"content_item_kinds"`)
	}
	r.inputAt = e.time()
}

func (r *callReader) readUsageRecord(e entry) {
	r.counts.redundant = true
	c := r.takeUsage(e, usageOf(e.get("usage")))
	r.call.Asked.Model = cmp.Or(e.get("model").Str, r.call.Asked.Model)
	c.responseID = e.get("response_id").Str
	// A fork that copies its parent's history copies the usage with it.
	c.inherited = c.inherited || cmp.Or(e.get("thread_id").Str, r.call.ThreadID) != r.call.ThreadID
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
func (r *callReader) takeUsage(e entry, usage record.Usage) *openCall {
	if r.open != nil && r.open.hasUsage {
		r.endCall(r.kind)
	}
	c := r.openAt(e)
	c.hasUsage, r.call.Usage = true, usage
	return c
}

func (r *callReader) readCompaction(compaction gjson.Result) {
	if c := r.open; c != nil && c.responseID != "" && c.responseID == compaction.Get("compaction_response_id").Str {
		r.endCall(codex.KindCompaction)
	}
	r.endCall(r.kind)
	r.call.History, r.size = nil, 0
	for _, item := range compaction.Get("replacement_history").Array() {
		r.remember(codex.ReadItem([]byte(item.Raw)))
	}
}

// openAt returns the call that the entry belongs to, and dates the call by it.
func (r *callReader) openAt(e entry) *openCall {
	if r.open == nil {
		r.open = &openCall{began: r.inputAt}
		for _, text := range r.unmarked {
			r.remember(codex.ReadItem(fmt.Appendf(nil, markedPrompt, text, r.call.TurnID)))
		}
		r.unmarked = nil
	}
	// What follows a tool's output is dated by the tool, not by the model.
	if !r.open.hasOutputs {
		r.call.Time = e.time()
	}
	r.open.inherited = r.open.inherited || r.firstOwn > 0 && e.ordinal() < r.firstOwn
	return r.open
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
	r.open, r.call.Usage, r.call.PatchBytes = nil, record.Usage{}, 0
}

func (r *callReader) remember(item codex.Item) {
	if r.size > maxHistory {
		r.call.History = slices.Delete(r.call.History, 0, len(r.call.History)/2+1)
		r.size = r.call.History.Size()
	}
	r.call.History = append(r.call.History, item)
	r.size += len(item.Raw)
}
