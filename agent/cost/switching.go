package cost

// Margin is the share of the baseline's cost that switching may lose beyond the allowance.
const Margin = 0.01

// Cold is the most that reading a context of that many tokens can cost: none of it is cached.
func (r Rate) Cold(tokens int64) float64 {
	return inputUSD(tokens, max(r.Input, r.CacheWrite))
}

// Rebuild is how much more a context costs with a cold cache than with a warm one.
func (r Rate) Rebuild(tokens int64) float64 {
	return max(0, r.Cold(tokens)-inputUSD(tokens, r.Cached))
}

func inputUSD(tokens int64, perMillion float64) float64 {
	if tokens > longContext {
		perMillion *= 2
	}
	return float64(tokens) * perMillion / 1e6
}

// Allowance is what switching away from a baseline with this rate may lose before it has
// saved anything: one rebuild of a full context.
func (r Rate) Allowance() float64 { return r.Rebuild(longContext) }

// Bound is the most that switching may lose on work that would have cost baselineUSD.
func (r Rate) Bound(baselineUSD float64) float64 { return r.Allowance() + Margin*baselineUSD }

// Judge estimates one run of the verification's judge on a diff of that size.
func (r Rate) Judge(diffBytes int) float64 {
	// Its request without the diff is about 12,000 tokens, half of them cached.
	const uncachedTokens, outputTokens, bytesPerToken = 6000, 1000, 4
	return r.Cold(uncachedTokens+int64(diffBytes)/bytesPerToken) + outputTokens*r.Output/1e6
}
