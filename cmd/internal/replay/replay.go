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

// ReplayOptions say what to replay.
type ReplayOptions struct {
	CodexHome string
	Period    record.Period
	Prices    cost.Table
	// Router, if not nil, adds the estimate.
	Router *Router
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

// The kinds. The preflight can decide only the first two.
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
	ReplayOptions
	files []rollout.File

	mu     sync.Mutex
	result Replayed
	models map[report.ModelUse]report.Use
	done   int
}

// Replay reads the rollouts of the period. A file that cannot be read is named
// in the result, and does not stop the others.
func Replay(ctx context.Context, o ReplayOptions) (*Replayed, error) {
	files, err := rollout.List(o.CodexHome)
	if err != nil {
		return nil, err
	}
	r := &replayer{ReplayOptions: o, files: files, models: map[report.ModelUse]report.Use{}, result: Replayed{
		SchemaVersion: report.SchemaVersion, Period: o.Period, Prices: o.Prices,
		History: History{
			Evidence: report.Observed, ByPurpose: map[report.Purpose]report.Use{},
			Reviews: map[ReviewKind]int{}, Guardian: map[ReviewKind]report.Use{},
		},
	}}
	if o.Router != nil {
		r.result.Estimate = newEstimate(o.Router)
	}
	recent := slices.DeleteFunc(slices.Clone(files), func(f rollout.File) bool { return f.Modified.Before(o.Period.Since) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, file := range recent {
		group.Go(func() error { return r.replayThread(ctx, file, len(recent)) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.result.History.Models = report.RankModels(r.models)
	slices.Sort(r.result.Unreadable)
	return &r.result, nil
}

func (r *replayer) replayThread(ctx context.Context, file rollout.File, of int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var thread threadReplay
	var stop error
	unreadable := rollout.Calls(file, r.files, func(call *rollout.Call) error {
		if stop = ctx.Err(); stop == nil && r.Period.Contains(call.Time) {
			stop = r.add(ctx, &thread, call)
		}
		return stop
	})
	if stop != nil {
		return stop
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if unreadable != nil {
		r.result.Unreadable = append(r.result.Unreadable, unreadable.Error())
	}
	r.done++
	r.Progress(r.done, of)
	return nil
}

// threadReplay is what one call of a thread leaves for the next.
type threadReplay struct {
	begun  bool
	turn   string
	review ReviewKind
	routes [len(scopes)]route
}

func (r *replayer) add(ctx context.Context, t *threadReplay, call *rollout.Call) error {
	newThread, newTurn := !t.begun, !t.begun || t.turn != call.TurnID
	t.begun, t.turn = true, call.TurnID
	if newTurn && call.Kind == codex.KindGuardian {
		t.review = kindOfReview(call.Review())
	}
	routed := r.Router != nil && call.Kind.Loop()
	if routed {
		if err := r.Router.route(ctx, call, &t.routes); err != nil {
			return err
		}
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
	if routed {
		r.result.Estimate.add(r.Prices, r.Router.settings[0].Jev.Expected(), call.Usage, t.routes[:])
	}
	return nil
}
