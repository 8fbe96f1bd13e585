package task

import (
	"slices"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

const (
	// maxFailures is how often a rewritten call may fail before Codex's retries go out as Codex made them.
	maxFailures = 3
	maxResults  = 8
)

// Thread is one agent's conversation, across its turns.
type Thread struct {
	mu           sync.Mutex
	current      codex.Pair
	rejected     []codex.Pair
	unswitchable bool

	turn struct {
		id      string
		calls   int
		held    codex.Pair
		results []codex.ToolResult
		busy    []codex.Pair
	}
	open     *Route
	failures int
}

// Route is the decision on a call that has not completed yet.
type Route struct {
	Fingerprint uint64
	Settings    *config.Snapshot
	Decision    router.Decision
	Answer      record.Answer
}

// Enter notes a call, and adds what the thread knows to its facts.
func (t *Thread) Enter(turnID string, f *router.Facts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.turn.id != turnID {
		t.turn.id, t.turn.calls, t.turn.held, t.turn.results, t.turn.busy = turnID, 0, codex.Pair{}, nil, nil
	}
	t.turn.calls++
	if f.Step.Type == codex.StepTool && len(t.turn.results) < maxResults && !slices.Contains(t.turn.results, f.Step.Result) {
		t.turn.results = append(t.turn.results, f.Step.Result)
	}
	f.Current, f.Held, f.Rejected, f.Unswitchable = t.current, t.turn.held, slices.Concat(t.rejected, t.turn.busy), t.unswitchable
}

// Results returns how many calls this turn has made, and the ways in which its tools have ended.
func (t *Thread) Results() (calls int, results []codex.ToolResult) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.turn.calls, slices.Clone(t.turn.results)
}

// Decided keeps a route for Codex's retries, and held for the rest of the tool loop.
func (t *Thread) Decided(route Route, held codex.Pair) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open, t.failures, t.turn.held = &route, 0, held
}

// Retry returns the route of an earlier try of the same call, if the settings still stand.
func (t *Thread) Retry(fingerprint uint64, settings *config.Snapshot) (Route, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil || t.open.Fingerprint != fingerprint || t.open.Settings != settings {
		return Route{}, false
	}
	return *t.open, true
}

// Served notes the pair that upstream accepted, and reports whether that was a switch.
func (t *Thread) Served(pair codex.Pair) (switched bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switched = t.current != (codex.Pair{}) && t.current != pair
	t.current = pair
	return switched
}

// Completed closes the open route.
func (t *Thread) Completed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = nil
}

// Failed notes that a rewritten call failed for a cause that may pass.
func (t *Thread) Failed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failures++; t.failures >= maxFailures && t.open != nil {
		t.open.Decision = t.open.Decision.Fallback(router.ReasonUpstreamFailing)
	}
}

// Reject stops offering a pair: a busy one for this turn, and any other for good.
func (t *Thread) Reject(pair codex.Pair, why codex.Refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := &t.rejected
	if why == codex.Busy {
		list = &t.turn.busy
	}
	if !slices.Contains(*list, pair) {
		*list = append(*list, pair)
	}
	t.unswitchable = t.unswitchable || why == codex.ForeignHistory
	if t.open != nil {
		t.open.Decision = t.open.Decision.Fallback(router.ReasonRejected)
	}
}
