package codex

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// Pair is a model at a reasoning effort.
type Pair struct {
	Model  string
	Effort string
}

// String returns "model:effort".
func (p Pair) String() string { return p.Model + ":" + p.Effort }

// SameModel reports whether the name that upstream gave is that of model, or of a dated snapshot of it.
func SameModel(served, model string) bool {
	return strings.EqualFold(served, model) || strings.HasPrefix(served, model+"-20")
}

// Catalogue is the models that a Codex knows.
type Catalogue []Model

// Model is the part of a catalogue entry that decides what it can stand in for.
type Model struct {
	Slug             string        `json:"slug"`
	Visibility       string        `json:"visibility"`
	Priority         int           `json:"priority"`
	DefaultEffort    string        `json:"default_reasoning_level"`
	ContextWindow    int           `json:"context_window"`
	Levels           []level       `json:"supported_reasoning_levels"`
	ServiceTiers     []serviceTier `json:"service_tiers"`
	Modalities       []string      `json:"input_modalities"`
	Verbosity        bool          `json:"support_verbosity"`
	Lite             bool          `json:"use_responses_lite"`
	ToolMode         string        `json:"tool_mode"`
	CompactionHash   string        `json:"comp_hash"`
	AgentVersion     string        `json:"multi_agent_version"`
	Specialty        string        `json:"model_specialty"`
	ReviewsNodeREPL  bool          `json:"node_repl_auto_review_required"`
	DisablesNodeREPL bool          `json:"node_repl_disabled"`
}

type level struct {
	Effort string `json:"effort"`
}

type serviceTier struct {
	ID string `json:"id"`
}

// ReadCatalogue reads the output of `codex debug models`, or Codex's models_cache.json.
func ReadCatalogue(data []byte) (Catalogue, error) {
	var file struct {
		Models Catalogue `json:"models"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("reading Codex's model catalogue: %w", err)
	}
	if len(file.Models) == 0 {
		return nil, errors.New("reading Codex's model catalogue: it lists no model")
	}
	return file.Models, nil
}

// Find returns the model with that slug, or nil.
func (c Catalogue) Find(slug string) *Model {
	if i := slices.IndexFunc(c, func(m Model) bool { return m.Slug == slug }); i >= 0 {
		return &c[i]
	}
	return nil
}

// Default completes the pair in Codex's config as Codex does: with no model it runs the
// first that it lists, and with no effort that model's own.
func (c Catalogue) Default(configured Pair) Pair {
	m := c.Find(configured.Model)
	if configured.Model == "" {
		for i := range c {
			if c[i].Visibility == "list" && (m == nil || c[i].Priority < m.Priority) {
				m = &c[i]
			}
		}
	}
	if m == nil {
		return configured
	}
	return Pair{m.Slug, cmp.Or(configured.Effort, m.DefaultEffort)}
}

// Newest returns the newest listed model of a line, such as "luna", or nil. It prefers
// one that can stand in for base, if base is not nil.
func (c Catalogue) Newest(line string, base *Model) *Model {
	var best *Model
	var bestRank []int
	for i := range c {
		m := &c[i]
		generation, itsLine := SplitSlug(m.Slug)
		if itsLine != line || m.Visibility != "list" {
			continue
		}
		rank := []int{0}
		if base == nil || m.StandsInFor(base) {
			rank[0] = 1
		}
		if rank = append(rank, generation...); slices.Compare(rank, bestRank) > 0 {
			best, bestRank = m, rank
		}
	}
	return best
}

// SplitSlug reads "gpt-6.1-terra" as generation 6.1 of the line "terra". Other shapes give nil.
func SplitSlug(slug string) (generation []int, line string) {
	rest, ok := strings.CutPrefix(slug, "gpt-")
	if !ok {
		return nil, ""
	}
	number, line, _ := strings.Cut(rest, "-")
	for part := range strings.SplitSeq(number, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil, ""
		}
		generation = append(generation, n)
	}
	return generation, line
}

// StandsInFor reports whether m can take calls that Codex built for asked.
// Codex chooses the body, the tools and the review policy by the model that it asks for.
func (m *Model) StandsInFor(asked *Model) bool {
	sameBody := m.Lite == asked.Lite && m.ToolMode == asked.ToolMode
	sameThread := m.CompactionHash == asked.CompactionHash && m.AgentVersion == asked.AgentVersion
	stricterReview := m.Specialty != "" || m.ReviewsNodeREPL && !asked.ReviewsNodeREPL || m.DisablesNodeREPL && !asked.DisablesNodeREPL
	return m.Slug == asked.Slug || sameBody && sameThread && !stricterReview
}

// HasEffort reports whether m runs at that reasoning effort.
func (m *Model) HasEffort(effort string) bool { return slices.Contains(m.Levels, level{effort}) }

// Takes reports whether m can take a call with those needs in place of asked.
func (m *Model) Takes(needs Needs, asked *Model) bool {
	// Codex compacts at nine tenths of the asked model's window, so only a smaller one can overflow.
	fits := m.ContextWindow >= asked.ContextWindow || needs.Tokens <= m.ContextWindow/10*9
	tier := slices.Contains([]string{"", "default", "auto"}, needs.ServiceTier) || slices.Contains(m.ServiceTiers, serviceTier{needs.ServiceTier})
	body := (m.Lite || !needs.Lite) && (m.Verbosity || !needs.Verbosity)
	media := (slices.Contains(m.Modalities, "image") || !needs.Images) && (slices.Contains(m.Modalities, "audio") || !needs.Audio)
	return m.Slug == asked.Slug || fits && tier && body && media && m.StandsInFor(asked)
}
