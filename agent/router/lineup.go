package router

import (
	"cmp"
	"slices"
	"strings"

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
func TierOf(tiers config.Tiers, model string) (tier string) {
	_, itsLine := codex.SplitSlug(model)
	for _, name := range config.TierNames() {
		if model != "" && tiers.Named(name).Model == model {
			return name
		}
		if line(name) == itsLine {
			tier = name
		}
	}
	return tier
}

// Option is a pair that Jev may choose.
type Option struct {
	Tier string
	Pair codex.Pair
}

func (o Option) label() string { return o.Tier + ":" + o.Pair.Effort }

// compare orders options from light to heavy.
func (o Option) compare(other Option) int {
	return cmp.Or(
		cmp.Compare(weight(o.Tier), weight(other.Tier)),
		cmp.Compare(slices.Index(config.Efforts(), o.Pair.Effort), slices.Index(config.Efforts(), other.Pair.Effort)),
	)
}

func weight(tier string) int { return slices.Index(config.TierNames(), tier) }

// Lineup is a baseline and the pairs that can stand in for it.
type Lineup struct {
	Baseline Option
	// Options run from light to heavy, and include the baseline and the frontier tier.
	Options []Option

	tiers config.Tiers // each with the model that fills it under this baseline
	// supposed means that the options could not really take the baseline's calls.
	supposed bool
}

// NewLineup gives each tier its own model if that can stand in for the baseline, and otherwise
// the newest of its line that can. The baseline takes the place of its own tier.
func NewLineup(tiers config.Tiers, baseline codex.Pair, catalogue codex.Catalogue) *Lineup {
	return newLineup(tiers, baseline, catalogue, false)
}

func newLineup(tiers config.Tiers, baseline codex.Pair, catalogue codex.Catalogue, supposed bool) *Lineup {
	tiers, base := ResolveTiers(tiers, catalogue), catalogue.Find(baseline.Model)
	standsIn := func(m *codex.Model) bool { return m != nil && (supposed || base != nil && m.StandsInFor(base)) }
	l := &Lineup{Baseline: Option{classOf(tiers, baseline.Model), baseline}, tiers: tiers, supposed: supposed}
	if pairOf(tiers.Terra) == baseline { // even if a lighter tier has the same model
		l.Baseline.Tier = config.Terra
	}
	l.Options = []Option{l.Baseline}
	if own := l.tiers.Named(l.Baseline.Tier); TierOf(tiers, baseline.Model) != "" && pairOf(*own) != baseline {
		*own = config.Tier{Model: baseline.Model, Efforts: []string{baseline.Effort}}
	}
	for _, name := range config.TierNames() {
		tier := l.tiers.Named(name)
		m := catalogue.Find(tier.Model)
		if !standsIn(m) && !supposed {
			m = catalogue.Newest(line(name), base)
		}
		if !standsIn(m) || name == l.Baseline.Tier && m.Slug != baseline.Model {
			continue
		}
		tier.Model = m.Slug
		for _, effort := range tier.Efforts {
			pair := codex.Pair{Model: m.Slug, Effort: effort}
			if m.HasEffort(effort) && indexOf(l.Options, pair) < 0 {
				l.Options = append(l.Options, Option{name, pair})
			}
		}
	}
	slices.SortStableFunc(l.Options, Option.compare)
	return l
}

// classOf is TierOf, which also places the models from before there were lines.
func classOf(tiers config.Tiers, model string) string {
	if strings.Contains(model, "-mini") || strings.Contains(model, "-nano") {
		return cmp.Or(TierOf(tiers, model), config.Luna)
	}
	return cmp.Or(TierOf(tiers, model), config.Sol)
}

func indexOf(options []Option, pair codex.Pair) int {
	return slices.IndexFunc(options, func(o Option) bool { return o.Pair == pair })
}

// Lighter lists the options on a lighter model than the baseline.
func (l *Lineup) Lighter() []Option {
	return l.Options[:slices.IndexFunc(l.Options, func(o Option) bool { return o.Tier == l.Baseline.Tier })]
}

// String says what is routed down to what, as "gpt-6.2-sol:high down to gpt-6.1-terra:medium or gpt-6-luna:medium".
func (l *Lineup) String() string {
	var pairs []string
	for _, o := range slices.Backward(l.Lighter()) {
		pairs = append(pairs, o.Pair.String())
	}
	return l.Baseline.Pair.String() + " down to " + strings.Join(pairs, " or ")
}

func (l *Lineup) isLighter(model string) bool {
	return model != l.Baseline.Pair.Model && weight(classOf(l.tiers, model)) < weight(l.Baseline.Tier)
}

// Takeover is the option that finishes a task which corrections have not mended: the sol
// tier, unless the baseline is at least as strong.
func (l *Lineup) Takeover() Option {
	if i := indexOf(l.Options, pairOf(l.tiers.Sol)); i > slices.Index(l.Options, l.Baseline) {
		return l.Options[i]
	}
	return l.Baseline
}
