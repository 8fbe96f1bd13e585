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
	// Time is when the response ended, and Took is how long after its input.
	Time time.Time
	Took time.Duration
	// Dir is the turn's working folder.
	Dir string
	// Asked is what Codex asked for. A rollout never names a model that a proxy chose instead.
	Asked codex.Pair
	// Usage is empty if the response carried none, or was interrupted.
	Usage record.Usage
	// History is the call's input. Codex 0.156 leaves its tools and instructions out.
	History codex.History
}

// Calls visits the calls that file's own thread made, in order, and stops at the
// first error that visit returns. A fork's earlier history is looked for in all.
// Damaged lines and unknown entries are passed over.
func Calls(file File, all []File, visit func(*Call) error) error {
	r := callReader{all: all, visit: visit}
	err := r.readFile(file, 0)
	return cmp.Or(r.err, err)
}

// callReader follows a thread's entries. For each call Codex writes the model's
// items, then the usage if there was any, then the tools' outputs.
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
	// asked is when the history last grew.
	asked time.Time

	// These describe the open call.
	output     codex.History
	responseID string
	metered    bool
	inherited  bool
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

func (r *callReader) read(line []byte) {
	// Only the entry's time, place and type come before its payload.
	head, payload, _ := bytes.Cut(line, []byte(`"payload":`))
	switch gjson.GetBytes(head, "type").Str {
	case "session_meta":
		// A second one describes the parent.
		if r.call.ThreadID == "" {
			r.readThread(gjson.ParseBytes(payload))
		}
	case "turn_context":
		r.endCall(r.kind)
		turn := gjson.ParseBytes(payload)
		r.call.TurnID, r.call.Dir = turn.Get("turn_id").Str, turn.Get("cwd").Str
		r.call.Asked = codex.Pair{Model: turn.Get("model").Str, Effort: turn.Get("effort").Str}
	case "response_item":
		r.readItem(head, codex.ReadItem(bytes.Clone(payload)))
	case "token_usage_record":
		if gjson.ValidBytes(line) {
			r.readUsage(head, gjson.ParseBytes(payload))
		}
	case "compacted":
		r.readCompaction(gjson.ParseBytes(payload))
	}
}

func (r *callReader) readThread(meta gjson.Result) {
	r.call.ThreadID, r.kind = meta.Get("id").Str, threadKind(meta)
	r.firstOwn = meta.Get("subagent_history_start_ordinal").Int()
	base := meta.Get("history_base")
	if parent, ok := find(r.all, base.Get("thread_id").Str); ok && r.forks < maxForks {
		earlier := callReader{all: r.all, forks: r.forks + 1, visit: func(*Call) error { return nil }}
		// The parent's own reading reports a fault, and the fork's usage is whole without it.
		_ = earlier.readFile(parent, base.Get("end_ordinal_exclusive").Int())
		r.call.History, r.size = earlier.call.History, earlier.size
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
	kind := gjson.GetBytes(item.Raw, "type").Str
	fromModel := kind == "reasoning" || strings.HasSuffix(kind, "_call") ||
		kind == "message" && gjson.GetBytes(item.Raw, "role").Str == "assistant"
	if !fromModel || r.metered {
		r.endCall(r.kind)
	}
	if fromModel {
		r.output = append(r.output, item)
		r.place(head)
	} else {
		r.remember(item)
		r.asked = timeOf(head)
	}
}

func (r *callReader) readUsage(head []byte, entry gjson.Result) {
	if r.metered {
		r.endCall(r.kind)
	}
	usage := entry.Get("usage")
	count := func(name string) *int64 {
		if tokens := usage.Get(name); tokens.Type == gjson.Number {
			return new(tokens.Int())
		}
		return nil
	}
	r.metered, r.responseID = true, entry.Get("response_id").Str
	r.call.Usage = record.Usage{
		Input: count("input_tokens"), Cached: count("cached_input_tokens"), CacheWrite: count("cache_write_input_tokens"),
		Output: count("output_tokens"), Reasoning: count("reasoning_output_tokens"),
	}
	r.call.Asked.Model = cmp.Or(entry.Get("model").Str, r.call.Asked.Model)
	r.place(head)
	// A fork that copies its parent's history copies the usage with it.
	r.inherited = r.inherited || cmp.Or(entry.Get("thread_id").Str, r.call.ThreadID) != r.call.ThreadID
}

func (r *callReader) readCompaction(entry gjson.Result) {
	if r.metered && r.responseID == entry.Get("compaction_response_id").Str {
		r.endCall(codex.KindCompaction)
	}
	r.endCall(r.kind)
	r.call.History, r.size = nil, 0
	for _, item := range entry.Get("replacement_history").Array() {
		r.remember(codex.ReadItem([]byte(item.Raw)))
	}
}

// place dates the open call by its latest entry.
func (r *callReader) place(head []byte) {
	r.call.Time = timeOf(head)
	r.inherited = r.firstOwn > 0 && gjson.GetBytes(head, "ordinal").Int() < r.firstOwn
}

func timeOf(head []byte) time.Time {
	t, _ := time.Parse(time.RFC3339, gjson.GetBytes(head, "timestamp").Str)
	return t
}

// endCall reports the open call, if there is one, and adds its response to the history.
func (r *callReader) endCall(kind codex.Kind) {
	if len(r.output) == 0 && !r.metered {
		return
	}
	if !r.inherited && r.err == nil {
		r.call.Kind, r.call.Took = kind, 0
		if !r.asked.IsZero() {
			r.call.Took = max(0, r.call.Time.Sub(r.asked))
		}
		r.err = r.visit(&r.call)
	}
	for _, item := range r.output {
		r.remember(item)
	}
	r.asked, r.call.Usage = r.call.Time, record.Usage{}
	r.output, r.metered = r.output[:0], false
}

func (r *callReader) remember(item codex.Item) {
	if r.size > maxHistory {
		r.call.History = slices.Delete(r.call.History, 0, len(r.call.History)/2+1)
		r.size = r.call.History.Size()
	}
	r.call.History = append(r.call.History, item)
	r.size += len(item.Raw)
}
