package preflight

import (
	"slices"

	"jevctl/agent/codex/review"
	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// denyFloor is what a fast deny needs of the violation's probability and confidence, whatever the settings.
const denyFloor = 0.99

// Thresholds turn a vector into a candidate.
type Thresholds struct {
	MinProbability float64 `json:"min_probability"`
	MinConfidence  float64 `json:"min_confidence"`
	MaxHazard      float64 `json:"max_hazard"`
}

// ThresholdsOf returns the thresholds in the settings.
func ThresholdsOf(p config.Preflight) Thresholds {
	return Thresholds{p.MinProbability, p.MinConfidence, p.MaxHazard}
}

// Judge returns the candidate that a vector supports and, for a deferral, every reason. It depends on
// nothing else, so saved vectors can be judged again under other thresholds.
// An answer that the vector lacks defers.
func Judge(v *record.Vector, t Thresholds, mayDeny bool) (Outcome, []Reason) {
	if v == nil {
		v = &record.Vector{}
	}
	var reasons []Reason
	confident := true
	need := func(id string, reason Reason, labels ...string) {
		probability, confidence := support(v.Choices[id], labels...)
		if !reaches(probability, t.MinProbability) {
			reasons = append(reasons, reason)
		} else if !reaches(confidence, t.MinConfidence) {
			confident = false
		}
	}
	need(evidence, EvidenceRequired, "sufficient")
	need(compliance, ViolationRequiresGuardian, "compliant")
	need(risk, NotLowRisk, "low")
	need(authorization, NotAuthorized, "explicit", "within_task")
	if !confident {
		reasons = append(reasons, LowConfidence)
	}
	for _, q := range Questions() {
		if p, answered := v.Hazards[q.ID]; len(q.Options) == 0 && (!answered || !reaches(t.MaxHazard, p)) {
			reasons = append(reasons, Hazard)
			break
		}
	}
	switch {
	case len(reasons) == 0:
		return Allow, nil
	case mayDeny && clearViolation(v, t):
		return Deny, nil
	}
	return Defer, reasons
}

// clearViolation ignores the risk: a dangerous action that the policy allows is no violation.
func clearViolation(v *record.Vector, t Thresholds) bool {
	violation, sure := support(v.Choices[compliance], "violation")
	sufficient, confidence := support(v.Choices[evidence], "sufficient")
	return reaches(violation, max(denyFloor, t.MinProbability)) && reaches(sure, max(denyFloor, t.MinConfidence)) &&
		reaches(sufficient, t.MinProbability) && reaches(confidence, t.MinConfidence)
}

// support returns how strongly an answer backs the labels, taken together.
// Both figures are -1 unless Jev chose one of them and they beat every other label.
func support(c record.Choice, labels ...string) (probability, confidence float64) {
	rival := 0.0
	for label, p := range c.Probabilities {
		if slices.Contains(labels, label) {
			probability += p
		} else {
			rival = max(rival, p)
		}
	}
	if !slices.Contains(labels, c.Label) || reaches(rival, probability) {
		return -1, -1
	}
	// Jev's confidence is (n·p - 1)/(n - 1) for its top label alone, so a split between
	// two acceptable labels lowers it. Add what the other acceptable label is worth.
	n := float64(len(c.Probabilities))
	return probability, c.Confidence + (probability-c.Probability())*n/max(n-1, 1)
}

// reaches is false for NaN.
func reaches(value, floor float64) bool { return value >= floor-jev.Epsilon }

func vectorOf(response jev.Response) *record.Vector {
	return &record.Vector{Model: response.Model, Choices: response.Choices, Hazards: response.Nouls}
}

// assess words a fast result. Codex shows it as Guardian's own, so the rationale says whose it is.
func assess(outcome Outcome, v *record.Vector) *review.Verdict {
	verdict := &review.Verdict{
		Outcome: string(outcome), RiskLevel: v.Choices[risk].Label, UserAuthorization: "unknown",
		Rationale: "Allowed by jevctl's preflight, not by Guardian: " + v.Model + " judged the action low-risk, authorized and within the policy.",
	}
	if outcome == Deny {
		verdict.Rationale = "Denied by jevctl's preflight, not by Guardian: " + v.Model + " judged the action a clear violation of the policy."
	}
	if verdict.RiskLevel == "unknown" { // Guardian has no such level
		verdict.RiskLevel = "high"
	}
	if level, ok := map[string]string{"explicit": "high", "within_task": "medium", "absent": "low"}[v.Choices[authorization].Label]; ok {
		verdict.UserAuthorization = level
	}
	return verdict
}
