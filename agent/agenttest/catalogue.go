package agenttest

import (
	"encoding/json"
	"slices"
)

// model is a catalogue entry, as far as routing and strictness depend on it.
type model struct {
	Slug          string   `json:"slug"`
	Visibility    string   `json:"visibility"`
	InAPI         bool     `json:"supported_in_api"`
	Priority      int      `json:"priority"`
	Window        int      `json:"context_window"`
	DefaultEffort string   `json:"default_reasoning_level"`
	Efforts       []level  `json:"supported_reasoning_levels"`
	Tiers         []tier   `json:"service_tiers"`
	Modalities    []string `json:"input_modalities"`
	Verbosity     bool     `json:"support_verbosity"`
	Lite          bool     `json:"use_responses_lite"`
	ToolMode      string   `json:"tool_mode,omitempty"`
	CompHash      string   `json:"comp_hash"`
	Agents        string   `json:"multi_agent_version,omitempty"`
	EffortUpdates bool     `json:"supports_reasoning_effort_updates"`
	REPLReview    bool     `json:"node_repl_auto_review_required"`
}

type level struct {
	Effort string `json:"effort"`
}

type tier struct {
	ID string `json:"id"`
}

type catalogue struct {
	Models []model `json:"models"`
}

// Catalogue returns a model list in Codex's format, with the traits that the
// same models have in Codex 0.177.4. It serves tests that run no Codex.
func Catalogue() []byte {
	var list catalogue
	add := func(slug string, window int, agents string, updates, review bool, topEfforts ...string) *model {
		m := model{
			Slug: slug, Visibility: "list", InAPI: true, Priority: len(list.Models), Window: window,
			DefaultEffort: "medium", Tiers: []tier{{"priority"}}, Modalities: []string{"text", "image"},
			Verbosity: true, Lite: true, ToolMode: "code_mode_only", CompHash: "3000",
			Agents: agents, EffortUpdates: updates, REPLReview: review,
		}
		for _, effort := range slices.Concat([]string{"low", "medium", "high", "xhigh"}, topEfforts) {
			m.Efforts = append(m.Efforts, level{effort})
		}
		list.Models = append(list.Models, m)
		return &list.Models[len(list.Models)-1]
	}
	add("gpt-6.3-astra", 272_000, "v2", true, true, "max", "ultra", "persistent")
	add("gpt-6.2-sol", 500_000, "v2", true, true, "max", "ultra")
	add("gpt-6.1-terra", 500_000, "v2", true, true, "max", "ultra")
	add("gpt-6-luna", 272_000, "v2", false, false, "max")
	add("gpt-5.6-sol", 272_000, "v2", false, false, "max", "ultra")
	add("gpt-5.6-terra", 272_000, "v2", false, false, "max", "ultra")
	add("gpt-5.6-luna", 272_000, "v1", false, false, "max")
	add("codex-auto-review", 272_000, "v1", false, false, "max").Visibility = "hide"
	legacy := add("gpt-5.5", 272_000, "", false, false)
	legacy.Lite, legacy.ToolMode, legacy.CompHash = false, "", "2911"
	return marshal(list)
}

// takesEffort reports whether the model accepts effort on the wire, where
// Codex's "ultra" and "persistent" go by other names.
func (m model) takesEffort(effort string) bool {
	switch effort {
	case "ultra", "persistent":
		return false
	case "disabled":
		effort = "persistent"
	}
	return effort == "" || slices.Contains(m.Efforts, level{effort})
}

// marshal encodes values that cannot fail to encode.
func marshal(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
