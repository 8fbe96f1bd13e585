package router

import (
	"errors"
	"slices"

	"jevctl/agent/codex"
	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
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
// preferring one that can stand in for the baseline. A tier with no such model stays empty.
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

// FixTiers gives each tier its model for good, and returns the baseline.
func FixTiers(s *config.Settings, catalogue codex.Catalogue) (codex.Pair, error) {
	s.Router.Tiers = ResolveTiers(s.Router.Tiers, catalogue)
	baseline := PairOf(s.Router.Tiers.Terra)
	if catalogue.Find(baseline.Model) == nil {
		return baseline, hint.With(errors.New("the baseline model is not one that this Codex lists"), "set router.tiers.terra.model")
	}
	return baseline, nil
}

// PairOf is a resolved tier's model at its first effort. A disabled tier has no effort.
func PairOf(tier config.Tier) codex.Pair {
	pair := codex.Pair{Model: tier.Model}
	if len(tier.Efforts) > 0 {
		pair.Effort = tier.Efforts[0]
	}
	return pair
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

// option is a pair that Jev may choose.
type option struct {
	tier string
	pair codex.Pair
}

func (o option) label() string { return o.tier + ":" + o.pair.Effort }

// options admits or excludes each configured pair, and ranks none.
func (f *Facts) options(tiers config.Tiers) []option {
	var admitted []option
	// Jev leans to the first option, so that is the baseline: doubt then changes nothing.
	for _, name := range []string{config.Terra, config.Sol, config.Luna, config.Frontier} {
		if name == config.Frontier && f.FrontierReason == "" {
			continue
		}
		tier := tiers.Named(name)
		for _, effort := range tier.Efforts {
			o := option{name, codex.Pair{Model: tier.Model, Effort: effort}}
			if f.admits(o.pair) && !slices.ContainsFunc(admitted, func(a option) bool { return a.pair == o.pair }) {
				admitted = append(admitted, o)
			}
		}
	}
	return admitted
}

// admits reports whether pair can take the call.
func (f *Facts) admits(pair codex.Pair) bool {
	if pair == f.Asked {
		return true
	}
	target, asked := f.Catalogue.Find(pair.Model), f.Catalogue.Find(f.Asked.Model)
	// Codex applies the asked model's review policy, so a swap would slip past the administrator's.
	evadesReview := slices.Contains(f.ReviewRequired, pair.Model) && !slices.Contains(f.ReviewRequired, f.Asked.Model)
	return target != nil && asked != nil && !evadesReview && !slices.Contains(f.Rejected, pair) &&
		target.Unfit(pair.Effort, asked, f.Needs) == ""
}
