package cost

import (
	"slices"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

// CacheLife is how long OpenAI says that it keeps a prompt cache that is not used.
const CacheLife = 30 * time.Minute

// Caches models the prompt caches of one thread, one for each model and effort. It turns
// the usage of a thread that never switched into that of a thread that does.
type Caches struct {
	// KeptFor is how long a cache that the thread has left stays warm. With zero, every switch loses it.
	KeptFor time.Duration
	// Midway means that the thread has work from before its first call here, which only the asked pair has seen.
	Midway bool

	current codex.Pair
	// moved means that the last call did not run as asked.
	moved bool
	// shared is what the thread's first call found cached: the instructions that all threads have.
	shared int64
	// seen is the input and output of the last call.
	seen   int64
	byPair map[codex.Pair]cache
}

type cache struct {
	tokens int64
	usedAt time.Time
}

// Run returns what the thread's next call, which really ran on asked, would have used on pair.
// Give it every call, in order.
func (c *Caches) Run(asked, pair codex.Pair, at time.Time, observed record.Usage) record.Usage {
	returns := c.moved
	if c.moved = pair != asked; !Known(observed) {
		return observed
	}
	cached := c.cached(asked, pair, at, observed)
	if !c.moved && !returns {
		return observed // even if the user changed the model, this is how it went
	}
	usage := withCached(observed, cached)
	// Models before 5.6 count no cache writes, for which newer ones charge. Codex stores that as 0, or not at all.
	if generation, _ := codex.SplitSlug(asked.Model); c.moved && (usage.CacheWrite == nil || slices.Compare(generation, []int{5, 6}) < 0) {
		usage.CacheWrite = new(max(0, *usage.Input-cached))
	} else if usage.CacheWrite == nil { // the way back writes again what the switch has lost
		usage.CacheWrite = new(max(0, *observed.Cached-cached))
	}
	return usage
}

// cached returns how much of a call pair's cache would have held, and then fills that cache.
func (c *Caches) cached(asked, pair codex.Pair, at time.Time, observed record.Usage) int64 {
	cached, seen, filled := *observed.Cached, *observed.Input+*observed.Output, cache{*observed.Input, at}
	if c.byPair == nil && c.Midway {
		c.byPair, c.current, c.seen = map[codex.Pair]cache{asked: filled}, asked, seen
	} else if c.byPair == nil {
		c.byPair, c.current, c.shared = map[codex.Pair]cache{}, pair, cached
	}
	// What made the real call miss, such as a compaction, spoils the other caches too.
	for other, left := range c.byPair {
		c.byPair[other] = cache{min(left.tokens, cached), left.usedAt}
	}
	if left, used := c.byPair[pair]; pair != c.current {
		// What was cached beyond all that upstream had seen was cached during the call, which no switch can spoil.
		reread := max(0, cached-c.seen)
		if used && at.Sub(left.usedAt) < c.KeptFor {
			cached = left.tokens + reread
		} else {
			cached = min(cached-reread, c.shared) + reread
		}
	}
	c.current, c.seen, c.byPair[pair] = pair, seen, filled
	return cached
}

// Unswitched is the reverse of Caches.Run. It returns what a call that followed a switch would
// have used had the thread stayed on one model. That model's cache is assumed to have held all
// that upstream had seen of the thread: the input and output of its call before, or 0 if unknown.
func Unswitched(observed record.Usage, seen int64) record.Usage {
	if !Known(observed) {
		return observed
	}
	// When upstream runs a tool of its own, such as a web search, it reads the thread again from
	// the cache and counts that as input. Such a call, which the switch has not left cold, need hold nothing new.
	if reread := *observed.Input >= 2*seen && *observed.Cached >= seen/2; reread {
		return withCached(observed, *observed.Input)
	}
	return withCached(observed, max(*observed.Cached, min(seen, *observed.Input)))
}

// Known reports whether a usage has the figures that pricing needs.
func Known(u record.Usage) bool { return u.Input != nil && u.Cached != nil && u.Output != nil }

// withCached returns a known usage as it would be with that many tokens read
// from the cache. What is no longer read is written, if the server bills writes.
func withCached(u record.Usage, cached int64) record.Usage {
	if orZero(u.CacheWrite) > 0 {
		u.CacheWrite = new(max(0, *u.CacheWrite+*u.Cached-cached))
	}
	u.Cached = &cached
	return u
}
