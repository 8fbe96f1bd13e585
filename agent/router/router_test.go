package router_test

import (
	"slices"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

var (
	luna     = codex.Pair{Model: "gpt-6-luna", Effort: "max"}
	terra    = codex.Pair{Model: "gpt-6.1-terra", Effort: "medium"}
	sol      = codex.Pair{Model: "gpt-6.2-sol", Effort: "high"}
	frontier = codex.Pair{Model: "gpt-6.3-astra", Effort: "high"}
	asAsked  = codex.Pair{}
)

type change func(*config.Settings, *router.Facts)

// routable is a call that an active router would put to Jev.
func routable(t *testing.T, changes ...change) (*config.Settings, *router.Facts) {
	t.Helper()
	catalogue, err := codex.ReadCatalogue(agenttest.Catalogue())
	if err != nil {
		t.Fatal(err)
	}
	s := config.Default()
	s.Router.Scope, s.Router.MinProbability, s.Router.Tiers.Luna.Efforts = config.ScopeCall, 0.6, []string{"max"}
	s.Router.Mode, s.Router.Send = config.ModeActive, config.SendFacts
	f := &router.Facts{
		Kind: codex.KindMain, Asked: terra, Catalogue: catalogue, Prompts: []string{"rename the flag"},
		Step: codex.Step{Type: codex.StepUserTurn}, Needs: codex.Needs{Lite: true, Tokens: 15_000},
	}
	for _, c := range changes {
		c(&s, f)
	}
	return &s, f
}

func choosing(label string, probabilities map[string]float64) jev.Response {
	return jev.Response{Choices: map[string]jev.Choice{"route": {Label: label, Probabilities: probabilities}}}
}

func TestTiersResolveToTheNewestCompatibleModel(t *testing.T) {
	s, f := routable(t)
	for baseline, want := range map[string][]string{
		"":              {luna.Model, terra.Model, sol.Model, frontier.Model},
		"gpt-5.6-terra": {luna.Model, "gpt-5.6-terra", "gpt-5.6-sol", frontier.Model},
	} {
		s.Router.Tiers.Terra.Model = baseline
		r := router.ResolveTiers(s.Router.Tiers, f.Catalogue)
		if got := []string{r.Luna.Model, r.Terra.Model, r.Sol.Model, r.Frontier.Model}; !slices.Equal(got, want) {
			t.Errorf("baseline %q: got %v, want %v", baseline, got, want)
		}
	}
}

func TestAPairThatCannotTakeTheCallIsNotOffered(t *testing.T) {
	model := func(edit func(*codex.Model, *codex.Needs)) change {
		return func(s *config.Settings, f *router.Facts) {
			s.Router.Tiers.Luna.Model = luna.Model
			edit(f.Catalogue.Find(luna.Model), &f.Needs)
		}
	}
	for name, c := range map[string]change{
		"body shape":      model(func(m *codex.Model, _ *codex.Needs) { m.Lite = false }),
		"tools":           model(func(m *codex.Model, _ *codex.Needs) { m.ToolMode = "" }),
		"compaction hash": model(func(m *codex.Model, _ *codex.Needs) { m.CompactionHash = "2911" }),
		"agent version":   model(func(m *codex.Model, _ *codex.Needs) { m.AgentVersion = "v1" }),
		"specialty":       model(func(m *codex.Model, _ *codex.Needs) { m.Specialty = "cyber" }),
		"window":          model(func(_ *codex.Model, n *codex.Needs) { n.Tokens = 250_000 }),
		"effort":          model(func(m *codex.Model, _ *codex.Needs) { m.Levels = m.Levels[:4] }),
		"service tier":    model(func(m *codex.Model, n *codex.Needs) { m.ServiceTiers, n.ServiceTier = nil, "priority" }),
		"verbosity":       model(func(m *codex.Model, n *codex.Needs) { m.Verbosity, n.Verbosity = false, true }),
		"images":          model(func(m *codex.Model, n *codex.Needs) { m.Modalities, n.Images = []string{"text"}, true }),
		"not listed":      model(func(m *codex.Model, _ *codex.Needs) { m.Slug = "withdrawn" }),
		"stricter review": model(func(m *codex.Model, _ *codex.Needs) { m.DisablesNodeREPL = true }),
		"administrator":   func(_ *config.Settings, f *router.Facts) { f.ReviewRequired = []string{luna.Model} },
		"rejected":        func(_ *config.Settings, f *router.Facts) { f.Rejected = []codex.Pair{luna} },
		"disabled":        func(s *config.Settings, _ *router.Facts) { s.Router.Tiers.Luna.Efforts = nil },
	} {
		if d, _ := router.Prepare(routable(t, c)); !slices.Equal(d.Eligible, []string{"terra:medium", "sol:high"}) {
			t.Errorf("%s: offered %v", name, d.Eligible)
		}
	}
	if d, _ := router.Prepare(routable(t)); !slices.Equal(d.Eligible, []string{"terra:medium", "sol:high", "luna:max"}) {
		t.Errorf("with nothing in the way: offered %v", d.Eligible)
	}
}

func TestCallsSettledWithoutJev(t *testing.T) {
	prompt := func(text string) change {
		return func(_ *config.Settings, f *router.Facts) { f.Prompts = []string{text} }
	}
	sendRequest := func(s *config.Settings, _ *router.Facts) { s.Router.Send = config.SendRequest }
	exclude := func(folders ...string) change {
		return func(s *config.Settings, f *router.Facts) {
			s.Privacy.Exclude, f.Folders = []string{"/private"}, folders
		}
	}
	for _, c := range []struct {
		reason  string
		pair    codex.Pair
		changes []change
	}{
		{router.ReasonOff, asAsked, []change{func(s *config.Settings, _ *router.Facts) { s.Enabled = false }, prompt("Use Sol.")}},
		{router.ReasonRouterOff, asAsked, []change{func(s *config.Settings, _ *router.Facts) { s.Router.Mode = config.ModeOff }}},
		{router.ReasonNotRoutable, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.Kind = codex.KindCompaction }}},
		{router.ReasonNoConsent, asAsked, []change{func(s *config.Settings, _ *router.Facts) { s.Router.Send = config.SendNothing }}},
		{router.ReasonUserChoice, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.Asked = sol }}},
		{router.ReasonUserChoice, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.Asked.Effort = "high" }}},
		{router.ReasonExcluded, asAsked, []change{exclude("/private/app", "/open")}},
		{router.ReasonExcluded, asAsked, []change{exclude()}},
		{router.ReasonNoCatalogue, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.Catalogue = nil }}},
		{router.ReasonUnswitchable, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.Unswitchable = true }}},
		{router.ReasonNoAlternative, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.Rejected = []codex.Pair{luna, sol} }}},
		{router.ReasonJevDown, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.JevDown = true }}},
		{router.ReasonRequestTooLong, asAsked, []change{sendRequest, prompt(strings.Repeat("word ", 2000))}},
		{router.ReasonSecret, asAsked, []change{sendRequest, prompt("connect to postgres://app:hunter2hunter2@db.internal/app")}},
		{router.ReasonMandate, frontier, []change{prompt("Please review this change with Astra")}},
		{router.ReasonMandate, asAsked, []change{func(_ *config.Settings, f *router.Facts) { f.UnderMandate = true }}},
		{router.ReasonMandateUnmet, asAsked, []change{prompt("Use gpt-5.5.")}},
		{router.ReasonTakeover, sol, []change{func(_ *config.Settings, f *router.Facts) { f.Takeover = true }}},
		{"", luna, []change{func(s *config.Settings, f *router.Facts) {
			s.Router.Scope, f.Held, f.Step.Type = config.ScopeTurn, luna, codex.StepTool
		}}},
	} {
		d, question := router.Prepare(routable(t, c.changes...))
		if question != nil || d.Reason != c.reason || d.Pair != c.pair {
			t.Errorf("want %q on %v and no question; got %+v, question %v", c.reason, c.pair, d, question != nil)
		}
	}
}

