package preflighteval

import (
	"errors"
	"fmt"
	"slices"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/installer"
)

// An Approval is the user's wish to enforce.
type Approval struct {
	// PolicyHash defaults to that of the latest review.
	PolicyHash string
	// Tools defaults to those that the holdout allowed, or else to commands.
	Tools []string
	// Target is the highest bound on false allows that counts as evidence.
	Target          float64
	WithoutEvidence bool
	AllowProxy      bool
}

// A Proposal is the settings that would enforce, and what stands in their way.
type Proposal struct {
	PolicyHash string
	// Evidence is nil if there is no live calibration for this policy and these questions.
	Evidence  *Calibration
	Preflight config.Preflight
	// Changes are the edits that lead from the present settings to Preflight.
	Changes []installer.Setting
	// Obstacles must be empty before the settings are written. Each has a next step.
	Obstacles []error
}

// Propose works out the settings. It changes nothing.
func (a Approval) Propose(h home.Home, settings config.Settings) (*Proposal, error) {
	p := &Proposal{PolicyHash: a.PolicyHash, Preflight: settings.Preflight}
	kept, err := readCalibrations(h)
	if err == nil && p.PolicyHash == "" {
		p.PolicyHash, err = latestPolicy(h, preflight.SourceOf(&settings))
	}
	if err != nil {
		return nil, err
	}
	questions := preflight.QuestionHash(settings.Jev)
	p.Evidence = kept.find(questions, p.PolicyHash)

	next, tested := &p.Preflight, p.Evidence.allowedTools()
	if p.Evidence != nil {
		t := p.Evidence.Thresholds
		next.MinProbability, next.MinConfidence, next.MaxHazard = t.MinProbability, t.MinConfidence, t.MaxHazard
	}
	switch {
	case len(a.Tools) > 0:
		next.FastAllowTools = a.Tools
	case len(tested) > 0:
		next.FastAllowTools = tested
	case len(next.FastAllowTools) == 0:
		next.FastAllowTools = []string{review.ToolExec}
	}
	// Other policies stay approved only on the terms on which they were approved.
	if old := settings.Preflight; old.ApprovedQuestionHash != questions || ThresholdsOf(old) != ThresholdsOf(*next) || !subset(next.FastAllowTools, old.FastAllowTools) {
		next.ApprovedPolicyHashes = nil
	}
	if !slices.Contains(next.ApprovedPolicyHashes, p.PolicyHash) {
		next.ApprovedPolicyHashes = append(slices.Clip(next.ApprovedPolicyHashes), p.PolicyHash)
	}
	next.Mode, next.ApprovedQuestionHash = config.ModeEnforce, questions
	next.AllowProxyEnforcement = next.AllowProxyEnforcement || a.AllowProxy
	p.Changes = changedSettings(settings.Preflight, *next)

	if err := a.weigh(p, tested, len(kept.All) > 0); err != nil && !a.WithoutEvidence {
		p.Obstacles = append(p.Obstacles, err)
	}
	obstacle := func(present bool, problem, step string) {
		if present {
			p.Obstacles = append(p.Obstacles, hint.With(errors.New(problem), "%s", step))
		}
	}
	obstacle(!next.AllowRemoteContext, "no review may be sent to Jev", "consent with `jevctl config set preflight.allow_remote_context true`")
	obstacle(!settings.Jev.Pinned(), "jev.model is an alias, whose answers can change unnoticed", "set jev.model to one version")
	obstacle(next.Source == config.SourceProxy && !next.AllowProxyEnforcement,
		"on stock Codex two of the guards can only be inferred", "accept that with --allow-proxy-enforcement, or use the native patch")
	return p, nil
}

// weigh says what the evidence lacks.
func (a Approval) weigh(p *Proposal, tested []string, others bool) error {
	const gather = "label reviews and run `jevctl preflight calibrate`, or go on with --without-evidence"
	switch {
	case p.Evidence == nil && others:
		return hint.With(errors.New("Jev was tested on labelled reviews only under another policy, or with other questions, fixed rules, model or host"), gather)
	case p.Evidence == nil:
		return hint.With(errors.New("Jev has not been tested on labelled reviews"), gather)
	}
	if holdout := p.Evidence.Holdout(); holdout.Bound > a.Target {
		return hint.With(fmt.Errorf("the holdout bounds false allows at %s, above the target of %.6g%%", holdout.BoundText(), 100*a.Target),
			"that takes %s with an allow and no false one; or accept a higher --target", humanize.Plural(holdout.Needs(a.Target), "more thread"))
	}
	if !subset(p.Preflight.FastAllowTools, tested) {
		return hint.With(fmt.Errorf("the holdout has allows only for %v", tested), gather)
	}
	return nil
}

func (c *Calibration) allowedTools() (tools []string) {
	if c == nil {
		return nil
	}
	for _, t := range c.Trials {
		if t.Proposed == preflight.Allow && !slices.Contains(tools, t.Tool) {
			tools = append(tools, t.Tool)
		}
	}
	slices.Sort(tools)
	return tools
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

func latestPolicy(h home.Home, source string) (hash string, err error) {
	none := preflight.Hash(nil)
	err = record.ReadKind(h.Records(), record.Period{}, func(r *record.Review) {
		if r.Source == source && r.PolicyHash != "" && r.PolicyHash != none {
			hash = r.PolicyHash
		}
	})
	if err == nil && hash == "" {
		err = hint.With(fmt.Errorf("no review from %s has been recorded, so Guardian's policy is unknown", source),
			"work with `codex --approve-for-me` in shadow mode first, or give --policy-hash")
	}
	return hash, err
}
