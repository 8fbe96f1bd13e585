package router

import (
	"maps"
	"sync"
	"time"

	"jevctl/agent/codex"
)

// reserveLife is how long an idle thread keeps its reserve. After it the baseline's
// cache would have been cold anyway, so the way back loses nothing.
const reserveLife = time.Hour

// Balances holds, for each baseline, what switching may still lose. A balance starts at the
// allowance, and never goes below zero because each thread first reserves the worst that
// can follow from a move. The zero value keeps the balances in memory.
type Balances struct {
	mu       sync.Mutex
	balances map[codex.Pair]*balance
	file     *balanceFile // nil in memory
}

type balance struct {
	// gained is what has been added to the allowance, and stored the gain that a restart would find.
	allowance, gained, stored float64
	reserves                  map[*account]reserve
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

func (b *balance) expire(now time.Time) {
	maps.DeleteFunc(b.reserves, func(_ *account, r reserve) bool { return r.total() == 0 || now.Sub(r.at) > reserveLife })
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

// update changes one balance, and has the file follow.
func (b *Balances) update(baseline codex.Pair, change func(*balance)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(b.of(baseline))
	b.file.changed(b.of(baseline))
}

// reserve replaces a thread's reserve, if the balance covers the new one.
func (b *Balances) reserve(a *account, r reserve) (covered bool) {
	b.update(r.baseline, func(b *balance) {
		b.expire(r.at)
		b.allowance = r.allowance
		if covered = r.total() <= b.allowance+b.unreserved()+b.reserves[a].total(); covered {
			b.reserves[a] = r
		}
	})
	return covered
}

// settle adds a gain, and replaces the thread's reserve with one that is owed already.
func (b *Balances) settle(a *account, gain float64, r reserve) {
	b.update(r.baseline, func(b *balance) {
		b.allowance, b.gained, b.reserves[a] = r.allowance, b.gained+gain, r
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
				b.reserves[a] = r
			}
		}
	})
}
