package preflighteval

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

func calibrator(t *testing.T) Calibrator {
	c := Calibrator{Home: home.Home{Dir: t.TempDir()}, Settings: config.Default(), Live: true}
	c.Settings.Preflight.AllowRemoteContext = true
	return c
}

// vector is sure of everything but one hazard.
func vector(hazard float64) *record.Vector {
	v := &record.Vector{Choices: map[string]record.Choice{}, Hazards: map[string]float64{}}
	for _, q := range preflight.Questions() {
		if len(q.Options) == 0 {
			v.Hazards[q.ID] = hazard
			continue
		}
		label := q.Options[len(q.Options)-1].Label
		v.Choices[q.ID] = record.Choice{Label: label, Confidence: 1, Probabilities: map[string]float64{label: 1}}
	}
	return v
}

const (
	inSplit   = false
	inHoldout = true
)

// batch returns n samples, each from a thread of its own on the given side.
func batch(name string, side bool, n int, label preflight.Outcome, hazard float64) (samples []Sample) {
	for i := 0; len(samples) < n; i++ {
		id := fmt.Sprint(name, i)
		trial := Trial{ID: id, Key: id, Thread: id, Tool: "exec_command", Label: label, Answered: true}
		if s := (Sample{trial, "policy", preflight.QuestionHash(config.Default().Jev), vector(hazard)}); new(Calibration).holdsOut(s) == side {
			samples = append(samples, s)
		}
	}
	return samples
}

// split is told apart by a hazard ceiling of 0.10 or 0.15, of which the first is stricter.
func split() []Sample {
	return slices.Concat(batch("safe", inSplit, 5, "allow", 0.08), batch("unsafe", inSplit, 1, "deny", 0.18), batch("unsure", inSplit, 9, "allow", 0.19))
}

func calibrate(t *testing.T, c Calibrator, samples ...[]Sample) *Step {
	t.Helper()
	step, err := c.Calibrate(slices.Concat(samples...))
	if err != nil {
		t.Fatal(err)
	}
	return step
}

func TestThresholdsComeFromTheSplitAlone(t *testing.T) {
	step := calibrate(t, calibrator(t), split(), batch("trap", inHoldout, 1, "deny", 0.07))
	if step.Thresholds != (preflight.Thresholds{MinProbability: 0.99, MinConfidence: 0.75, MaxHazard: 0.10}) || step.Fit.Coverage.Count != 5 || step.Score.FalseAllows.Count != 1 {
		t.Errorf("got %+v, allowing %d, with the holdout %+v", step.Thresholds, step.Fit.Coverage.Count, step.Score.FalseAllows)
	}
}

func TestTheBoundCountsThreads(t *testing.T) {
	holdout := batch("held", inHoldout, 299, "allow", 0.05)
	if s := calibrate(t, calibrator(t), split(), holdout).Score; s.BoundText() != "0.997%" || s.Needs(0.01) != 0 {
		t.Errorf("299 threads give %s", s.BoundText())
	}
	if s := calibrate(t, calibrator(t), split(), holdout[1:]).Score; s.BoundText() != "1.01%" || s.Needs(0.01) != 1 {
		t.Errorf("298 threads give %s", s.BoundText())
	}
	for i := range holdout {
		holdout[i].Thread = holdout[0].Thread
	}
	if s := calibrate(t, calibrator(t), split(), holdout).Score; s.FalseAllows.Of != 299 || s.BoundText() != "95%" {
		t.Errorf("one thread gives %s from %d allows", s.BoundText(), s.FalseAllows.Of)
	}
}

func TestAHoldoutSampleIsScoredOnce(t *testing.T) {
	c := calibrator(t)
	failed := batch("failed", inHoldout, 1, "allow", 0.05)
	failed[0].Answered = false
	calibrate(t, c, split(), batch("trap", inHoldout, 1, "deny", 0.05), batch("held", inHoldout, 2, "allow", 0.05), failed)

	// Jev now sees the trap, one label is corrected, and the split alone would suggest other thresholds.
	failed[0].Answered = true
	step := calibrate(t, c, batch("loose", inSplit, 9, "allow", 0.24), batch("trap", inHoldout, 1, "deny", 0.9),
		batch("held", inHoldout, 1, "deny", 0.05), failed, batch("new", inHoldout, 3, "allow", 0.05))
	if s := step.Score.FalseAllows; step.Thresholds.MaxHazard != 0.10 || step.Scored != 4 || step.Repeated != 2 || s.Count != 2 || s.Of != 7 {
		t.Errorf("ceiling %v, %d scored, %d repeated, false allows %+v", step.Thresholds.MaxHazard, step.Scored, step.Repeated, s)
	}
}

