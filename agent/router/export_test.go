package router

import "jevctl/agent/codex"

// Gained is what has been added to a baseline's allowance so far. It is negative after a loss.
func (b *Balances) Gained(baseline codex.Pair) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.of(baseline).gained
}
