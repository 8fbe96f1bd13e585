package router

import (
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
	reserves map[*account]reserve
	file     *balanceFile // nil in memory
}

type balance struct {
	// gained is what has been added to the allowance, and reserved what threads hold of the two.
	gained, reserved, allowance float64
	// stored is the gain that a restart would find.
	stored float64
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

func (b *Balances) of(baseline codex.Pair) *balance {
	if b.balances == nil {
		b.balances, b.reserves = map[codex.Pair]*balance{}, map[*account]reserve{}
	}
	if b.balances[baseline] == nil {
		b.balances[baseline] = new(balance)
	}
	return b.balances[baseline]
}

// reserve replaces a thread's reserve, if the balance covers the new one.
func (b *Balances) reserve(a *account, r reserve, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	balance := b.of(r.baseline)
	covered := func() bool {
		free := r.allowance + balance.gained - balance.reserved
		if old := b.reserves[a]; old.baseline == r.baseline {
			free += old.usd + old.judgeUSD
		}
		return free >= r.usd+r.judgeUSD
	}
	if !covered() {
		if b.expire(now); !covered() {
			return false
		}
	}
	b.replace(a, r, now)
	return true
}

// settle adds a gain, and replaces the thread's reserve with one that is owed already.
func (b *Balances) settle(a *account, gain float64, r reserve, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.of(r.baseline).gained += gain
	b.replace(a, r, now)
}

func (b *Balances) add(baseline codex.Pair, gain float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	balance := b.of(baseline)
	balance.gained += gain
	b.file.changed(balance)
}

func (b *Balances) replace(a *account, r reserve, now time.Time) {
	b.release(a)
	balance := b.of(r.baseline)
	balance.allowance = r.allowance
	if r.at = now; r.usd+r.judgeUSD > 0 {
		b.reserves[a] = r
		balance.reserved += r.usd + r.judgeUSD
	}
	if len(b.reserves) > 2*maxSessions {
		b.expire(now)
	}
	b.file.changed(balance)
}

func (b *Balances) release(a *account) {
	if r, ok := b.reserves[a]; ok {
		b.of(r.baseline).reserved -= r.usd + r.judgeUSD
		delete(b.reserves, a)
	}
}

func (b *Balances) expire(now time.Time) {
	for a, r := range b.reserves {
		if now.Sub(r.at) > reserveLife {
			b.release(a)
		}
	}
}

// freeJudges releases what is reserved for the verification of the tasks that are done with it.
func (b *Balances) freeJudges(done func(taskID string) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for a, r := range b.reserves {
		if r.judgeUSD > 0 && done(r.task) {
			b.of(r.baseline).reserved -= r.judgeUSD
			r.judgeUSD = 0
			b.reserves[a] = r
		}
	}
}