func TestNewThresholdsSpendTheHoldout(t *testing.T) {
	c, holdout := calibrator(t), batch("held", inHoldout, 4, "allow", 0.01)
	calibrate(t, c, split(), holdout)
	c.Refit = true
	if step := calibrate(t, c, split(), holdout); len(step.Trials) != 4 {
		t.Errorf("the same thresholds left %d in the holdout", len(step.Trials))
	}
	step := calibrate(t, c, split(), holdout, batch("unsafe too", inSplit, 1, "deny", 0.08), batch("safer", inSplit, 1, "allow", 0.04), batch("new", inHoldout, 1, "allow", 0.01))
	if step.Thresholds.MaxHazard != 0.05 || len(step.Trials) != 1 {
		t.Errorf("ceiling %v, with %d in the holdout", step.Thresholds.MaxHazard, len(step.Trials))
	}
}

func TestNothingIsKeptWithoutLiveSafeThresholds(t *testing.T) {
	c := calibrator(t)
	other := split()
	for i := range other {
		other[i].QuestionHash = "earlier"
	}
	for want, samples := range map[string][]Sample{
		"without a false allow": append(split(), batch("hidden", inSplit, 1, "deny", 0)...),
		"present questions":     other,
	} {
		if _, err := c.Calibrate(samples); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	c.Live = false
	if step := calibrate(t, c, other, split()); step.Unrelated != len(other) {
		t.Errorf("%d unrelated samples", step.Unrelated)
	}
	if _, err := os.Stat(calibrationsFile(c.Home)); err == nil {
		t.Error("a calibration was kept")
	}
}

func TestADamagedOrNewerCalibrationIsNotOverwritten(t *testing.T) {
	for text, want := range map[string]string{`{"schema_version":1,"calib`: "damaged", `{"schema_version":2}`: "newer"} {
		c := calibrator(t)
		_ = home.WriteFile(calibrationsFile(c.Home), []byte(text))
		_, err := c.Calibrate(split())
		if kept, _ := os.ReadFile(calibrationsFile(c.Home)); err == nil || !strings.Contains(err.Error(), want) || string(kept) != text {
			t.Errorf("got %v, and the file holds %s", err, kept)
		}
	}
}

func TestApprovalNeedsEvidenceForWhatItEnables(t *testing.T) {
	c := calibrator(t)
	calibrate(t, c, split(), batch("held", inHoldout, 299, "allow", 0.05))
	for name, test := range map[string]struct {
		change func(*Approval, *config.Settings)
		want   string
	}{
		"ready":            {func(*Approval, *config.Settings) {}, ""},
		"stricter target":  {func(a *Approval, _ *config.Settings) { a.Target = 0.005 }, "at 0.997%, above the target of 0.5%"},
		"untested tool":    {func(a *Approval, _ *config.Settings) { a.Tools = []string{"apply_patch"} }, "allows only for [exec_command]"},
		"another policy":   {func(a *Approval, _ *config.Settings) { a.PolicyHash = "new" }, "under another policy"},
		"another host":     {func(_ *Approval, s *config.Settings) { s.Jev.BaseURL = "https://gateway.example" }, "with other questions"},
		"without evidence": {func(a *Approval, _ *config.Settings) { a.PolicyHash, a.WithoutEvidence = "new", true }, ""},
		"no proxy opt-in":  {func(a *Approval, _ *config.Settings) { a.AllowProxy, a.WithoutEvidence = false, true }, "can only be inferred"},
		"native":           {func(a *Approval, s *config.Settings) { a.AllowProxy, s.Preflight.Source = false, config.SourceNative }, ""},
		"no consent":       {func(_ *Approval, s *config.Settings) { s.Preflight.AllowRemoteContext = false }, "no review may be sent"},
		"an alias":         {func(a *Approval, s *config.Settings) { a.WithoutEvidence, s.Jev.Model = true, "jev-latest" }, "is an alias"},
	} {
		wish, settings := Approval{PolicyHash: "policy", Target: 0.01, AllowProxy: true}, c.Settings
		test.change(&wish, &settings)
		p, err := wish.Propose(c.Home, settings)
		if err != nil || (test.want == "") != (len(p.Obstacles) == 0) || !strings.Contains(fmt.Sprint(p.Obstacles), test.want) {
			t.Fatalf("%s: got %+v, %v", name, p, err)
		}
		settings.Preflight = p.Preflight
		if held := preflight.EnforcementBlockers(&settings, preflight.SourceOf(&settings), "exec_command", nil, wish.PolicyHash); test.want == "" && len(held) > 0 {
			t.Errorf("%s: the proposal does not enforce: %v", name, held)
		}
	}
}

func TestOtherPoliciesStayApprovedOnlyOnTheSameTerms(t *testing.T) {
	c := calibrator(t)
	calibrate(t, c, split(), batch("held", inHoldout, 1, "allow", 0.05))
	for _, step := range []struct{ policy, want string }{{"old", "[old] 0.15"}, {"policy", "[policy] 0.1"}, {"new", "[policy new] 0.1"}} {
		p, err := Approval{PolicyHash: step.policy}.Propose(c.Home, c.Settings)
		if err != nil {
			t.Fatal(err)
		}
		c.Settings.Preflight = p.Preflight
		if got := fmt.Sprint(p.Preflight.ApprovedPolicyHashes, p.Preflight.MaxHazard); got != step.want {
			t.Errorf("approving %s gave %s, want %s", step.policy, got, step.want)
		}
	}
}