func TestResolve(t *testing.T) {
	sure := map[string]float64{"luna:max": 0.9, "terra:medium": 0.1}
	for _, c := range []struct {
		name     string
		change   change
		response jev.Response
		err      error
		pair     codex.Pair
		source   record.Source
		reason   string
	}{
		{"sure", nil, choosing("luna:max", sure), nil, luna, record.SourceJev, ""},
		{"at the floor", nil, choosing("luna:max", map[string]float64{"luna:max": 0.6, "sol:high": 0.4}), nil, luna, record.SourceJev, ""},
		{"unsure", nil, choosing("luna:max", map[string]float64{"luna:max": 0.59, "sol:high": 0.41}), nil, asAsked, record.SourceFallback, "low_probability"},
		{
			"tied", func(s *config.Settings, _ *router.Facts) { s.Router.MinProbability = 0.3 },
			choosing("luna:max", map[string]float64{"luna:max": 0.5, "sol:high": 0.5}), nil, asAsked, record.SourceFallback, "low_probability",
		},
		{"not offered", nil, choosing("frontier:high", map[string]float64{"frontier:high": 1}), nil, asAsked, record.SourceFallback, "malformed"},
		{"timeout", nil, jev.Response{}, jev.Timeout, asAsked, record.SourceFallback, "timeout"},
		{
			"eligible frontier", func(_ *config.Settings, f *router.Facts) { f.FrontierReason = "reasoning_blocker" },
			choosing("frontier:high", map[string]float64{"frontier:high": 1}), nil, frontier, record.SourceJev, "",
		},
		{
			"shadow of another model", func(s *config.Settings, f *router.Facts) { s.Router.Mode, f.Asked = config.ModeShadow, sol },
			choosing("luna:max", sure), nil, asAsked, record.SourceBypass, "shadow",
		},
		{
			"alias", func(s *config.Settings, _ *router.Facts) { s.Jev.Model = "jev-latest" },
			choosing("luna:max", sure), nil, asAsked, record.SourceBypass, "unpinned_jev",
		},
	} {
		s, f := routable(t)
		if c.change != nil {
			c.change(s, f)
		}
		d, question := router.Prepare(s, f)
		if d = question.Resolve(s, d, c.response, c.err); d.Pair != c.pair || d.Source != c.source || d.Reason != c.reason {
			t.Errorf("%s: got %+v", c.name, d)
		}
	}
}

