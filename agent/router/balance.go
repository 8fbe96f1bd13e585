package router

import (
	"errors"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

const (
	// reserveLife is how long an idle thread keeps its reserve. After it the baseline's
	// cache would have been cold anyway, so the way back loses nothing.
	reserveLife = time.Hour
	// cushion is the share of the allowance by which the file stays below the truth, so that the
	// calls of a tool loop need not wait for the disk. A crash forfeits it.
	cushion = 0.1
	// saveAfter is how long after the last call a gain is written.
	saveAfter      = time.Minute
	balanceVersion = 1
)

// Balances holds, for each baseline, what switching may still lose. A balance starts at the
// allowance, and never goes below zero because each thread first reserves the worst that
// can follow from a move. The zero value keeps the balances in memory.
//
// Their file holds each less all that is reserved, and no call moves while it holds more. So a
// restart at any moment has paid for the calls that were running, and for the way back of
// every thread that it forgets.
type Balances struct {
	path    string
	writing sync.Mutex

	mu       sync.Mutex
	balances map[codex.Pair]*balance
	// problem is why the file could not be read. It is then left as it is.
	problem error
	timer   *time.Timer // nil in memory, and once closed
}

type balance struct {
	// gained is what has been added to the allowance, and stored the gain that a restart would find.
	allowance, gained, stored float64
	reserves                  map[*account]reserve
	// oldest is no later than any reserve, and spares most calls a look at every thread.
	oldest time.Time
}

// reserve is what one thread holds of a balance.
type reserve struct {
	baseline  codex.Pair
	allowance float64
	// usd is for the running call and the way back, and judgeUSD for the verification of task.
	usd, judgeUSD float64
	task          string
	at            time.Time
}

func (r reserve) total() float64 { return r.usd + r.judgeUSD }

// unreserved is the gain less all that threads hold.
func (b *balance) unreserved() float64 {
	usd := b.gained
	for _, r := range b.reserves {
		usd -= r.total()
	}
	return usd
}

// toStore holds back a share of the allowance, as far as the balance has it.
func (b *balance) toStore(share float64) float64 {
	unreserved := b.unreserved()
	return max(unreserved-share*b.allowance, min(unreserved, -b.allowance))
}

func (b *balance) expire(now time.Time) {
	if now.Sub(b.oldest) <= reserveLife {
		return
	}
	b.oldest = now
	for a, r := range b.reserves {
		if now.Sub(r.at) > reserveLife {
			delete(b.reserves, a)
		} else if r.at.Before(b.oldest) {
			b.oldest = r.at
		}
	}
}

// hold replaces a thread's reserve.
func (b *balance) hold(a *account, r reserve) {
	b.reserves[a] = r
	if r.total() == 0 {
		delete(b.reserves, a)
	} else if r.at.Before(b.oldest) {
		b.oldest = r.at
	}
}

func (b *Balances) of(baseline codex.Pair) *balance {
	if b.balances == nil {
		b.balances = map[codex.Pair]*balance{}
	}
	if b.balances[baseline] == nil {
		b.balances[baseline] = &balance{reserves: map[*account]reserve{}}
	}
	return b.balances[baseline]
}

// update changes one balance, and schedules a write: at once if half of the cushion is gone.
func (b *Balances) update(baseline codex.Pair, change func(*balance)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	balance := b.of(baseline)
	change(balance)
	switch {
	case b.timer == nil:
	case balance.toStore(cushion/2) < balance.stored:
		b.timer.Reset(0)
	default:
		b.timer.Reset(saveAfter)
	}
}

// reserve replaces a thread's reserve, if the balance covers the new one.
func (b *Balances) reserve(a *account, r reserve) (covered bool) {
	b.update(r.baseline, func(b *balance) {
		b.expire(r.at)
		b.allowance = r.allowance
		if covered = r.total() <= b.allowance+b.unreserved()+b.reserves[a].total(); covered {
			b.hold(a, r)
		}
	})
	return covered
}

// settle adds a gain, and replaces the thread's reserve with one that is owed already.
func (b *Balances) settle(a *account, gain float64, r reserve) {
	b.update(r.baseline, func(b *balance) {
		b.allowance, b.gained = r.allowance, b.gained+gain
		b.hold(a, r)
		b.expire(r.at)
	})
}

func (b *Balances) add(baseline codex.Pair, gain float64) {
	b.update(baseline, func(b *balance) { b.gained += gain })
}

// freeJudges releases what is reserved for the verification of the tasks that are done with it.
func (b *Balances) freeJudges(baseline codex.Pair, done func(taskID string) bool) {
	b.update(baseline, func(b *balance) {
		for a, r := range b.reserves {
			if r.judgeUSD > 0 && done(r.task) {
				r.judgeUSD = 0
				b.hold(a, r)
			}
		}
	})
}

type storedBalances struct {
	SchemaVersion int `json:"schema_version"`
	// Gained is in dollars, by "model:effort".
	Gained map[string]float64 `json:"gained_usd"`
}

// OpenBalances returns the balances that a home holds. If they cannot be read, Jev moves no call.
func OpenBalances(h home.Home) *Balances {
	b := &Balances{path: h.Path("balance.json")}
	b.load()
	b.timer = time.AfterFunc(saveAfter, func() { _ = b.save(nil) }) // makeDurable meets the error again
	b.timer.Stop()
	return b
}

func (b *Balances) load() {
	var stored storedBalances
	if err := home.ReadJSON(b.path, &stored, &stored.SchemaVersion, balanceVersion); err != nil && !errors.Is(err, fs.ErrNotExist) {
		b.problem = hint.With(err, "no call is routed until you delete that file, which starts the balance again")
		return
	}
	b.problem = nil
	for name, gained := range stored.Gained {
		model, effort, _ := strings.Cut(name, ":")
		balance := b.of(codex.Pair{Model: model, Effort: effort})
		balance.gained, balance.stored = balance.gained+gained, gained
	}
}

// makeDurable returns once a restart would find no more of a balance than is unreserved.
func (b *Balances) makeDurable(baseline codex.Pair) error {
	durable := func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		balance := b.of(baseline)
		return b.problem == nil && balance.stored <= balance.toStore(0)
	}
	if b.path == "" || durable() {
		return nil
	}
	return b.save(durable)
}

// save writes the file, unless the write that was under way turns out to be enough.
func (b *Balances) save(enough func() bool) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	if enough != nil && enough() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if problem := b.problem; problem != nil {
		b.load() // for the next call: this one has reserved from a balance that was not known
		return problem
	}
	written, share := maps.Clone(b.balances), cushion
	if b.timer == nil {
		share = 0
	}
	stored, changed := storedBalances{balanceVersion, map[string]float64{}}, false
	for baseline, balance := range written {
		gained := balance.toStore(share)
		stored.Gained[baseline.String()], changed = gained, changed || gained != balance.stored
		balance.stored = max(balance.stored, gained) // a restart may find either, until the write is done
	}
	if !changed {
		return nil
	}
	b.mu.Unlock()
	err := home.WriteJSON(b.path, stored)
	b.mu.Lock()
	for baseline, balance := range written {
		if err == nil {
			balance.stored = stored.Gained[baseline.String()]
		}
	}
	return err
}

// Close writes the balances that OpenBalances returned, without the cushion. It may be called again.
func (b *Balances) Close() error {
	b.mu.Lock()
	for _, balance := range b.balances {
		balance.expire(time.Now())
	}
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
	b.mu.Unlock()
	return b.save(nil)
}
