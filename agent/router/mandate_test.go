package router_test

import (
	"testing"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
)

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
			r := newRig(t, terra)
			r.jev.err = jev.Timeout
			if d := r.prompt(prompt); d.Pair != want || d.UnmetMandate != "" {
				t.Errorf("%q: got %+v, want %v", prompt, d, want)
			}
		}
	}
}

func TestABareGPT6MeansTheFrontierAboveAnOlderBaseline(t *testing.T) {
	r := newRig(t, codex.Pair{Model: "gpt-5.6-terra", Effort: "medium"})
	r.facts.Catalogue.Find("gpt-5.6-terra").ReviewsNodeREPL = true
	if d := r.prompt("Review this with GPT-6"); d.Pair != frontier {
		t.Errorf("got %+v", d)
	}
}

func TestAMandateNeverOverridesTheModelPickedInCodex(t *testing.T) {
	for picked, unmet := range map[codex.Pair]string{sol: "astra", {Model: "gpt-6-astra", Effort: "low"}: ""} {
		r := newRig(t, terra)
		r.facts.Asked = picked
		if d := r.prompt("Use Astra."); d.Pair != asAsked || d.UnmetMandate != unmet {
			t.Errorf("got %+v", d)
		}
	}
}

func TestNamingTheBaselinesModelKeepsItsEffortAndItsAgents(t *testing.T) {
	r := newRig(t, astra)
	r.prompt("Use Astra.")
	r.session, r.facts.Kind = r.router.Session("spawned"), codex.KindAgent
	if d := r.step(); d.Reason != router.ReasonMandate {
		t.Errorf("got %+v", d)
	}
	r.expect(0, astra, astra)
}
