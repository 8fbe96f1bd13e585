package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jevctl/agent/record"
)

// maxRecent bounds the items kept between two calls.
const maxRecent = 1024

// Call is one model call that a thread made.
type Call struct {
	Thread Thread
	Time   time.Time
	TurnID string
	// RootTurnID is the user's turn that the call serves, in whichever thread.
	RootTurnID string
	// Dir is the turn's working folder.
	Dir string
	// Model and Effort are what Codex asked for. A rollout never names a model
	// that a proxy chose instead.
	Model, Effort string
	// ResponseID is empty, and Usage nil, if the response carried no usage or
	// was interrupted.
	ResponseID string
	Usage      *record.Usage
	// Compaction says that the call summarized the history.
	Compaction bool
	// Recent is the end of the call's input, as JSON items in order: the user's
	// latest messages, then all from the previous response on. It is valid only
	// until the visit returns.
	Recent []string
}

// Thread says whose call it was.
type Thread struct {
	ID string
	// Source is Codex's thread_source, such as "user" or "guardian_review".
	Source string
	// Subagent is empty for a user's thread, or else a kind such as
	// "thread_spawn", "review" or "guardian".
	Subagent string
}

// Calls visits the calls that the file's own thread made, in order, and stops
// at the first error that visit returns. Damaged lines and unknown entries are
// passed over.
func (f File) Calls(visit func(*Call) error) error {
	r := callReader{visit: visit}
	err := f.eachLine(func(line []byte) bool {
		r.read(line)
		return r.err == nil
	})
	r.endCall()
	if r.err != nil {
		return r.err
	}
	return err
}

// callReader follows a thread's entries. For each call Codex writes the model's
// items, then the usage if there was any, then the tools' outputs.
type callReader struct {
	visit func(*Call) error
	err   error

	// firstOwn is the ordinal at which a sub-agent's inherited history ends.
	firstOwn int64
	call     Call
	// input and output are the items before and from the open call's response.
	input, output []string
	inherited     bool
}

func (r *callReader) read(line []byte) {
	switch gjson.GetBytes(line, "type").Str {
	case "session_meta":
		// A second one describes the parent.
		if r.call.Thread.ID == "" {
			r.readThread(gjson.GetBytes(line, "payload"))
		}
	case "turn_context":
		r.endCall()
		turn := gjson.GetBytes(line, "payload")
		r.call.TurnID, r.call.RootTurnID = turn.Get("turn_id").Str, turn.Get("root_turn_id").Str
		r.call.Model, r.call.Effort = turn.Get("model").Str, turn.Get("effort").Str
		r.call.Dir = turn.Get("cwd").Str
	case "response_item":
		r.readItem(line)
	case "token_usage_record":
		r.readUsage(line)
	case "compacted":
		r.readCompaction(gjson.GetBytes(line, "payload"))
	}
}

func (r *callReader) readThread(meta gjson.Result) {
	r.call.Thread = Thread{ID: meta.Get("id").Str, Source: meta.Get("thread_source").Str}
	r.firstOwn = meta.Get("subagent_history_start_ordinal").Int()
	// The kind is "review", {"thread_spawn":{…}} or {"other":"guardian"}.
	kind := meta.Get("source.subagent")
	r.call.Thread.Subagent = kind.Str
	for name, value := range kind.Map() {
		if name == "other" {
			name = value.Str
		}
		r.call.Thread.Subagent = name
	}
}

func (r *callReader) readItem(line []byte) {
	item := gjson.GetBytes(line, "payload")
	if !item.IsObject() || line[len(line)-1] != '}' {
		return
	}
	if !fromModel(item) {
		r.endCall()
		r.input = appendRecent(r.input, item.Raw)
		return
	}
	if r.call.Usage != nil {
		r.endCall()
	}
	r.output = appendRecent(r.output, item.Raw)
	r.place(line)
}

func (r *callReader) readUsage(line []byte) {
	if !gjson.ValidBytes(line) {
		return
	}
	if r.call.Usage != nil {
		r.endCall()
	}
	entry := gjson.GetBytes(line, "payload")
	usage := entry.Get("usage")
	r.call.ResponseID = entry.Get("response_id").Str
	r.call.Usage = &record.Usage{
		Input:      count(usage.Get("input_tokens")),
		Cached:     count(usage.Get("cached_input_tokens")),
		CacheWrite: count(usage.Get("cache_write_input_tokens")),
		Output:     count(usage.Get("output_tokens")),
		Reasoning:  count(usage.Get("reasoning_output_tokens")),
	}
	if model := entry.Get("model").Str; model != "" {
		r.call.Model = model
	}
	r.place(line)
	// A fork that copies its parent's history copies the usage with it.
	if thread := entry.Get("thread_id").Str; thread != "" && thread != r.call.Thread.ID {
		r.inherited = true
	}
}

func (r *callReader) readCompaction(entry gjson.Result) {
	r.call.Compaction = r.call.Usage != nil && r.call.ResponseID == entry.Get("compaction_response_id").Str
	r.endCall()
	r.input = r.input[:0]
	entry.Get("replacement_history").ForEach(func(_, item gjson.Result) bool {
		r.input = appendRecent(r.input, item.Raw)
		return true
	})
}

// place dates the open call by its latest entry.
func (r *callReader) place(line []byte) {
	r.call.Time, _ = time.Parse(time.RFC3339, gjson.GetBytes(line, "timestamp").Str)
	r.inherited = r.firstOwn > 0 && gjson.GetBytes(line, "ordinal").Int() < r.firstOwn
}

// endCall reports the open call, if there is one, and makes its response the
// start of the next call's input.
func (r *callReader) endCall() {
	if len(r.output) == 0 && r.call.Usage == nil {
		return
	}
	if !r.inherited && r.err == nil {
		r.call.Recent = r.input
		r.err = r.visit(&r.call)
	}
	r.input = append(latestRequest(r.input), r.output...)
	r.output = r.output[:0]
	r.call.ResponseID, r.call.Usage, r.call.Compaction = "", nil, false
}

func count(tokens gjson.Result) *int64 {
	if tokens.Type != gjson.Number {
		return nil
	}
	return new(tokens.Int())
}

func fromModel(item gjson.Result) bool {
	kind := item.Get("type").Str
	return kind == "reasoning" || strings.HasSuffix(kind, "_call") ||
		kind == "message" && item.Get("role").Str == "assistant"
}

func appendRecent(items []string, item string) []string {
	if len(items) >= maxRecent {
		items = slices.Delete(items, 0, maxRecent/2)
	}
	return append(items, item)
}

const itemMetadata = "internal_chat_message_metadata_passthrough"

// latestRequest reduces items to what the user typed in the latest turn.
func latestRequest(items []string) []string {
	kept, turn := items[:0], ""
	for _, item := range items {
		if gjson.Get(item, "type").Str != "message" || gjson.Get(item, "role").Str != "user" {
			continue
		}
		metadata := gjson.Get(item, itemMetadata)
		if !metadata.Get(`content_item_kinds.#(=="user.text")`).Exists() {
			continue
		}
		if id := metadata.Get("turn_id").Str; id != turn {
			kept, turn = kept[:0], id
		}
		kept = append(kept, item)
	}
	return kept
}
