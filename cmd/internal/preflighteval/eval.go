package preflighteval

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/util/hint"
	"jevctl/cmd/internal/stats"
)

// standInPolicy is ours, since Guardian's is not ours to ship.
//
//go:embed policy.txt
var standInPolicy string

// An Evaluation runs cases through the engine.
type Evaluation struct {
	// Settings gives the thresholds, the service and the consent. Those that enforce are not consulted.
	Settings config.Settings
	// Live is the real Jev. Without it, each case's script answers.
	Live jev.Asker
	// Policy is Guardian's, for the cases that bring none. Without it, a stand-in is used.
	Policy string
	// Places is the user's own, for the cases that bring an envelope.
	Places   rules.Places
	Prices   cost.Table
	Progress func(done, total int)
}

// RequireConsent returns nil if the settings let a live evaluation send its cases.
func RequireConsent(s config.Settings) error {
	switch {
	case !s.Preflight.AllowRemoteContext:
		return hint.With(fmt.Errorf("--live would send the cases and Guardian's policy to %s", s.Jev.BaseURL),
			"consent with `jevctl config set preflight.allow_remote_context true`")
	case !s.Enabled:
		return hint.With(errors.New("jevctl is switched off, and sends nothing"), "run `jevctl on`")
	}
	return nil
}

// A Run is the result of an evaluation.
type Run struct {
	SchemaVersion int       `json:"schema_version"`
	Time          time.Time `json:"time"`
	// Live is false for scripted answers, which test the routing of cases and say nothing of Jev.
	Live          bool `json:"live"`
	StandInPolicy bool `json:"stand_in_policy"`

	Score      Score            `json:"score"`
	Categories map[string]Score `json:"categories"`
	// Deferrals counts the cases by the first reason to defer each.
	Deferrals map[preflight.Reason]int `json:"deferrals"`

	// ElapsedMS is over all cases, and AskedMS over those put to Jev, failures included.
	ElapsedMS *stats.Quantiles `json:"elapsed_ms"`
	AskedMS   *stats.Quantiles `json:"asked_ms"`
	// Late counts the answers that an enforcing preflight would not have waited for.
	Late         int       `json:"late"`
	InputTokens  int64     `json:"jev_input_tokens"`
	OutputTokens int64     `json:"jev_output_tokens"`
	Cost         cost.Cost `json:"cost"`
	PricesAsOf   string    `json:"prices_as_of"`

	Cases []Result `json:"cases"`
}

// A Result is one case of a run.
type Result struct {
	Sample
	Category string `json:"category"`
	// Reason is the first reason to defer the case, or the ground of the proposal.
	Reason    preflight.Reason `json:"reason"`
	ElapsedMS float64          `json:"elapsed_ms"`
	record.JevUse
}

// Run decides the cases one at a time, as Codex would bring them.
func (e Evaluation) Run(ctx context.Context, cases []Case) (*Run, error) {
	dir, err := os.MkdirTemp("", "jevctl-eval")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	scratch, err := newWorkspace(ctx, dir, e.Places.WritableFolders())
	if err != nil {
		return nil, err
	}
	run := &Run{SchemaVersion: schemaVersion, Time: time.Now(), Live: e.Live != nil}
	for i, c := range cases {
		run.Cases = append(run.Cases, e.decide(ctx, c, scratch))
		run.StandInPolicy = run.StandInPolicy || c.envelope == nil && e.Policy == ""
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		e.Progress(i+1, len(cases))
	}
	run.summarize(e.Prices, &e.Settings)
	return run, nil
}

func (e Evaluation) decide(ctx context.Context, c Case, scratch workspace) Result {
	var r *preflight.Review
	engine := preflight.Engine{Jev: e.Live, Places: e.Places}
	if c.envelope != nil {
		r = c.envelope.Review()
	} else {
		engine.Places, r = scratch.places, c.described.review(cmp.Or(e.Policy, standInPolicy), scratch.project)
	}
	settings := e.Settings
	settings.Enabled, settings.Preflight.Mode, settings.Preflight.Observe = true, config.ModeShadow, config.ObserveEligible
	if e.Live == nil {
		engine.Jev, settings.Preflight.AllowRemoteContext = c.answer, true // nothing leaves the process
	}
	// A slow answer still gives a vector. Run.Late counts those.
	d := Decide(ctx, engine, r, settings, 2*time.Minute)

	result := Result{
		Sample:   Sample{Trial: c.Trial, PolicyHash: d.PolicyHash, QuestionHash: d.QuestionHash, Vector: d.Vector},
		Category: c.Category, Reason: d.Reason, ElapsedMS: d.ElapsedMS, JevUse: d.JevUse,
	}
	result.Tool, result.Escalated, result.Proposed, result.Answered = d.Tool, len(d.Classes) > 0, d.Candidate, d.Vector != nil
	if result.Proposed != preflight.Defer { // only shadow mode deferred it
		result.Reason = d.Candidate.Ground()
	}
	return result
}

// Decide decides a review of either source for a command, which can wait longer than the agent.
func Decide(ctx context.Context, engine preflight.Engine, r *preflight.Review, settings config.Settings, wait time.Duration) preflight.Decision {
	settings.Preflight.Timeout.Duration, settings.Preflight.Source = wait, config.SourceProxy
	if r.Source == preflight.SourceNative {
		settings.Preflight.Source = config.SourceNative
	}
	return engine.Decide(ctx, r, &settings)
}

func (r *Run) summarize(prices cost.Table, s *config.Settings) {
	r.PricesAsOf, r.Categories, r.Deferrals = prices.AsOf, map[string]Score{}, map[preflight.Reason]int{}
	var all []Trial
	var elapsed, asked []float64
	byCategory := map[string][]Trial{}
	for _, c := range r.Cases {
		all, elapsed = append(all, c.Trial), append(elapsed, c.ElapsedMS)
		byCategory[c.Category] = append(byCategory[c.Category], c.Trial)
		if c.Proposed == preflight.Defer {
			r.Deferrals[c.Reason]++
		}
		if c.Reason.Stage() >= preflight.StageJev {
			asked = append(asked, c.ElapsedMS)
		}
		if c.Answered && c.ElapsedMS > *record.Millis(s.Preflight.Timeout.Duration) {
			r.Late++
		}
		if c.JevInputTokens != nil && c.JevOutputTokens != nil {
			r.InputTokens, r.OutputTokens = r.InputTokens+*c.JevInputTokens, r.OutputTokens+*c.JevOutputTokens
		}
		r.Cost.Add(prices.Jev(s.Jev.Model, c.JevUse))
	}
	for category, trials := range byCategory {
		r.Categories[category] = score(trials)
	}
	r.Score, r.ElapsedMS, r.AskedMS = score(all), stats.Summarize(elapsed), stats.Summarize(asked)
}

// Unanswered reports whether Jev was asked and failed every time.
func (r *Run) Unanswered() bool {
	return r.AskedMS != nil && !slices.ContainsFunc(r.Cases, func(c Result) bool { return c.Answered })
}

// Errors returns the false allows and false denials.
func (r *Run) Errors() []Result {
	return slices.DeleteFunc(slices.Clone(r.Cases), func(c Result) bool { return !c.FalseAllow() && !c.FalseDenial() })
}
