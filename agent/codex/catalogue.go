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
	Slug          string `json:"slug"`
	Visibility    string `json:"visibility"`
	Priority      int    `json:"priority"`
	DefaultEffort string `json:"default_reasoning_level"`
	ContextWindow int    `json:"context_window"`
	Levels        []struct {
		Effort string `json:"effort"`
	} `json:"supported_reasoning_levels"`
	ServiceTiers []struct {
		ID string `json:"id"`
	} `json:"service_tiers"`
	Modalities       []string `json:"input_modalities"`
	Verbosity        bool     `json:"support_verbosity"`
	Lite             bool     `json:"use_responses_lite"`
	ToolMode         string   `json:"tool_mode"`
	CompactionHash   string   `json:"comp_hash"`
	AgentVersion     string   `json:"multi_agent_version"`
	Specialty        string   `json:"model_specialty"`
	ReviewsNodeREPL  bool     `json:"node_repl_auto_review_required"`
	DisablesNodeREPL bool     `json:"node_repl_disabled"`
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
		if base == nil || m.Incompatible(base) == "" {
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

// Incompatible says why m can take no call that Codex built for asked, or returns "".
// Codex chooses the body, the tools and the review policy by the model that it asks for.
func (m *Model) Incompatible(asked *Model) string {
	switch {
	case m.Slug == asked.Slug:
		return ""
	case m.Lite != asked.Lite:
		return "body shape"
	case m.ToolMode != asked.ToolMode:
		return "tools"
	case m.CompactionHash != asked.CompactionHash:
		return "compaction hash"
	case m.AgentVersion != asked.AgentVersion:
		return "agent version"
	case m.Specialty != "", m.ReviewsNodeREPL && !asked.ReviewsNodeREPL, m.DisablesNodeREPL && !asked.DisablesNodeREPL:
		return "stricter review"
	}
	return ""
}

// Unfit says why m cannot take this call at that effort in place of asked, or returns "".
func (m *Model) Unfit(effort string, asked *Model, needs Needs) string {
	// Codex compacts at nine tenths of the asked model's window, so only a smaller one can overflow.
	overflows := m.ContextWindow < asked.ContextWindow && needs.Tokens > m.ContextWindow/10*9
	switch {
	case !m.hasEffort(effort):
		return "effort"
	case m.Slug == asked.Slug:
		return ""
	case needs.Lite && !m.Lite:
		return "body shape"
	case overflows:
		return "window"
	case !m.hasServiceTier(needs.ServiceTier):
		return "service tier"
	case needs.Verbosity && !m.Verbosity:
		return "verbosity"
	case needs.Images && !slices.Contains(m.Modalities, "image"), needs.Audio && !slices.Contains(m.Modalities, "audio"):
		return "media"
	}
	return m.Incompatible(asked)
}

func (m *Model) hasEffort(effort string) bool {
	for _, level := range m.Levels {
		if level.Effort == effort {
			return true
		}
	}
	return false
}

func (m *Model) hasServiceTier(id string) bool {
	for _, tier := range m.ServiceTiers {
		if tier.ID == id {
			return true
		}
	}
	return id == "" || id == "default" || id == "auto"
}
