package replay

import (
	"cmp"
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
	catalogue codex.Catalogue
	baseline  codex.Pair
	jev       jev.Asker
	answers   *lru.Cache[questionKey, func() (jev.Response, error)]
	outages   atomic.Int32
}

type questionKey [sha256.Size]byte

// NewRouter sends Jev only what settings.Router.Send and settings.Privacy allow.
func NewRouter(settings config.Settings, catalogue codex.Catalogue, asker jev.Asker) (*Router, error) {
	baseline, err := router.FixTiers(&settings, catalogue)
	if err != nil {
		return nil, err
	}
	r := &Router{catalogue: catalogue, baseline: baseline, jev: asker}
	settings.Enabled, settings.Router.Mode = true, config.ModeActive
	for i, scope := range scopes {
		settings.Router.Scope = scope
		r.settings[i] = settings
	}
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

	// held and asked last for a turn.
	held  codex.Pair
	asked map[questionKey]bool
}

func (r *route) newTurn() { r.held, r.asked = codex.Pair{}, nil }

func (r *Router) route(ctx context.Context, call *rollout.Call, routes *[len(scopes)]route) error {
	facts := router.Facts{
		Kind: call.Kind, Asked: r.baseline, Step: call.History.Step(), Needs: call.History.Needs(), Catalogue: r.catalogue,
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
		if err := r.advance(ctx, &r.settings[i], facts, &routes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) advance(ctx context.Context, settings *config.Settings, facts router.Facts, last *route) error {
	facts.Current, facts.Held, last.jev = last.pair, last.held, record.JevUse{}
	decision, question := router.Prepare(settings, &facts)
	if question != nil {
		key, response, err := r.ask(ctx, question.Request)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil && r.outages.Load() >= maxOutages {
			return hint.With(fmt.Errorf("no estimate, since Jev keeps failing: %w", err), "`jevctl doctor` checks the key and the service")
		}
		if !last.asked[key] {
			if last.asked == nil {
				last.asked = map[questionKey]bool{}
			}
			last.asked[key], last.jev = true, response.Use
		}
		decision = question.Resolve(settings, decision, response, err)
	}
	pair := cmp.Or(decision.Pair, decision.Would, r.baseline)
	last.switched = last.pair != codex.Pair{} && last.pair != pair
	last.pair, last.held, last.reason = pair, cmp.Or(decision.Would, r.baseline), decision.Reason
	return nil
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
