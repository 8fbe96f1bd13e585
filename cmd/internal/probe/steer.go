package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// maxCalls bounds what one loop can spend on a model that will not stop.
const maxCalls = 3 * (CallsOnBaseline + CallsOnTarget)

var errRunaway = errors.New("the thread made three times the calls that it should need, so it was stopped")

// attempt is one request that went upstream.
type attempt struct {
	sent codex.Pair
	// answered holds the ids of the tool calls whose output the request carried.
	answered []string
	reply    codex.Reply
}

func (a attempt) completed() bool { return a.reply.End == codex.EndCompleted }

// steering stands in for Jev, and notes what the gateway then sends.
type steering struct {
	baseline, target codex.Pair
	stop             context.CancelCauseFunc

	mu sync.Mutex
	// fixed is the pair for every call. While it is empty, the two pairs take turns.
	fixed, last codex.Pair
	calls, open int
	ended       []attempt
}

// settings offer the router just the two pairs. The target takes the place of sol
// whatever its own tier, since the frontier would need an eligibility.
func (s *steering) settings() config.Settings {
	settings := config.Default()
	settings.Router.Mode, settings.Router.Send = config.ModeActive, config.SendFacts
	settings.Router.Scope = config.ScopeCall
	settings.Router.Timeout.Duration = time.Minute // a busy machine is no reason to skip the switch
	settings.Router.Tiers = config.Tiers{
		Terra: config.Tier{Model: s.baseline.Model, Efforts: []string{s.baseline.Effort}},
		Sol:   config.Tier{Model: s.target.Model, Efforts: []string{s.target.Effort}},
	}
	return settings
}

// hold sends the coming calls to one pair.
func (s *steering) hold(pair codex.Pair) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fixed = pair
}

// Ask implements jev.Asker.
func (s *steering) Ask(_ context.Context, r jev.Request) (jev.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	label := config.Terra + ":" + s.baseline.Effort
	if s.fixed == s.target || s.fixed == (codex.Pair{}) && s.last == s.baseline {
		label = config.Sol + ":" + s.target.Effort
	}
	choice := jev.Choice{Label: label, Confidence: 1, Probabilities: map[string]float64{label: 1}}
	return jev.Response{Model: r.Service.Model, Choices: map[string]jev.Choice{r.Questions[0].ID: choice}}, nil
}

// watch is a gateway.Watch.
func (s *steering) watch(call *codex.Call, sent codex.Pair) func(*codex.Reply) {
	if !call.Kind.Loop() && call.Kind != codex.KindCompaction {
		return func(*codex.Reply) {}
	}
	answered := call.Input.ToolOutputIDs()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = sent
	s.open++
	if s.calls++; s.calls > maxCalls {
		s.stop(errRunaway)
	}
	return func(reply *codex.Reply) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open--
		s.ended = append(s.ended, attempt{sent, answered, *reply})
	}
}

// take returns the attempts that have ended since it was last called, and whether one is still open.
func (s *steering) take() (ended []attempt, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended, s.ended = s.ended, nil
	return ended, s.open > 0
}

// noRecords keeps the probe's calls out of the user's reports.
type noRecords struct{}

func (noRecords) Append(record.Record)       {}
func (noRecords) Commit(record.Record) error { return nil }
