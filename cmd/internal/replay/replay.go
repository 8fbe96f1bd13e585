package replay

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/report"
)

// readers is how many threads are replayed at once. Each holds one history in memory.
const readers = 4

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
	Reviews  map[ReviewKind]int        `json:"reviews"`
	Guardian map[ReviewKind]report.Use `json:"guardian"`
}

// ReviewKind is what Guardian was asked about.
type ReviewKind string

// The kinds.
const (
	SandboxedCommand ReviewKind = "sandboxed command"
	Patch            ReviewKind = "patch"
	Escalation       ReviewKind = "escalated command"
	RetryOrRule      ReviewKind = "retry or prompt rule"
	OtherTool        ReviewKind = "other tool"
	UnknownLayout    ReviewKind = "unknown layout"
)

func kindOfReview(parts []review.Part) ReviewKind {
	request, err := review.ReadRequest(parts)
	switch {
	case err != nil:
		return UnknownLayout
	case request.Retry:
		return RetryOrRule
	case request.Action.Tool == review.ToolPatch:
		return Patch
	case request.Action.Tool != review.ToolExec:
		return OtherTool
	case request.Action.Escalated():
		return Escalation
	}
	return SandboxedCommand
}

type replayer struct {
	Options
	files []rollout.File

	mu     sync.Mutex
	result Replayed
	models map[report.ModelUse]report.Use
	done   int
}

// Replay reads the rollouts of the period. A file that cannot be read is named
// in the result, and does not stop the others.
func Replay(ctx context.Context, o Options) (*Replayed, error) {
	files, err := rollout.List(o.CodexHome)
	if err != nil {
		return nil, err
	}
	r := &replayer{Options: o, files: files, models: map[report.ModelUse]report.Use{}, result: Replayed{
		SchemaVersion: report.SchemaVersion, Period: o.Period, Prices: o.Prices,
		History: History{
			Evidence: report.Observed, ByPurpose: map[report.Purpose]report.Use{},
			Reviews: map[ReviewKind]int{}, Guardian: map[ReviewKind]report.Use{},
		},
	}}
	recent := slices.DeleteFunc(slices.Clone(files), func(f rollout.File) bool { return f.Modified.Before(o.Period.Since) })
	threads := make([]storedThread, len(recent))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, file := range recent {
		group.Go(func() (err error) {
			threads[i], err = r.readThread(groupCtx, file, len(recent))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if o.Estimator != nil {
		if r.result.Estimate, err = o.Estimator.estimate(ctx, o.Prices, threads); err != nil {
			return nil, err
		}
	}
	r.result.History.Models = report.RankModels(r.models)
	slices.Sort(r.result.Unreadable)
	return &r.result, nil
}

// readThread adds a thread to the history, and returns its calls if there is to be an estimate.
func (r *replayer) readThread(ctx context.Context, file rollout.File, of int) (storedThread, error) {
	var previous previousCall
	var stored storedThread
	unreadable := rollout.Calls(file, r.files, func(call *rollout.Call) error {
		if r.Period.Contains(call.Time) {
			r.add(&previous, call)
			if r.Estimator != nil && routable(call) {
				stored = stored.with(call)
			}
		}
		return ctx.Err()
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if stored != nil {
		if err := r.Estimator.fetchAnswers(ctx, r.Prices, stored); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if unreadable != nil {
		r.result.Unreadable = append(r.result.Unreadable, unreadable.Error())
	}
	r.done++
	r.Progress(r.done, of)
	return stored, nil
}

// previousCall is what one call of a thread leaves for the next.
type previousCall struct {
	exists bool
	turn   string
	review ReviewKind
}

func (r *replayer) add(t *previousCall, call *rollout.Call) {
	newThread, newTurn := !t.exists, !t.exists || t.turn != call.TurnID
	t.exists, t.turn = true, call.TurnID
	if newTurn && call.Kind == codex.KindGuardian {
		t.review = kindOfReview(call.Review())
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
