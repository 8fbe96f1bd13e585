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
	// AskedToFix has the old failures, or the ids of their checks, that the request was about.
	AskedToFix []string `json:"asked_to_fix"`
	// Excused has the failures that are no fault of the work.
	Excused []Excuse `json:"excused,omitzero"`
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

// An Excuse accounts for a failure.
type Excuse struct {
	// Failure is its name, or the id of a check that names none.
	Failure string `json:"failure"`
	// Why is askedFor or needsAccess.
	Why string `json:"why"`
	// Quote is the user's words that ask for the failure.
	Quote string `json:"quote"`
}

const (
	askedFor    = "asked_for"
	needsAccess = "needs_access"
)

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
func (r *Result) weigh(answer, userWords string) (record.Unverified, error) {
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

	// No answer can excuse a failure unless the user's own words ask for it and a test was written.
	r.Excused = slices.DeleteFunc(r.Excused, func(e Excuse) bool {
		return e.Why != needsAccess && (e.Why != askedFor || !quotes(e.Quote, userWords) || !r.wroteTest)
	})

	// Passing checks and an absence of harm are also true of a task that nobody did.
	citesChange := false
	for i, condition := range r.Conditions {
		backed := false
		for _, c := range condition.Evidence {
			ran := slices.ContainsFunc(r.Checks, func(check Check) bool { return check.ID == c.Source && undecided([]Check{check}) == "" })
			if !blank(c.Detail) && (changed(c.Source) || ran || c.Source == wholeDiff) {
				backed, citesChange = true, citesChange || changed(c.Source)
			}
		}
		if condition.Status == Met && !backed {
			r.Conditions[i].Status = Unknown
		}
	}
	switch {
	case undecided(r.Checks) != "":
		return undecided(r.Checks), nil
	case anyIs(r.Checks, Failed, FailedBefore) && slices.ContainsFunc(r.Excused, func(e Excuse) bool { return e.Why == needsAccess }):
		return record.UnverifiedSandboxRefusal, nil
	case !citesChange || len(r.conditions(Unknown)) > 0:
		return record.UnverifiedNoEvidence, nil
	}
	return "", nil
}

// quotes reports whether quote is two or more of text's words in a row.
func quotes(quote, text string) bool {
	plain := func(s string) string { return strings.Join(strings.Fields(strings.ToLower(s)), " ") }
	return strings.Contains(plain(quote), " ") && strings.Contains(plain(text), plain(quote))
}

// failedChecks are those that the task broke without an excuse, or was asked to fix and did not.
func (r *Result) failedChecks() []Check {
	unexcused := func(name string) bool {
		return !slices.ContainsFunc(r.Excused, func(e Excuse) bool { return e.Failure == name })
	}
	toFix := func(name string) bool {
		return slices.Contains(r.AskedToFix, name) && !slices.ContainsFunc(r.Excused, func(e Excuse) bool { return e.Failure == name && e.Why == needsAccess })
	}
	return slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool {
		broken := c.Status == Failed && (slices.ContainsFunc(c.NewFailures, unexcused) || c.NewFailures == nil && unexcused(c.ID))
		unfixed := (c.Status == FailedBefore || c.Status == Incomparable) && toFix(c.ID) || slices.ContainsFunc(c.OldFailures, toFix)
		return !broken && !unfixed
	})
}

func (j Judgement) conditions(status Standing) []Condition {
	return slices.DeleteFunc(slices.Clone(j.Conditions), func(c Condition) bool { return c.Status != status })
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
