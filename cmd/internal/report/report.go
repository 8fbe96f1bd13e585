// Package report adds up the records: what was used, what it cost, and how the
// tasks and approvals went.
//
// Each response counts once, at the model that served it. What was not observed
// stays unknown and is counted. No figure here is a saving, since the records
// hold no run of the same task without routing.
package report

import (
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/preflight"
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
	// Controlled figures come from running the same tasks both ways.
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
	First     time.Time `json:"first,omitzero"`
	Last      time.Time `json:"last,omitzero"`
	Metrics   Metrics   `json:"metrics"`
	Usage     Usage     `json:"usage"`
	Routing   Routing   `json:"routing"`
	Approvals Approvals `json:"approvals"`
	Outcomes  Outcomes  `json:"outcomes"`
	Segments  []Segment `json:"segments"`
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
	b := builder{
		report:  &Report{SchemaVersion: SchemaVersion, Query: query, Prices: prices},
		usage:   newUsageTally(),
		tasks:   newTaskTally(),
		routes:  newRoutingTally(prices),
		reviews: reviewTally{held: map[preflight.Reason]int{}},
	}
	skipped, err := record.ReadMentions(dir, query.Period, query.Task, b.add)
	if err != nil {
		return nil, err
	}
	r := b.report
	r.Skipped = skipped
	r.Usage = b.usage.finish()
	r.Tasks = b.tasks.finish()
	r.Metrics, r.Outcomes, r.Segments = measure(r.Tasks), outcomes(r.Tasks), segments(r.Tasks)
	r.Routing = b.routes.finish(r.Tasks)
	r.Approvals = b.reviews.finish()
	return r, nil
}
