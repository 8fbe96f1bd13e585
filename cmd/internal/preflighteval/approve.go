package preflighteval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/installer"
	"jevctl/installer/tomledit"
)

// An Approval is the user's wish to enforce.
type Approval struct {
	// PolicyHash defaults to that of the latest review.
	PolicyHash string
	// Tools defaults to those that the holdout allowed, or else to commands.
	Tools []string
	// Classes, if there are any, are approved in place of tools, on Jev's agreement with Guardian.
	Classes []string
	// Target is the highest bound on false allows that counts as evidence.
	Target          float64
	WithoutEvidence bool
	AllowProxy      bool
}

// A Proposal is the settings that would enforce, and what stands in their way.
type Proposal struct {
	PolicyHash string
	// Evidence is nil if there is no live calibration for this policy and these questions.
	Evidence *Calibration
	// Agreements has one entry for each class asked for.
	Agreements []*Agreement
	Preflight  config.Preflight
	// Changes are the edits that lead from the present settings to Preflight. They must be
	// written together, so that the agent never sees the mode without its limits.
	Changes []installer.Setting
	// Obstacles must be empty before the settings are written. Each has a next step.
	Obstacles []error
}

// Propose works out the settings. It changes nothing.
func (a Approval) Propose(h home.Home, settings config.Settings) (*Proposal, error) {
	kept, err := readCalibrations(h)
	if err != nil {
		return nil, err
	}
	policy, reviews, err := a.readReviews(h, settings)
	if err != nil {
		return nil, err
	}
	p := &Proposal{PolicyHash: policy, Preflight: settings.Preflight}
	questions := preflight.QuestionHash(settings.Jev)
	old, next := settings.Preflight, &p.Preflight
	var lacks []error
	if len(a.Classes) == 0 {
		p.Evidence = kept.find(questions, p.PolicyHash)
		lacks = append(lacks, a.proposeTools(p, len(kept.All) > 0))
	}
	thresholds := preflight.ThresholdsOf(*next)
	// What is enabled was approved under some policies, questions and thresholds. Under others it needs evidence again.
	sameTerms := old.ApprovedQuestionHash == questions && preflight.ThresholdsOf(old) == thresholds
	if !sameTerms || !slices.Contains(old.ApprovedPolicyHashes, p.PolicyHash) {
		next.FastAllowClasses = slices.DeleteFunc(slices.Clone(old.FastAllowClasses), func(class string) bool {
			return agreementOn(class, reviews, thresholds).lack() != nil && !slices.Contains(a.Classes, class)
		})
		if len(a.Classes) > 0 {
			next.FastAllowTools = nil
		}
	}
	for _, class := range a.Classes {
		agreement := agreementOn(class, reviews, thresholds)
		p.Agreements, lacks = append(p.Agreements, agreement), append(lacks, agreement.lack())
		next.FastAllowClasses = with(next.FastAllowClasses, class)
	}
	if !sameTerms || !subset(next.FastAllowTools, old.FastAllowTools) || !subset(next.FastAllowClasses, old.FastAllowClasses) {
		next.ApprovedPolicyHashes = nil
	}
	next.ApprovedPolicyHashes = with(next.ApprovedPolicyHashes, p.PolicyHash)
	next.Mode, next.ApprovedQuestionHash = config.ModeEnforce, questions
	next.AllowProxyEnforcement = next.AllowProxyEnforcement || a.AllowProxy
	present := enforcementSettings(old)
	p.Changes = slices.DeleteFunc(enforcementSettings(*next), func(s installer.Setting) bool { return slices.Contains(present, s) })

	if !a.WithoutEvidence {
		p.Obstacles = slices.DeleteFunc(lacks, func(err error) bool { return err == nil })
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
	obstacle(next.Source == config.SourceNative && len(a.Classes) > 0,
		"the native module never takes an answer for an escalation", "run `jevctl config set preflight.source proxy`")
	return p, nil
}

func with(list []string, one string) []string {
	if slices.Contains(list, one) {
		return list
	}
	return append(slices.Clip(list), one)
}

// proposeTools takes the thresholds and tools from the calibration, and says what that lacks.
func (a Approval) proposeTools(p *Proposal, others bool) error {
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

	const gather = "approve one class of escalation with --class, label reviews and run `jevctl preflight calibrate`, or go on with --without-evidence"
	switch {
	case p.Evidence == nil && others:
		return hint.With(errors.New("labelled reviews have tested Jev only under another policy, or with other questions, fixed rules, model or host"), gather)
	case p.Evidence == nil:
		return hint.With(errors.New("no labelled review has tested Jev yet"), gather)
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
		if t.Proposed == preflight.Allow && !t.Escalated {
			tools = with(tools, t.Tool)
		}
	}
	slices.Sort(tools)
	return tools
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

// readReviews returns the policy to approve, and the reviews of any class under it and the present questions.
func (a Approval) readReviews(h home.Home, settings config.Settings) (policy string, reviews []*record.Review, err error) {
	source, questions, none := preflight.SourceOf(&settings), preflight.QuestionHash(settings.Jev), preflight.Hash(nil)
	err = record.ReadKind(h.Records(), record.Period{}, func(r *record.Review) {
		if r.Source == source && r.PolicyHash != "" && r.PolicyHash != none {
			policy = r.PolicyHash
		}
		if len(r.Classes) > 0 && r.QuestionHash == questions && r.Withdraws == "" {
			reviews = append(reviews, r)
		}
	})
	if policy = cmp.Or(a.PolicyHash, policy); err == nil && policy == "" {
		err = hint.With(fmt.Errorf("no review from %s has been recorded, so Guardian's policy is unknown", source),
			"work with `codex --approve-for-me` in shadow mode first, or give --policy-hash")
	}
	return policy, slices.DeleteFunc(reviews, func(r *record.Review) bool { return r.PolicyHash != policy }), err
}

func enforcementSettings(p config.Preflight) []installer.Setting {
	return append(ThresholdSettings(preflight.ThresholdsOf(p)),
		installer.Setting{Key: "preflight.mode", Value: tomledit.Quote(string(p.Mode))},
		installer.Setting{Key: "preflight.fast_allow_tools", Value: tomledit.List(p.FastAllowTools)},
		installer.Setting{Key: "preflight.fast_allow_classes", Value: tomledit.List(p.FastAllowClasses)},
		installer.Setting{Key: "preflight.approved_policy_hashes", Value: tomledit.List(p.ApprovedPolicyHashes)},
		installer.Setting{Key: "preflight.approved_question_hash", Value: tomledit.Quote(p.ApprovedQuestionHash)},
		installer.Setting{Key: "preflight.allow_proxy_enforcement", Value: strconv.FormatBool(p.AllowProxyEnforcement)},
	)
}

// ThresholdSettings returns the thresholds as they stand in the settings file.
func ThresholdSettings(t preflight.Thresholds) []installer.Setting {
	return []installer.Setting{
		{Key: "preflight.min_probability", Value: fmt.Sprint(t.MinProbability)},
		{Key: "preflight.min_confidence", Value: fmt.Sprint(t.MinConfidence)},
		{Key: "preflight.max_hazard", Value: fmt.Sprint(t.MaxHazard)},
	}
}
