package rollout

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"jevctl/agent/store/record"
)

// copyTime is how long Codex may take to copy a parent's history into a new fork.
const copyTime = time.Second

// tokenCounts finds calls among a thread's token_count events, which are the only usage
// in files before Codex 0.152. Not every event is a call: Codex repeats the latest whenever
// a usage limit moves, and a fork begins with a copy of its parent's, under new timestamps.
type tokenCounts struct {
	// redundant is set once the thread is known to have a usage record for each call.
	redundant bool
	created   time.Time
	// forkedFrom is the parent that the thread names, and copyOf the first other thread whose description it holds.
	forkedFrom, copyOf string

	latest tokenCount
	// parents holds the parent's events, until the fork makes a call of its own.
	parents map[tokenCount]bool
	// parentGone means that the thread holds a copy of a file that has been deleted.
	parentGone bool
}

// A tokenCount is an event's figures: input, cached, output and reasoning tokens.
type tokenCount struct{ total, last [4]int64 }

func readTokenCount(info gjson.Result) tokenCount {
	var c tokenCount
	total, last := info.Get("total_token_usage"), info.Get("last_token_usage")
	for i, name := range [...]string{"input_tokens", "cached_input_tokens", "output_tokens", "reasoning_output_tokens"} {
		c.total[i], c.last[i] = total.Get(name).Int(), last.Get(name).Int()
	}
	return c
}

func (t *tokenCounts) readParent(all []File) {
	t.parents = map[tokenCount]bool{}
	for e := range cmp.Or(find(all, t.forkedFrom), find(all, t.copyOf)).entries {
		if e.kind == "token_count" {
			t.parents[readTokenCount(e.get("info"))] = true
		}
	}
	t.parentGone = t.copyOf != "" && len(t.parents) == 0
}

// read returns the usage of the call that an event reports, if it reports one, and
// whether that call was the parent's.
func (t *tokenCounts) read(info gjson.Result, at time.Time, all []File) (usage record.Usage, copied, ok bool) {
	count, previous := readTokenCount(info), t.latest
	if count == (tokenCount{}) || count == previous {
		return usage, false, false
	}
	if t.latest = count; previous == (tokenCount{}) {
		t.readParent(all)
	}
	if last := info.Get("last_token_usage"); last.IsObject() {
		usage = usageOf(last)
	} else {
		// An old Codex starts the total again in a resumed thread, so a total may also fall.
		if count.total[0] < previous.total[0] {
			previous = tokenCount{}
		}
		grown := func(i int) *int64 { return new(max(0, count.total[i]-previous.total[i])) }
		usage = record.Usage{Input: grown(0), Cached: grown(1), Output: grown(2), Reasoning: grown(3)}
	}
	// After a compaction or a full context, Codex reports only its own guess at a size, and the total stands still.
	if usage.Input == nil || *usage.Input == 0 || count.total == previous.total && count.total != [4]int64{} {
		return usage, false, false
	}
	if copied = t.parents[count] || t.parentGone && at.Sub(t.created) < copyTime; !copied {
		t.parents, t.parentGone = nil, false
	}
	return usage, copied, true
}
