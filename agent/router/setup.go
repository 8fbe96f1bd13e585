package router

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
)

// FactsAreBlind is said wherever the user chooses, or has chosen, router.send = "facts".
const FactsAreBlind = "With facts alone Jev cannot tell how hard a request is, so little will be routed, and not always the easy work."

// RequireConsent returns nil if the settings let Jev's answers move calls.
func RequireConsent(s *config.Settings) error {
	switch {
	case s.Router.Send == config.SendNothing:
		return hint.With(errors.New("routing needs your consent to ask Jev"),
			"let it send what you type with `jevctl config set router.send request` (recommended); "+
				"`facts` sends no text, but then Jev cannot tell how hard a request is")
	case !s.Jev.Pinned():
		return hint.With(fmt.Errorf("%s is an alias, which only ever runs in shadow", s.Jev.Expected()),
			"pin a version with `jevctl config set jev.model %s`", config.Default().Jev.Model)
	}
	return nil
}

// Setup is what decides whether a machine's calls can be routed.
type Setup struct {
	Settings  *config.Settings
	Codex     usercodex.Config
	Catalogue codex.Catalogue
	Prices    cost.Table
}

// ReadSetup reads Codex's config and the prices. It runs no program.
func ReadSetup(h home.Home, settings *config.Settings, catalogue codex.Catalogue) (Setup, error) {
	codexConfig, err := usercodex.ReadConfig(h)
	if err != nil {
		return Setup{}, err
	}
	prices, err := cost.Load(h)
	return Setup{settings, codexConfig, catalogue, prices}, err
}

// Default is the pair that Codex runs in a new thread, which `router enable` makes the baseline.
func (s Setup) Default() codex.Pair { return s.Catalogue.Default(s.Codex.Pair()) }

// Lineup returns what a baseline would be routed to, or why it cannot be and what would work.
func (s Setup) Lineup(baseline codex.Pair) (*Lineup, error) {
	if provider := s.Codex.Provider; provider != "" && provider != "openai" {
		return nil, hint.With(fmt.Errorf("Codex uses the model provider %q, whose calls do not pass through jevctl", provider), //nolint:staticcheck // a name
			"routing needs Codex's own provider: remove model_provider from Codex's config.toml; a gateway to OpenAI's models can be named by openai_base_url instead")
	}
	lineup := NewLineup(s.Settings.Router.Tiers, baseline, s.Catalogue)
	priced := func(o Option) bool { return s.Prices.Price(o.Pair.Model).Known }
	switch {
	case s.Catalogue.Find(baseline.Model) == nil:
		return nil, s.withWhatWorks(fmt.Errorf("%q is not among the models that this Codex lists", baseline.Model))
	case !slices.Contains(config.Efforts(), baseline.Effort):
		return nil, hint.With(fmt.Errorf("the effort %q cannot be routed, only %s can", baseline.Effort, strings.Join(config.Efforts(), ", ")),
			"choose another effort with /model in Codex, then run `jevctl router enable`")
	case len(lineup.Lighter()) == 0:
		return nil, s.withWhatWorks(fmt.Errorf("no lighter model can stand in for %s", baseline.Model))
	case !priced(lineup.Baseline) || !slices.ContainsFunc(lineup.Lighter(), priced):
		return nil, hint.With(fmt.Errorf("%s, or every lighter model, has no price, so what switching loses cannot be bounded", baseline.Model),
			"add the missing prices to prices.toml in jevctl's home")
	}
	return lineup, nil
}

func (s Setup) withWhatWorks(err error) error {
	var models []string
	for _, m := range s.Catalogue {
		lineup := NewLineup(s.Settings.Router.Tiers, codex.Pair{Model: m.Slug, Effort: m.DefaultEffort}, s.Catalogue)
		if m.Visibility == "list" && len(lineup.Lighter()) > 0 {
			models = append(models, m.Slug)
		}
	}
	if len(models) == 0 {
		return hint.With(err, "give a lighter tier an effort, as with `jevctl config set router.tiers.luna.efforts '[\"medium\"]'`")
	}
	return hint.With(err, "routing works from %s: choose one with /model in Codex, then run `jevctl router enable`", strings.Join(models, ", "))
}

// Active returns what an active router routes, and any lasting reason why it has stopped.
// The lineup is nil only if the baseline itself cannot be routed.
func (s Setup) Active(h home.Home) (*Lineup, error) {
	baseline := Baseline(s.Settings, s.Catalogue)
	lineup, err := s.Lineup(baseline)
	if current := s.Default(); current != baseline {
		if _, err := s.Lineup(current); err != nil {
			return lineup, err
		}
		return lineup, hint.With(fmt.Errorf("Codex now runs %s by default, but only %s is routed", current, baseline), //nolint:staticcheck // a name
			"run `jevctl router enable`")
	}
	return lineup, cmp.Or(err, RequireConsent(s.Settings), OpenBalances(h).problem)
}

// TierUpdate is a better model for a tier than the one that the settings name.
type TierUpdate struct {
	Tier, From, To string
	// Retired means that Codex no longer lists From. Otherwise To is newer and costs no more.
	Retired bool
}

// Updated returns the setup with the tiers that `router enable` would write.
func (s Setup) Updated() Setup {
	updates := s.TierUpdates(s.Default())
	s.Settings = new(*s.Settings)
	for _, update := range updates {
		s.Settings.Router.Tiers.Named(update.Tier).Model = update.To
	}
	return s
}

// TierUpdates lists the tiers that `router enable` would give another model under that baseline.
func (s Setup) TierUpdates(baseline codex.Pair) (updates []TierUpdate) {
	base := s.Catalogue.Find(baseline.Model)
	for _, name := range config.TierNames() {
		from, newest := s.Settings.Router.Tiers.Named(name).Model, s.Catalogue.Newest(line(name), base)
		if from == "" || newest == nil {
			continue
		}
		oldGeneration, oldLine := codex.SplitSlug(from)
		newGeneration, newLine := codex.SplitSlug(newest.Slug)
		oldRate, newRate := s.Prices.Price(from), s.Prices.Price(newest.Slug)
		better := oldLine == newLine && slices.Compare(newGeneration, oldGeneration) > 0 &&
			newRate.Input <= oldRate.Input && newRate.Cached <= oldRate.Cached && newRate.Output <= oldRate.Output &&
			base != nil && newest.StandsInFor(base)
		if retired := s.Catalogue.Find(from) == nil; retired || better {
			updates = append(updates, TierUpdate{name, from, newest.Slug, retired})
		}
	}
	return updates
}
