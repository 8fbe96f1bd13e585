package router_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

var (
	luna     = codex.Pair{Model: "gpt-6-luna", Effort: "medium"}
	terra    = codex.Pair{Model: "gpt-6.1-terra", Effort: "medium"}
	sol      = codex.Pair{Model: "gpt-6.2-sol", Effort: "high"}
	frontier = codex.Pair{Model: "gpt-6.3-astra", Effort: "high"}
	astra    = codex.Pair{Model: "gpt-6.3-astra", Effort: "low"} // Codex's own default
	asAsked  = codex.Pair{}
)

type byTier = map[string]float64

// scriptedJev gives each option the probability of its tier.
type scriptedJev struct {
	mu    sync.Mutex
	says  byTier
	err   error
	asked []string
	takes time.Duration
}

func (j *scriptedJev) Ask(ctx context.Context, r jev.Request) (jev.Response, error) {
	if j.takes > 0 {
		select {
		case <-time.After(j.takes):
		case <-ctx.Done():
			return jev.Response{}, jev.Cancelled
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	body, _ := r.Encode()
	j.asked = append(j.asked, string(body))
	use := record.JevUse{JevInputTokens: new(int64(700)), JevLatencyMS: new(1.0)}
	if j.err != nil {
		return jev.Response{Use: use}, j.err
	}
	choice := jev.Choice{Probabilities: map[string]float64{}}
	for _, o := range r.Questions[0].Options {
		tier, _, _ := strings.Cut(o.Label, ":")
		if choice.Probabilities[o.Label] = j.says[tier]; choice.Label == "" || j.says[tier] > choice.Probability() {
			choice.Label = o.Label
		}
	}
	return jev.Response{Model: r.Service.Model, Choices: map[string]jev.Choice{r.Questions[0].ID: choice}, Use: use}, nil
}

func catalogue() codex.Catalogue {
	models, _ := codex.ReadCatalogue(agenttest.Catalogue())
	return models
}

func active(baseline codex.Pair) *config.Settings {
	s := config.Default()
	s.Router.Mode, s.Router.Send, s.Router.Baseline = config.ModeActive, config.SendRequest, baseline.String()
	return &s
}

func usage(input, cached, output int64) record.Usage {
	return record.Usage{Input: &input, Cached: &cached, CacheWrite: new(input - cached), Output: &output}
}

// rig is one thread under an active router, whose Jev says luna until it is told otherwise.
type rig struct {
	*testing.T
	home     home.Home
	settings *config.Settings
	jev      *scriptedJev
	balances *router.Balances
	router   *router.Router
	session  *router.Session
	facts    router.Facts
	// outcome is that of the coming calls.
	outcome router.Outcome
	turns   int
	routes  []codex.Pair
}

func newRig(t *testing.T, baseline codex.Pair) *rig {
	r := &rig{T: t, home: home.Home{Dir: t.TempDir()}, settings: active(baseline), jev: &scriptedJev{says: byTier{"luna": 1}}}
	r.facts = router.Facts{
		Time: time.Now(), SessionID: "thread", Kind: codex.KindMain, Asked: baseline,
		Needs: codex.Needs{Lite: true, Tokens: 10_000}, Details: router.Details{Catalogue: catalogue()},
	}
	r.outcome = router.Outcome{Status: record.StatusCompleted, Usage: usage(10_000, 9000, 100)}
	r.start(new(router.Balances))
	return r
}

func (r *rig) start(balances *router.Balances) {
	r.balances, r.router = balances, router.New(router.Options{Jev: r.jev, Home: r.home, Balances: balances})
	r.session = r.router.Session("thread")
}

// prompt makes the first call of a new turn.
func (r *rig) prompt(text string) router.Decision {
	r.turns++
	r.facts.TurnID, r.facts.TaskID, r.facts.Prompts = fmt.Sprint("turn-", r.turns), fmt.Sprint("turn-", r.turns), []string{text}
	return r.call(codex.StepUserTurn)
}

func (r *rig) step() router.Decision { return r.call(codex.StepTool) }

func (r *rig) call(step codex.StepType) router.Decision {
	r.facts.Step.Type = step
	d := r.session.Decide(r.Context(), r.settings, r.facts)
	o := r.outcome
	o.Time, o.TaskID, o.Kind, o.Ran = r.facts.Time, r.facts.TaskID, r.facts.Kind, cmp.Or(d.Pair, r.facts.Asked)
	o.Rewritten = o.Ran != r.facts.Asked
	r.session.Observe(d, o)
	r.routes = append(r.routes, cmp.Or(d.Route(), r.facts.Asked))
	return d
}

func (r *rig) expect(questions int, routes ...codex.Pair) {
	r.Helper()
	if !slices.Equal(r.routes, routes) || len(r.jev.asked) != questions {
		r.Errorf("ran %v after %d questions, want %v after %d", r.routes, len(r.jev.asked), routes, questions)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
