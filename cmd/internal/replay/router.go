package replay

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"jevctl/agent/codex"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/util/hint"
)

const (
	// maxAnswers is far above the number of distinct states that hold no request.
	maxAnswers = 8192
	// maxOutages is how many failures in a row end a replay.
	maxOutages = 5
	// patience covers the waits for a rate limit.
	patience = time.Minute
)

var scopes = [...]config.Scope{config.ScopeCall, config.ScopeTurn}

// Router puts stored calls to the live router, as if Codex had asked for the
// baseline. It asks Jev each distinct question once.
type Router struct {
	settings  [len(scopes)]config.Settings
	routers   [len(scopes)]*router.Router
	catalogue codex.Catalogue
	baseline  codex.Pair
	jev       jev.Asker
	answers   *lru.Cache[questionKey, func() (jev.Response, error)]
	outages   atomic.Int32
}

type questionKey [sha256.Size]byte

// NewRouter sends Jev only what settings.Router.Send and settings.Privacy allow.
func NewRouter(settings config.Settings, catalogue codex.Catalogue, asker jev.Asker) (*Router, error) {
	baseline := router.Baseline(&settings, catalogue)
	r := &Router{catalogue: catalogue, baseline: baseline, jev: asker}
	settings.Router.Baseline, settings.Router.ControlShare, settings.Router.Timeout.Duration = baseline.String(), 0, patience
	settings.Enabled, settings.Router.Mode = true, config.ModeActive
	for i, scope := range scopes {
		settings.Router.Scope = scope
		r.settings[i], r.routers[i] = settings, router.New(router.Options{Jev: r})
	}
	var err error
	r.answers, err = lru.New[questionKey, func() (jev.Response, error)](maxAnswers)
	return r, err
}

// route is how a thread's latest call would have gone under one scope.
type route struct {
	pair     codex.Pair
	reason   string
	switched bool
	// jev is empty unless a running agent would have asked.
	jev record.JevUse
}

func (r *Router) route(ctx context.Context, call *rollout.Call, routes *[len(scopes)]route) error {
	facts := router.Facts{
		Kind: call.Kind, Asked: r.baseline, Step: call.History.Step(), Needs: call.History.Needs(),
		Time: call.Time, TaskID: call.TurnID, TurnID: call.TurnID, Details: router.Details{Catalogue: r.catalogue},
	}
	// A rollout may lack the tools and instructions, which the usage includes.
	if call.Usage.Input != nil {
		facts.Needs.Tokens = max(facts.Needs.Tokens, int(*call.Usage.Input))
	}
	if call.Kind == codex.KindMain {
		facts.Prompts = call.History.Prompts(call.TurnID)
	}
	if len(r.settings[0].Privacy.Exclude) > 0 {
		facts.Folders = append(call.History.Folders(), call.Folders...)
	}
	for i := range routes {
		session := r.routers[i].Session(call.ThreadID)
		d := session.Decide(ctx, &r.settings[i], facts)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if r.outages.Load() >= maxOutages {
			return hint.With(fmt.Errorf("no estimate, since Jev keeps failing: %w", jev.Failure(d.Reason)), "`jevctl doctor` checks the key and the service")
		}
		switched := session.Observe(d, router.Outcome{
			Time: call.Time, TaskID: call.TurnID, Kind: call.Kind, Ran: d.Route(), Rewritten: d.Route() != r.baseline,
			Status: record.StatusCompleted, Usage: call.Usage,
		})
		routes[i] = route{d.Route(), d.Reason, switched, d.Answer.JevUse}
	}
	return nil
}

// Ask implements jev.Asker for the routers of both scopes.
func (r *Router) Ask(ctx context.Context, request jev.Request) (jev.Response, error) {
	_, response, err := r.ask(ctx, request)
	return response, err
}

func (r *Router) ask(ctx context.Context, request jev.Request) (questionKey, jev.Response, error) {
	body, err := request.Encode()
	if err != nil {
		return questionKey{}, jev.Response{}, err
	}
	key := questionKey(sha256.Sum256(body))
	answer, known := r.answers.Get(key)
	if !known {
		fresh := sync.OnceValues(func() (jev.Response, error) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			response, err := r.jev.Ask(ctx, request)
			if jev.Reason(err).Outage() {
				// An outage says nothing of the question, so the next call asks again.
				r.outages.Add(1)
				r.answers.Remove(key)
			} else {
				r.outages.Store(0)
			}
			return response, err
		})
		if answer, known, _ = r.answers.PeekOrAdd(key, fresh); !known {
			answer = fresh
		}
	}
	response, err := answer()
	return key, response, err
}
