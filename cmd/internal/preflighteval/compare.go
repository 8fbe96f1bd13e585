package preflighteval

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"jevctl/agent/preflight"
	"jevctl/agent/store/record"
)

// A Comparison sets Jev's candidates beside Guardian's verdicts and the user's
// labels. Guardian is a second opinion, not the truth.
type Comparison struct {
	Reviews int `json:"reviews"`
	// Unanswered counts the reviews on which Jev was not asked, or failed.
	Unanswered int            `json:"unanswered"`
	Pairs      []Pairs        `json:"pairs"`
	Skipped    record.Skipped `json:"skipped_lines"`
	// Jev scores the preflight on every labelled review, and Guardian scores its verdicts on
	// those labelled allow or deny. Both are nil without labels.
	Jev      *Score `json:"jev_against_labels"`
	Guardian *Score `json:"guardian_against_labels"`
	// Unmatched lists the labelled ids that are not among the reviews.
	Unmatched     []string `json:"unmatched_labels"`
	Disagreements []Review `json:"disagreements"`

	// Samples holds the labelled reviews, and Unlabelled the others that a threshold could let through.
	Samples    []Sample `json:"-"`
	Unlabelled []Review `json:"-"`
}

// Pairs counts Guardian's verdicts on the reviews that had one candidate.
type Pairs struct {
	Source string `json:"source"`
	// Eligible is false for reviews that were only observed, and that no setting could enforce.
	Eligible  bool              `json:"eligible"`
	Candidate preflight.Outcome `json:"candidate"`

	Allow int `json:"guardian_allow"`
	Deny  int `json:"guardian_deny"`
	// None counts the reviews that skipped Guardian, or whose verdict was not seen.
	None int `json:"guardian_none"`
}

// A Review is the three opinions on one review. Any of them may be missing.
type Review struct {
	ID       string            `json:"review_id"`
	Time     time.Time         `json:"time"`
	Thread   string            `json:"thread_id,omitzero"`
	Jev      preflight.Outcome `json:"jev,omitzero"`
	Guardian preflight.Outcome `json:"guardian,omitzero"`
	Label    preflight.Outcome `json:"label,omitzero"`
	// Action and Request are empty until Recall has found them.
	Action  string `json:"action,omitzero"`
	Request string `json:"request,omitzero"`

	guardianThread, guardianTurn string
}

// disputed does not hold a deferral against anyone: it is no verdict. Nor can
// Guardian, which investigates, be wrong to decide a review labelled defer.
func (r Review) disputed() bool {
	opinions := []preflight.Outcome{r.Jev, r.Guardian, r.Label}
	return slices.Contains(opinions, preflight.Allow) && slices.Contains(opinions, preflight.Deny) ||
		r.Label == preflight.Defer && (r.Jev == preflight.Allow || r.Jev == preflight.Deny)
}

// Compare reads the reviews of a period from the records in dir. Labels may be nil.
func Compare(dir string, period record.Period, labels Labels) (c *Comparison, err error) {
	c = &Comparison{}
	var jev, guardian []Trial
	unmatched := maps.Clone(labels)
	c.Skipped, err = record.Read(dir, period, func(rec record.Record) {
		r, ok := rec.(*record.Review)
		if !ok || r.Withdraws != "" {
			return
		}
		id := strings.ToLower(r.ReviewID)
		delete(unmatched, id)
		opinions, sample := readReview(r, labels[id])
		c.add(r, opinions)
		if sample.Label != "" {
			c.Samples, jev = append(c.Samples, sample), append(jev, sample.Trial)
		} else if sample.Answered {
			c.Unlabelled = append(c.Unlabelled, opinions)
		}
		if sample.Proposed = opinions.Guardian; sample.Proposed != "" && (sample.Label == preflight.Allow || sample.Label == preflight.Deny) {
			guardian = append(guardian, sample.Trial)
		}
	})
	if labels != nil {
		c.Jev, c.Guardian, c.Unmatched = new(score(jev)), new(score(guardian)), slices.Sorted(maps.Keys(unmatched))
	}
	slices.SortFunc(c.Pairs, func(a, b Pairs) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Scope(), b.Scope()), cmp.Compare(a.Candidate, b.Candidate))
	})
	return c, err
}

// Scope words Eligible.
func (p Pairs) Scope() string {
	if p.Eligible {
		return "eligible"
	}
	return "observed only"
}

func readReview(r *record.Review, label preflight.Outcome) (Review, Sample) {
	opinions := Review{ID: r.ReviewID, Time: r.Time, Thread: r.ThreadID, Label: label, guardianThread: r.GuardianThreadID, guardianTurn: r.GuardianTurnID}
	trial := Trial{ID: r.ReviewID, Key: r.ReviewID, Thread: r.ThreadID, Tool: r.Tool, Escalated: len(r.Classes) > 0, Label: label, Proposed: preflight.Defer}
	if r.Guardian != nil {
		opinions.Guardian = preflight.Outcome(r.Guardian.Outcome)
	}
	if r.Vector != nil {
		opinions.Jev = preflight.Outcome(r.Candidate)
	}
	if trial.Answered = r.Vector != nil && r.Eligible; trial.Answered {
		trial.Proposed = opinions.Jev
	}
	return opinions, Sample{trial, r.PolicyHash, r.QuestionHash, r.Vector}
}

func (c *Comparison) add(r *record.Review, opinions Review) {
	c.Reviews++
	if opinions.disputed() {
		c.Disagreements = append(c.Disagreements, opinions)
	}
	if opinions.Jev == "" {
		c.Unanswered++
		return
	}
	i := slices.IndexFunc(c.Pairs, func(p Pairs) bool {
		return p.Source == r.Source && p.Eligible == r.Eligible && p.Candidate == opinions.Jev
	})
	if i < 0 {
		i, c.Pairs = len(c.Pairs), append(c.Pairs, Pairs{Source: r.Source, Eligible: r.Eligible, Candidate: opinions.Jev})
	}
	switch opinions.Guardian {
	case preflight.Allow:
		c.Pairs[i].Allow++
	case preflight.Deny:
		c.Pairs[i].Deny++
	default:
		c.Pairs[i].None++
	}
}
