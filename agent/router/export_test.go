package router

import "jevctl/agent/codex"

// ShadowBalances follow the routes that shadow would have taken.
func (r *Router) ShadowBalances() *Balances { return r.shadowBalances }

// Gained is what has been added to a baseline's allowance so far. It is negative after a loss.
func (b *Balances) Gained(baseline codex.Pair) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.of(baseline).gained
}
