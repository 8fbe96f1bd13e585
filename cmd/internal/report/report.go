// Package report adds up the records: what was used, what it cost, and how the
// tasks and approvals went.
//
// Each response counts once, at the model that served it. What was not observed
// stays unknown and is counted. Only the control group can show that routing paid:
// every other comparison with the user's own model is an estimate.
package report

import (
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
)

// SchemaVersion is the version of the JSON that reports and evaluations print.
const SchemaVersion = 1

// Evidence says how far a figure can be relied on.
type Evidence string

// The levels of evidence.
const (
	// Observed figures happened. A cost is the observed tokens at list prices.
	Observed Evidence = "observed"
	// Estimated figures rest on an assumption about what did not happen.
	Estimated Evidence = "estimated"
	// Controlled figures come from running the same tasks both ways, or from dividing threads at random.
	Controlled Evidence = "controlled"
)

// Query selects the records to add up.
type Query struct {
	record.Period
	// Task, if set, keeps the tasks whose id holds it.
	Task string `json:"task,omitzero"`
}

// Report is what the selected records add up to.
type Report struct {
	SchemaVersion int   `json:"schema_version"`
	Query         Query `json:"query"`
	// First and Last are the times of the earliest and the latest record.
	First   time.Time `json:"first,omitzero"`
	Last    time.Time `json:"last,omitzero"`
	Metrics Metrics   `json:"metrics"`
	Usage   Usage     `json:"usage"`
	// Limits are those of the latest call that had any.
	Limits    []Limit   `json:"limits"`
	Routing   Routing   `json:"routing"`
	Approvals Approvals `json:"approvals"`
	Outcomes  Outcomes  `json:"outcomes"`
	Segments  []Segment `json:"segments"`
	// Projects is in order of cost, and empty before NameTasks.
	Projects []Project `json:"projects"`
	// Tasks are in the order in which they began.
	Tasks   []*Task        `json:"tasks"`
	Prices  cost.Table     `json:"prices"`
	Skipped record.Skipped `json:"skipped_lines"`
	// Repeated counts the records that told of a response, review or result again.
	Repeated int `json:"repeated_records"`
}

// Empty reports whether no record was selected.
func (r *Report) Empty() bool { return r.Last.IsZero() }

// Build reads the records in dir. Days begin at midnight in the local zone.
func Build(dir string, query Query, prices cost.Table) (*Report, error) {
	b := newBuilder(query, prices)
	skipped, err := record.ReadMentions(dir, query.Period, query.Task, b.add)
	if err != nil {
		return nil, err
	}
	b.report.Skipped = skipped
	return b.finish(), nil
}
