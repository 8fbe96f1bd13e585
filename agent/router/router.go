// Package router decides which model and effort take a call. It changes only a call that
// asks for the baseline pair, every failure leaves the call as Codex made it, and a balance
// bounds what switching can lose.
//
// Each thread has a Session, with one method to decide a call and one to take in its
// outcome. The package reads no clock for this, so that stored threads can be replayed.
package router

import (
	"cmp"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/jev"
	"jevctl/agent/store/home"
	"jevctl/agent/store/taskstate"
)

// remembered bounds each of the threads, tasks and answers in memory. The least recently used
// is forgotten, which costs at most a question to Jev.
const remembered = 1024

// Options are a router's collaborators.
type Options struct {
	Jev jev.Asker
	// Prices is called once in each turn. Nil means the built-in prices.
	Prices func() cost.Table
	// Balances, if nil, are kept in memory and start at the allowance.
	Balances *Balances
	// Home holds what verification has concluded. With none, no task is ever taken over.
	Home home.Home
	// AnyBaseline treats whatever pair a call asks for as the baseline, as shadow always does.
	AnyBaseline bool
	// Probing asks every question afresh and moves calls whatever they may cost, since the probe must switch.
	Probing bool
}

// Router holds what all threads share: the balances, Jev's answers and the running tasks.
type Router struct {
	options Options
	// shadowBalances follow the routes that shadow would have taken.
	shadowBalances *Balances
	answers        *lru.Cache[questionKey, *answer]
	sessions       *lru.Cache[string, *Session]
	tasks          *lru.Cache[string, *task]
}

// task is what the threads that work on one user turn share.
type task struct {
	// jevDown is set once Jev has failed in a way that the next question would too.
	jevDown atomic.Bool
	// mandated is set while the user's prompt names a model.
	mandated atomic.Bool
	takeover atomic.Bool
	// movedFrom is the baseline whose balance pays for the judge, once Jev has moved a call.
	movedFrom atomic.Pointer[codex.Pair]
	// judgedInShadow is set once shadow's balance has paid for a judge.
	judgedInShadow atomic.Bool
}

// New returns a router that knows no thread yet.
func New(o Options) *Router {
	if o.Prices == nil {
		o.Prices = sync.OnceValue(cost.Builtin)
	}
	o.Balances = cmp.Or(o.Balances, new(Balances))
	return &Router{
		options: o, shadowBalances: new(Balances),
		answers: newLRU[questionKey, *answer](), sessions: newLRU[string, *Session](), tasks: newLRU[string, *task](),
	}
}

// Session returns the session of the thread with that id, new if need be.
func (r *Router) Session(threadID string) *Session {
	return findOrAdd(r.sessions, threadID, func() *Session {
		return &Session{router: r, active: account{balances: r.options.Balances}, shadow: account{balances: r.shadowBalances}}
	})
}

func (r *Router) task(id string) *task {
	return findOrAdd(r.tasks, id, func() *task { return new(task) })
}

// ChargeJudge pays for the verification of a task in which Jev moved a call, and frees what was
// reserved for it. Session.Observe does this for each call of the judge's.
func (r *Router) ChargeJudge(taskID string, usd float64) {
	if t, ok := r.tasks.Peek(taskID); ok {
		if baseline := t.movedFrom.Load(); baseline != nil {
			r.options.Balances.add(*baseline, -usd)
			r.options.Balances.freeJudges(*baseline, func(id string) bool { return id == taskID })
		}
	}
}

// concluded reads what the Stop hook found. Only files in the home count, since
// a sandboxed command can write neither those nor a hook's verdict.
func (r *Router) concluded(taskID string) taskstate.Routing {
	if r.options.Home.Dir == "" {
		return taskstate.Routing{}
	}
	return taskstate.Read(r.options.Home, taskID)
}

// ended reports whether no judge will run for a task any more.
func (r *Router) ended(taskID string) bool {
	return r.options.Home.Dir != "" && !taskstate.Running(r.options.Home, taskID)
}

func newLRU[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](remembered) // it fails only for a size below 1
	return cache
}

// findOrAdd keeps nothing under the empty id, which unrelated calls could share.
func findOrAdd[V any](cache *lru.Cache[string, V], id string, create func() V) V {
	if v, ok := cache.Get(id); ok {
		return v
	}
	v := create()
	if id != "" {
		if earlier, found, _ := cache.PeekOrAdd(id, v); found {
			return earlier
		}
	}
	return v
}
