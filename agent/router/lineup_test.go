package router_test

import (
	"slices"
	"strings"
	"testing"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
)

func TestEachTierGetsAModelThatCanStandInForTheBaseline(t *testing.T) {
	installed := router.ResolveTiers(config.Default().Router.Tiers, catalogue())
	for _, c := range []struct{ model, effort, down, takeover string }{
		{"gpt-6.3-astra", "low", "gpt-6.2-sol:high or gpt-6.1-terra:medium or gpt-6-luna:medium", "gpt-6.3-astra:low"},
		{"gpt-6.2-sol", "xhigh", "gpt-6.1-terra:medium or gpt-6-luna:medium", "gpt-6.2-sol:xhigh"},
		{"gpt-5.6-sol", "medium", "gpt-5.6-terra:medium or gpt-6-luna:medium", "gpt-5.6-sol:medium"},
		{"gpt-6.1-terra", "high", "gpt-6-luna:medium", "gpt-6.2-sol:high"},
		{"gpt-5.6-terra", "medium", "gpt-6-luna:medium", "gpt-5.6-sol:high"},
		{"gpt-5.5", "high", "", "gpt-5.5:high"},
	} {
		l := router.NewLineup(installed, codex.Pair{Model: c.model, Effort: c.effort}, catalogue())
		if _, down, _ := strings.Cut(l.String(), " down to "); down != c.down || l.Takeover().Pair.String() != c.takeover {
			t.Errorf("got %s, with a takeover by %s", l, l.Takeover().Pair)
		}
	}
}

func TestAPairThatCannotTakeTheCallIsNotOffered(t *testing.T) {
	for name, edit := range map[string]func(*rig, *codex.Model){
		"body shape":      func(_ *rig, m *codex.Model) { m.Lite = false },
		"tools":           func(_ *rig, m *codex.Model) { m.ToolMode = "" },
		"compaction hash": func(_ *rig, m *codex.Model) { m.CompactionHash = "2911" },
		"agent version":   func(_ *rig, m *codex.Model) { m.AgentVersion = "v1" },
		"specialty":       func(_ *rig, m *codex.Model) { m.Specialty = "cyber" },
		"window":          func(r *rig, _ *codex.Model) { r.facts.Needs.Tokens = 250_000 },
		"effort":          func(_ *rig, m *codex.Model) { m.Levels = m.Levels[:1] },
		"service tier":    func(r *rig, m *codex.Model) { m.ServiceTiers, r.facts.Needs.ServiceTier = nil, "priority" },
		"verbosity":       func(r *rig, m *codex.Model) { m.Verbosity, r.facts.Needs.Verbosity = false, true },
		"images":          func(r *rig, m *codex.Model) { m.Modalities, r.facts.Needs.Images = []string{"text"}, true },
		"not listed":      func(_ *rig, m *codex.Model) { m.Slug = "withdrawn" },
		"stricter review": func(_ *rig, m *codex.Model) { m.DisablesNodeREPL = true },
		"administrator":   func(r *rig, m *codex.Model) { r.facts.ReviewRequired = []string{m.Slug} },
		"disabled":        func(r *rig, _ *codex.Model) { r.settings.Router.Tiers.Luna.Efforts = nil },
		"no price":        func(r *rig, m *codex.Model) { m.Slug, r.settings.Router.Tiers.Luna.Model = "homemade", "homemade" },
	} {
		r := newRig(t, terra)
		edit(r, r.facts.Catalogue.Find(luna.Model))
		if d := r.prompt("rename the flag"); !slices.Equal(d.Eligible, []string{"terra:medium", "sol:high"}) {
			t.Errorf("%s: offered %v", name, d.Eligible)
		}
	}
	if d := newRig(t, terra).prompt("rename the flag"); !slices.Equal(d.Eligible, []string{"terra:medium", "sol:high", "luna:medium"}) {
		t.Errorf("with nothing in the way: offered %v", d.Eligible)
	}
}

func TestASetupThatCannotRouteSaysWhatWould(t *testing.T) {
	for _, c := range []struct {
		codex       usercodex.Config
		cause, next string
	}{
		{usercodex.Config{Provider: "ollama"}, `"ollama"`, "remove model_provider"},
		{usercodex.Config{Model: "gpt-5.5"}, "no lighter model", "works from gpt-6.3-astra, gpt-6.2-sol, gpt-6.1-terra, gpt-5.6-sol, gpt-5.6-terra:"},
		{usercodex.Config{Model: "gpt-6-luna"}, "no lighter model", "/model"},
		{usercodex.Config{Model: "gpt-4"}, "not among", "/model"},
		{usercodex.Config{Effort: "ultra"}, "cannot be routed", "another effort"},
		{usercodex.Config{Model: "gpt-6.2-sol"}, "now runs gpt-6.2-sol:medium", "jevctl router enable"},
	} {
		setup := router.Setup{Settings: active(astra), Codex: c.codex, Catalogue: catalogue(), Prices: cost.Builtin()}
		if _, err := setup.Active(home.Home{Dir: t.TempDir()}); err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(hint.Next(err), c.next) {
			t.Errorf("%+v: got %v; %s", c.codex, err, hint.Next(err))
		}
	}
}

func TestATierIsUpdatedOnlyIfRetiredOrBettered(t *testing.T) {
	setup := router.Setup{Settings: active(astra), Catalogue: catalogue(), Prices: cost.Builtin()}
	tiers := &setup.Settings.Router.Tiers
	tiers.Luna.Model, tiers.Terra.Model, tiers.Sol.Model = "gpt-5.9-luna", "gpt-5.6-terra", sol.Model
	retired := router.TierUpdate{Tier: "luna", From: "gpt-5.9-luna", To: luna.Model, Retired: true}
	if got := setup.TierUpdates(astra); !slices.Equal(got, []router.TierUpdate{retired, {Tier: "terra", From: "gpt-5.6-terra", To: terra.Model}}) {
		t.Errorf("got %v", got)
	}
	if got := setup.TierUpdates(codex.Pair{Model: "gpt-5.6-sol"}); !slices.Equal(got, []router.TierUpdate{retired}) {
		t.Errorf("under a baseline that the newer terra cannot stand in for: got %v", got)
	}
}
