package router

import (
	"cmp"
	"slices"

	"jevctl/agent/codex"
	"jevctl/agent/store/config"
)

// frontierLine is the one line of models that is not named as its tier is.
const frontierLine = "astra"

// line is the suffix of the models that fill a tier.
func line(tier string) string {
	if tier == config.Frontier {
		return frontierLine
	}
	return tier
}

// ResolveTiers gives each tier that names no model the newest listed one of its line,
// preferring one that can stand in for terra. A tier with no such model stays empty.
func ResolveTiers(tiers config.Tiers, catalogue codex.Catalogue) config.Tiers {
	for _, name := range []string{config.Terra, config.Luna, config.Sol, config.Frontier} {
		if tier := tiers.Named(name); tier.Model == "" {
			if m := catalogue.Newest(line(name), catalogue.Find(tiers.Terra.Model)); m != nil {
				tier.Model = m.Slug
			}
		}
	}
	return tiers
}

// pairOf is a resolved tier's model at its first effort. A disabled tier has no effort.
func pairOf(tier config.Tier) codex.Pair {
	return codex.Pair{Model: tier.Model, Effort: cmp.Or(tier.Efforts...)}
}

// TierOf names the tier that a model fills, or else the tier of its line, or returns "".
func TierOf(tiers config.Tiers, model string) string {
	names := config.TierNames()
	_, itsLine := codex.SplitSlug(model)
	i := slices.IndexFunc(names, func(name string) bool { return model != "" && tiers.Named(name).Model == model })
	if i < 0 {
		i = slices.IndexFunc(names, func(name string) bool { return line(name) == itsLine })
	}
	if i < 0 {
		return ""
	}
	return names[i]
}
