// Package replay prices the history that Codex has kept, and puts it through the live
// router's code. It runs no model, so what it says of routing is an estimate.
package replay

import (
	"context"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/report"
)

// Options say what to replay.
type Options struct {
	CodexHome string
	Period    record.Period
	Prices    cost.Table
	// Estimator, if not nil, adds the estimate.
	Estimator *Estimator
	// Progress is told how many threads are done, from several goroutines.
	Progress func(done, total int)
}

// Replayed is Codex's history, priced.
type Replayed struct {
	SchemaVersion int           `json:"schema_version"`
	Period        record.Period `json:"period"`
	History       *History      `json:"history"`
	// Estimate is nil unless Jev was asked.
	Estimate *Estimate  `json:"estimate"`
	Prices   cost.Table `json:"prices"`
	// Unreadable says which files could not be read to their end, and why.
	Unreadable []string `json:"unreadable"`
}

// History is what was really used, at the models that Codex asked for.
type History struct {
	Evidence  report.Evidence               `json:"evidence"`
	Threads   int                           `json:"threads"`
	Total     report.Use                    `json:"total"`
	ByPurpose map[report.Purpose]report.Use `json:"by_purpose"`
	Models    []report.ModelUse             `json:"models"`
	// Reviews counts Guardian's reviews, and Guardian adds up their calls.
	Reviews  map[rollout.ReviewKind]int        `json:"reviews"`
	Guardian map[rollout.ReviewKind]report.Use `json:"guardian"`

	mu     sync.Mutex
	models map[report.ModelUse]report.Use
}

// Replay reads the rollouts of the period. A file that cannot be read is named
// in the result, and does not stop the others.
func Replay(ctx context.Context, o Options) (*Replayed, error) {
	history := &History{
		Evidence: report.Observed, ByPurpose: map[report.Purpose]report.Use{}, models: map[report.ModelUse]report.Use{},
		Reviews: map[rollout.ReviewKind]int{}, Guardian: map[rollout.ReviewKind]report.Use{},
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	threads, unreadable, err := rollout.ReadAll(ctx, o.CodexHome, o.Period.Since, o.Progress, func(file rollout.File, all []rollout.File) (stored storedThread, err error) {
		count := history.threadCounter(o.Prices)
		err = rollout.Calls(file, all, func(call *rollout.Call) error {
			if o.Period.Contains(call.Time) {
				count(call)
				if o.Estimator != nil && routable(call) {
					stored = stored.with(call)
				}
			}
			return ctx.Err()
		})
		if stored != nil {
			if err := o.Estimator.fetchAnswers(ctx, o.Prices, stored); err != nil {
				stop(err)
			}
		}
		return stored, err
	})
	history.Models = report.RankModels(history.models)
	r := &Replayed{SchemaVersion: report.SchemaVersion, Period: o.Period, History: history, Prices: o.Prices, Unreadable: unreadable}
	if err == nil && o.Estimator != nil {
		r.Estimate, err = o.Estimator.estimate(ctx, o.Prices, threads)
	}
	return r, err
}

// threadCounter returns a function that adds the calls of one thread, in their order.
func (h *History) threadCounter(prices cost.Table) func(*rollout.Call) {
	var turn *string
	var review rollout.ReviewKind
	return func(call *rollout.Call) {
		use, purpose := report.UseOf(call.Usage, prices.Call(call.Asked.Model, call.Usage)), report.PurposeOf(call.Kind)
		use.MS = *record.Millis(call.Took)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.Total.Add(use)
		report.AddTo(h.ByPurpose, purpose, use)
		report.AddTo(h.models, report.ModelUse{Model: call.Asked.Model, Purpose: purpose}, use)
		if turn == nil {
			h.Threads++
		}
		if call.Kind == codex.KindGuardian {
			if turn == nil || *turn != call.TurnID {
				review = call.ReviewKind()
				h.Reviews[review]++
			}
			report.AddTo(h.Guardian, review, use)
		}
		turn = new(call.TurnID)
	}
}
