package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/stats"
)

// Purpose is what a request was for.
type Purpose string

// The purposes.
const (
	Work         Purpose = "work" // the main loop and its sub-agents
	Guardian     Purpose = "guardian"
	Verification Purpose = "verification"
	Other        Purpose = "other" // compaction, titles, memories and code reviews
	Jev          Purpose = "jev"
)

// PurposeOf sorts the kinds of call.
func PurposeOf(kind codex.Kind) Purpose {
	switch {
	case kind.Loop():
		return Work
	case kind == codex.KindGuardian, kind == codex.KindClassifier:
		return Guardian
	case kind == codex.KindVerification:
		return Verification
	}
	return Other
}

// Use is some requests added up. The tokens are those of the requests that
// reported any: Cost.NoUsage counts the others.
type Use struct {
	Calls int `json:"calls"`
	// Refused counts the calls that got an error instead of a response.
	Refused    int       `json:"refused"`
	Input      int64     `json:"input_tokens"`
	Cached     int64     `json:"cached_tokens"`
	CacheWrite int64     `json:"cache_write_tokens"`
	Output     int64     `json:"output_tokens"`
	Reasoning  int64     `json:"reasoning_tokens"`
	Cost       cost.Cost `json:"cost"`
	// MS is the time that the requests took, added up.
	MS float64 `json:"total_ms,omitzero"`
}

// UseOf describes one response.
func UseOf(u record.Usage, cost cost.Cost) Use {
	use := Use{Calls: 1, Cost: cost}
	// Input without its cached share would pass for a cache miss.
	if cost.NoUsage == 0 {
		use.Input, use.Cached, use.CacheWrite = known(u.Input), known(u.Cached), known(u.CacheWrite)
		use.Output, use.Reasoning = known(u.Output), known(u.Reasoning)
	}
	return use
}

// known is an observed value, or else the zero value, which adds nothing to a sum.
func known[T any](observed *T) (value T) {
	if observed != nil {
		value = *observed
	}
	return value
}

// Add adds other to u.
func (u *Use) Add(other Use) {
	u.Calls += other.Calls
	u.Refused += other.Refused
	u.Input += other.Input
	u.Cached += other.Cached
	u.CacheWrite += other.CacheWrite
	u.Output += other.Output
	u.Reasoning += other.Reasoning
	u.MS += other.MS
	u.Cost.Add(other.Cost)
}

// CacheHit is the share of the input that was read from the cache.
func (u Use) CacheHit() *float64 { return stats.Ratio(u.Cached, u.Input) }

// Usage is where the tokens went.
type Usage struct {
	Evidence Evidence `json:"evidence"`
	// Total includes Jev.
	Total     Use             `json:"total"`
	ByPurpose map[Purpose]Use `json:"by_purpose"`
	// ByTier divides the Work. A model with no tier is under "none".
	ByTier map[string]Use `json:"by_tier"`
	// Models is in order of cost, highest first.
	Models []ModelUse `json:"models"`
	Days   []Day      `json:"days"`
	// Speeds holds the calls on Fast and Ultrafast, and what these added to the standard price.
	Speeds map[cost.Speed]cost.Cost `json:"added_by_speed"`
	// OtherServiceTier counts the calls that were priced at the standard service
	// tier but asked for another, such as flex.
	OtherServiceTier int `json:"other_service_tier"`

	// parts is the finest division, from which all the others follow.
	parts map[usageKey]*Use
}

// ModelUse is one model's use for one purpose.
type ModelUse struct {
	Model   string  `json:"model"`
	Purpose Purpose `json:"purpose"`
	Use
}

// Day is the use on one local date.
type Day struct {
	Date string `json:"date"`
	Use
	// Costs holds the known dollars by purpose, with Work under its tiers.
	Costs map[string]float64 `json:"known_usd_by_part"`
}

// NoTier stands for the tier of a model that has none.
const NoTier = "none"

type usageKey struct {
	year, day   int
	model, tier string
	purpose     Purpose
}

func newUsage() Usage {
	return Usage{Evidence: Observed, ByPurpose: map[Purpose]Use{}, ByTier: map[string]Use{}, Speeds: map[cost.Speed]cost.Cost{}, parts: map[usageKey]*Use{}}
}

func (u *Usage) addCall(c *record.Call, purpose Purpose, use Use) {
	u.add(c.Time, usageKey{model: c.ActualModel, tier: cmp.Or(c.Tier, NoTier), purpose: purpose}, use)
	if use.Cost.Priced == use.Cost.Free {
		return
	}
	if speed := cost.SpeedOf(c.ServiceTier); speed != cost.Standard {
		times, _ := speed.Multiplier(c.ActualModel)
		added, sum := use.Cost, u.Speeds[speed]
		added.USD, added.Credits = added.USD*(1-1/times), added.Credits*(1-1/times)
		sum.Add(added)
		u.Speeds[speed] = sum
	} else if !slices.Contains([]string{"", "default", "auto"}, c.ServiceTier) {
		u.OtherServiceTier++
	}
}

func (u *Usage) add(at time.Time, key usageKey, use Use) {
	at = at.Local()
	key.year, key.day = at.Year(), at.YearDay()
	entry(u.parts, key).Add(use)
}

func (u *Usage) finish() {
	models := map[ModelUse]Use{}
	// A fixed order of addition gives the same floats in every run.
	for _, key := range slices.SortedFunc(maps.Keys(u.parts), func(a, b usageKey) int {
		return cmp.Or(a.year-b.year, a.day-b.day, cmp.Compare(a.model, b.model), cmp.Compare(a.tier, b.tier), cmp.Compare(a.purpose, b.purpose))
	}) {
		use, part := *u.parts[key], string(key.purpose)
		u.Total.Add(use)
		AddTo(u.ByPurpose, key.purpose, use)
		AddTo(models, ModelUse{Model: key.model, Purpose: key.purpose}, use)
		if key.purpose == Work {
			part = key.tier
			AddTo(u.ByTier, key.tier, use)
		}
		date := time.Date(key.year, 1, key.day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		if len(u.Days) == 0 || u.Days[len(u.Days)-1].Date != date {
			u.Days = append(u.Days, Day{Date: date, Costs: map[string]float64{}})
		}
		day := &u.Days[len(u.Days)-1]
		day.Add(use)
		day.Costs[part] += use.Cost.USD
	}
	u.Models = RankModels(models)
}

// entry returns the value under key, which starts as the zero value.
func entry[K comparable, V any](values map[K]*V, key K) *V {
	value := values[key]
	if value == nil {
		value = new(V)
		values[key] = value
	}
	return value
}

// AddTo adds use to the entry under key.
func AddTo[K comparable](uses map[K]Use, key K, use Use) {
	sum := uses[key]
	sum.Add(use)
	uses[key] = sum
}

// RankModels lists uses, which are keyed by model and purpose, by cost and then by calls.
func RankModels(uses map[ModelUse]Use) []ModelUse {
	var models []ModelUse
	for model, use := range uses {
		model.Use = use
		models = append(models, model)
	}
	slices.SortFunc(models, func(a, b ModelUse) int {
		return cmp.Or(cmp.Compare(b.Cost.USD, a.Cost.USD), b.Calls-a.Calls, cmp.Compare(a.Model, b.Model), cmp.Compare(a.Purpose, b.Purpose))
	})
	return models
}
