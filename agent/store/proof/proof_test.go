package proof

import (
	"strings"
	"testing"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

func TestOnlyAPassingProofOfThisSetupCounts(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Proof)
		want   string
	}{
		"passing":            {func(*Proof) {}, ""},
		"an unobserved item": {func(p *Proof) { p.Loops[0].Checks[0].Verdict = NotObservable }, ""},
		"a failed item":      {func(p *Proof) { p.Loops[0].Checks[0].Verdict = Fail }, "failed on served effort with luna:max"},
		"an unobserved loop": {func(p *Proof) { p.Loops[0].Checks[1].Verdict = NotObservable }, "no whole tool loop"},
		"no loop":            {func(p *Proof) { p.Loops = nil }, "tried no switch"},
		"another Codex":      {func(p *Proof) { p.CodexVersion = "0.1.0" }, "Codex 0.1.0"},
		"another baseline":   {func(p *Proof) { p.Baseline = "terra:low" }, "baseline terra:low"},
		"another pair":       {func(p *Proof) { p.Loops[0].Pair = "luna:low" }, "did not try luna:max"},
		"lost reasoning":     {func(p *Proof) { p.Loops[0].Checks[0] = Check{Item: Reasoning, Verdict: Lost} }, ""},
		"a later format":     {func(p *Proof) { p.SchemaVersion++ }, "newer jevctl"},
	} {
		t.Run(name, func(t *testing.T) {
			h := home.Home{Dir: t.TempDir()}
			p := Proof{SchemaVersion: SchemaVersion, CodexVersion: "1.0.0", Baseline: "terra:medium", Loops: []Loop{
				{Pair: "luna:max", Checks: []Check{{Item: ServedEffort, Verdict: Pass}, {Item: Continuation, Verdict: Pass}}},
			}}
			c.change(&p)
			if err := p.Save(h); err != nil {
				t.Fatal(err)
			}
			err := Require(h, "1.0.0", "terra:medium", []string{"luna:max", "terra:medium"})
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestAMissingOrDamagedProofNamesTheProbe(t *testing.T) {
	missing, damaged := home.Home{Dir: t.TempDir()}, home.Home{Dir: t.TempDir()}
	if err := home.WriteFile(path(damaged), []byte(`{"loops":[`)); err != nil {
		t.Fatal(err)
	}
	for _, h := range []home.Home{missing, damaged} {
		if err := Require(h, "1.0.0", "terra:medium", nil); !strings.Contains(hint.Next(err), "router probe") {
			t.Errorf("got %v", err)
		}
	}
}