func TestTheRequestLeavesOnlyWithItsOwnConsent(t *testing.T) {
	for send, want := range map[config.Send]bool{config.SendFacts: false, config.SendRequest: true} {
		_, question := router.Prepare(routable(t, func(s *config.Settings, _ *router.Facts) { s.Router.Send = send }))
		body, err := question.Request.Encode()
		if err != nil || strings.Contains(string(body), "rename the flag") != want {
			t.Errorf("send = %s: %v, %s", send, err, body)
		}
	}
}

func TestMandates(t *testing.T) {
	for want, prompts := range map[codex.Pair][]string{
		frontier: {
			"Please review this change with Astra", "use astra", "Fix the race. Use the frontier model for this task.",
			"Can you check it using GPT-6.3 Astra?", "It's slow, and it doesn't scale.\nSwitch to Astra, please.",
			"No, use Astra instead.", "Hi,\r\nreview my last commit with Astra", "Use Astra. Don't use Luna.", "Fix this bug with Astra",
		},
		sol:                                    {"Use Sol to debug this crash in the parser", "OK, redo that with gpt-6.2-sol!", "Use Luna. Now use Sol."},
		luna:                                   {"just use luna"},
		{Model: "gpt-5.6-sol", Effort: "high"}: {"Use gpt-5.6-sol."},
		asAsked: {
			"Don't use Astra", "Do not review this with Astra", "Never use Sol.", "If it fails, use Astra", "Should I use Astra?",
			`The ticket says "Use Astra."`, "The ticket says 'Done. Use Astra. Thanks'", "> Use Astra.", "```\nUse Astra.\n```", "Run `use sol`", "log:\n    use astra",
			"Astra is slow today", "Use Astra for the database", "Use Astra to store the vectors", "Replace Terra with Sol",
			"Compare this with Luna", "Fix the connection to the cluster with Astra", "use solana", "Use Luna or Sol",
			"Please review this change with GPT-6", "Fix the issue with Astra", "Check this connection with Astra",
			"Check the compatibility with GPT-5.5", "Use Astra to handle the sessions", "Use Astra to handle these vectors",
			"If it fails,\nuse Astra", "Do not\nuse Astra", "The README says:\n\nUse Astra.", "Use Astra. Actually, don't use Astra.",
			"No use Astra", "Use Astra to review this change and stop if it is slow",
		},
	} {
		for _, prompt := range prompts {
			d, _ := router.Prepare(routable(t, func(_ *config.Settings, f *router.Facts) { f.Prompts = []string{prompt} }))
			if d.Pair != want || d.UnmetMandate != "" {
				t.Errorf("%q: got %+v, want %v", prompt, d, want)
			}
		}
	}
}

func TestABareGPT6MeansTheFrontierAboveAnOlderBaseline(t *testing.T) {
	d, _ := router.Prepare(routable(t, func(s *config.Settings, f *router.Facts) {
		s.Router.Tiers.Terra.Model, f.Asked.Model, f.Prompts = "gpt-5.6-terra", "gpt-5.6-terra", []string{"Review this with GPT-6"}
		f.Catalogue.Find("gpt-5.6-terra").ReviewsNodeREPL = true
	}))
	if d.Pair != frontier {
		t.Errorf("got %+v", d)
	}
}

func TestAMandateNeverOverridesTheModelPickedInCodex(t *testing.T) {
	d, _ := router.Prepare(routable(t, func(_ *config.Settings, f *router.Facts) { f.Asked, f.Prompts = sol, []string{"Use Astra."} }))
	if d.Pair != asAsked || d.UnmetMandate != "astra" {
		t.Errorf("got %+v", d)
	}
}

func TestThePickedModelCanMeetAMandate(t *testing.T) {
	d, _ := router.Prepare(routable(t, func(_ *config.Settings, f *router.Facts) {
		f.Asked.Model, f.Prompts = "gpt-6-astra", []string{"Use Astra."}
	}))
	if d.Pair != asAsked || d.UnmetMandate != "" {
		t.Errorf("got %+v", d)
	}
}
