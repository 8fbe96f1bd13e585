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
	History       History       `json:"history"`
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
}

type replayer struct {
	Options

	mu     sync.Mutex
	result Replayed
	models map[report.ModelUse]report.Use
}

// Replay reads the rollouts of the period. A file that cannot be read is named
// in the result, and does not stop the others.
func Replay(ctx context.Context, o Options) (*Replayed, error) {
	r := &replayer{Options: o, models: map[report.ModelUse]report.Use{}, result: Replayed{
		SchemaVersion: report.SchemaVersion, Period: o.Period, Prices: o.Prices,
		History: History{
			Evidence: report.Observed, ByPurpose: map[report.Purpose]report.Use{},
			Reviews: map[rollout.ReviewKind]int{}, Guardian: map[rollout.ReviewKind]report.Use{},
		},
	}}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	threads, unreadable, err := rollout.ReadAll(ctx, o.CodexHome, o.Period.Since, o.Progress, func(file rollout.File, all []rollout.File) (storedThread, error) {
		stored, unreadable := r.readThread(ctx, file, all)
		if stored != nil && ctx.Err() == nil {
			if err := o.Estimator.fetchAnswers(ctx, o.Prices, stored); err != nil {
				stop(err)
			}
		}
		return stored, unreadable
	})
	if err != nil {
		return nil, err
	}
	if o.Estimator != nil {
		if r.result.Estimate, err = o.Estimator.estimate(ctx, o.Prices, threads); err != nil {
			return nil, err
		}
	}
	r.result.History.Models, r.result.Unreadable = report.RankModels(r.models), unreadable
	return &r.result, nil
}

// readThread adds a thread to the history, and returns its calls if there is to be an estimate.
func (r *replayer) readThread(ctx context.Context, file rollout.File, all []rollout.File) (storedThread, error) {
	var previous previousCall
	var stored storedThread
	err := rollout.Calls(file, all, func(call *rollout.Call) error {
		if r.Period.Contains(call.Time) {
			r.add(&previous, call)
			if r.Estimator != nil && routable(call) {
				stored = stored.with(call)
			}
		}
		return ctx.Err()
	})
	return stored, err
}

// previousCall is what one call of a thread leaves for the next.
type previousCall struct {
	exists bool
	turn   string
	review rollout.ReviewKind
}

func (r *replayer) add(t *previousCall, call *rollout.Call) {
	newThread, newTurn := !t.exists, !t.exists || t.turn != call.TurnID
	t.exists, t.turn = true, call.TurnID
	if newTurn && call.Kind == codex.KindGuardian {
		t.review = call.ReviewKind()
	}
	use := report.UseOf(call.Usage, r.Prices.Call(call.Asked.Model, call.Usage))
	use.MS = *record.Millis(call.Took)

	r.mu.Lock()
	defer r.mu.Unlock()
	history, purpose := &r.result.History, report.PurposeOf(call.Kind)
	history.Total.Add(use)
	report.AddTo(history.ByPurpose, purpose, use)
	report.AddTo(r.models, report.ModelUse{Model: call.Asked.Model, Purpose: purpose}, use)
	if newThread {
		history.Threads++
	}
	if call.Kind == codex.KindGuardian {
		report.AddTo(history.Guardian, t.review, use)
		if newTurn {
			history.Reviews[t.review]++
		}
	}
}
