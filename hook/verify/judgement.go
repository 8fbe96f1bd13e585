package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"jevctl/agent/store/record"
)

// A Judgement is the judge's answer. It holds findings and no verdict: that is for code to draw.
type Judgement struct {
	Conditions []Condition `json:"conditions"`
	// AskedToFix has the ids of checks that failed before and that the request was about.
	AskedToFix []string `json:"asked_to_fix"`
	// OutOfScope has the changed files that the request does not account for.
	OutOfScope      []string `json:"out_of_scope"`
	Blocker         Blocker  `json:"blocker,omitzero"`
	BlockerEvidence string   `json:"blocker_evidence,omitzero"`
}

// A Condition is one thing that the user asked for.
type Condition struct {
	Text     string     `json:"text"`
	Status   Standing   `json:"status"`
	Evidence []Citation `json:"evidence"`
}

// A Citation points at a changed file, a check, or the whole diff.
type Citation struct {
	Source string `json:"source"`
	Line   int    `json:"line,omitzero"`
	Detail string `json:"detail"`
}

// wholeDiff is the source of evidence that something is absent.
const wholeDiff = "diff"

// Standing is whether a condition holds.
type Standing string

// The standings.
const (
	Met     Standing = "met"
	Unmet   Standing = "unmet"
	Unknown Standing = "unknown"
)

// Blocker is why the worker fell short.
type Blocker string

// The blockers.
const (
	NoBlocker  Blocker = "none"
	Reasoning  Blocker = "reasoning"
	Permission Blocker = "permission"
	Context    Blocker = "context"
)

func readJudgement(answer string) (Judgement, error) {
	var j Judgement
	if err := json.Unmarshal([]byte(answer), &j, json.RejectUnknownMembers(true)); err != nil {
		return Judgement{}, err
	}
	if !slices.Contains([]Blocker{NoBlocker, Reasoning, Permission, Context}, j.Blocker) {
		return Judgement{}, fmt.Errorf("unknown blocker %.40q", j.Blocker)
	}
	for _, c := range j.Conditions {
		if blank(c.Text) || !slices.Contains([]Standing{Met, Unmet, Unknown}, c.Status) {
			return Judgement{}, errors.New("a condition has no text or no known status")
		}
	}
	return j, nil
}

// weigh takes in the judge's answer, less the claims that the evidence does not
// bear out. It returns what then stands in the way of PASS, other than a failure.
func (r *Result) weigh(answer string) (record.Unverified, error) {
	var err error
	if r.Judgement, err = readJudgement(answer); err != nil {
		return record.UnverifiedUnreadable, err
	}
	changed := func(source string) bool { return slices.Contains(r.Changed, source) }
	r.OutOfScope = slices.DeleteFunc(r.OutOfScope, func(path string) bool { return !changed(path) })
	slices.Sort(r.OutOfScope)
	r.OutOfScope = slices.Compact(r.OutOfScope)
	if blank(r.BlockerEvidence) {
		r.Blocker = NoBlocker
	}

	// Passing checks and an absence of harm are also true of a task that nobody did.
	citesChange := false
	for i, condition := range r.Conditions {
		backed := false
		for _, c := range condition.Evidence {
			passed := slices.ContainsFunc(r.Checks, func(check Check) bool { return check.ID == c.Source && check.Status == Passed })
			if !blank(c.Detail) && (changed(c.Source) || passed || c.Source == wholeDiff) {
				backed, citesChange = true, citesChange || changed(c.Source)
			}
		}
		if condition.Status == Met && !backed {
			r.Conditions[i].Status = Unknown
		}
	}
	switch {
	case anyIs(r.Checks, FailedBefore):
		return record.UnverifiedFailedBefore, nil
	case !citesChange || len(r.conditions(Unknown)) > 0:
		return record.UnverifiedNoEvidence, nil
	}
	return "", nil
}

func (j Judgement) conditions(status Standing) []Condition {
	return slices.DeleteFunc(slices.Clone(j.Conditions), func(c Condition) bool { return c.Status != status })
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
