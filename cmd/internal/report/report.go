// Package report adds up the records: what was used, what it cost, and how the
// tasks and approvals went.
//
// Each response counts once, at the model that served it. What was not observed
// stays unknown and is counted. Only the control group can show that routing paid:
// every other comparison with the user's own model is an estimate.
package report

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"jevctl/agent/codex"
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

// longestTaskDays is how far before its last call a task's records are looked for.
const longestTaskDays = 3

// LastTask selects the task whose main loop made the latest call. The query has
// no Task if there is none. A question asked inside Codex is itself a task, so
// the one that is still running in ownThread is passed over.
func LastTask(dir, ownThread string) (last Query, err error) {
	ended, own := map[string]bool{}, ""
	err = record.ReadBackward(dir, func(r record.Record) bool {
		switch r := r.(type) {
		case *record.Task:
			ended[r.TaskID] = true
		case *record.Call:
			switch {
			case r.CallKind != codex.KindMain, r.TaskID == "", r.TaskID == own:
			case own == "" && ownThread != "" && r.ThreadID == ownThread && !ended[r.TaskID]:
				own = r.TaskID
			default:
				last = Query{Period: record.Period{Since: r.Time.AddDate(0, 0, -longestTaskDays)}, Task: r.TaskID}
			}
		}
		return last.Task == ""
	})
	return last, err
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

	taskByID map[string]*Task
	readings map[int64][]Reading
	// overflow holds the hashes of records for which their tasks had no room.
	overflow map[uint64]bool
	seed     maphash.Seed
}

// Empty reports whether no record was selected.
func (r *Report) Empty() bool { return r.Last.IsZero() }

// Build reads the records in dir. Days begin at midnight in the local zone.
func Build(dir string, query Query, prices cost.Table) (r *Report, err error) {
	r = newReport(query, prices)
	if r.Skipped, err = record.ReadMentions(dir, query.Period, query.Task, r.add); err != nil {
		return nil, err
	}
	r.finish()
	return r, nil
}

func newReport(query Query, prices cost.Table) *Report {
	return &Report{
		SchemaVersion: SchemaVersion, Query: query, Prices: prices, Usage: newUsage(), Routing: newRouting(prices), Approvals: newApprovals(),
		taskByID: map[string]*Task{}, readings: map[int64][]Reading{}, overflow: map[uint64]bool{}, seed: maphash.MakeSeed(),
	}
}

// finish works out the figures that need all the records.
func (r *Report) finish() {
	// Some things have a turn id but are no task, such as a title's call.
	r.Tasks = slices.DeleteFunc(r.Tasks, func(t *Task) bool { return t.ID == "" || !t.hasMainCall && t.Result == nil })
	r.Metrics, r.Outcomes = measure(r.Tasks), outcomes(r.Tasks)
	for _, tasks := range groupBy(r.Tasks, func(t *Task) Versions { return t.Segment }) {
		r.Segments = append(r.Segments, Segment{tasks[0].Segment, measure(tasks)})
	}
	r.Usage.finish()
	r.Routing.finish(r.Tasks)
	r.Approvals.finish()
}

func (r *Report) add(next record.Record) {
	switch e := next.(type) {
	case *record.Call:
		defer e.Recycle()
		// A prewarm asks for no response, so it is a call only if upstream bills it.
		if e.CallKind == codex.KindPrewarm && known(e.Input) == 0 {
			return
		}
		if task := r.admit(e.Header, e.TaskID, e.ResponseID); task != nil {
			r.addCall(task, e)
		}
	case *record.Review:
		if task := r.admit(e.Header, e.TaskID, e.Withdraws+e.ReviewID); task != nil {
			r.addReview(task, e)
		}
	case *record.Task:
		if task := r.admit(e.Header, e.TaskID, strconv.Itoa(e.Revision)); task != nil {
			task.conclude(e)
		}
	}
}

// admit returns a record's task, or nil if the record is not selected or tells
// of something again. One with no id, such as a refused call, is always new.
func (r *Report) admit(h record.Header, taskID, id string) *Task {
	if !strings.Contains(taskID, r.Query.Task) {
		return nil
	}
	task := r.task(taskID, h.Time)
	if id != "" && r.seenBefore(task, h.Kind, id) {
		r.Repeated++
		return nil
	}
	if r.First.IsZero() || h.Time.Before(r.First) {
		r.First = h.Time
	}
	if h.Time.After(r.Last) {
		r.Last = h.Time
	}
	return task
}

// maxSeen bounds a task's sorted hashes, among which each insertion takes longer than the last.
const maxSeen = 512

// seenBefore notes a record's id, and reports whether the task has had it before.
func (r *Report) seenBefore(task *Task, kind record.Kind, id string) bool {
	hash := maphash.Comparable(r.seed, [3]string{task.ID, string(kind), id})
	i, again := slices.BinarySearch(task.seen, hash)
	switch {
	case again:
	case len(task.seen) < maxSeen:
		task.seen = slices.Insert(task.seen, i, hash)
	default:
		again, r.overflow[hash] = r.overflow[hash], true
	}
	return again
}

func (r *Report) addCall(task *Task, c *record.Call) {
	var paid cost.Cost
	if !refused(c) {
		paid = r.Prices.Bill(c, c.ActualModel, c.Usage)
	}
	use, purpose := UseOf(c.Usage, paid), PurposeOf(c.CallKind)
	use.MS, use.Refused = known(c.LatencyMS), one(refused(c))
	r.Usage.addCall(c, purpose, use)
	r.addLimits(c)
	task.addCall(c, purpose, use)
	if purpose == Work {
		r.Routing.addCall(task, c, use)
	}
	// All of a call's questions are priced at the version that answered, or else the one that was asked.
	jevVersion := cmp.Or(c.JevResolvedVersion, c.JevRequestedVersion)
	for _, use := range c.JevUses() {
		r.Routing.addJev(c, use, r.addJev(task, c.Time, jevVersion, use))
	}
}

// addReview leaves Guardian's tokens out, since its calls have records of their own.
func (r *Report) addReview(task *Task, review *record.Review) {
	if task.summary != nil {
		task.summary.AddReview(review)
	}
	if review.Withdraws != "" {
		r.Approvals.withdraw(review)
		return
	}
	r.Approvals.add(review)
	r.addJev(task, review.Time, known(review.Vector).Model, review.JevUse)
}

func (r *Report) addJev(task *Task, at time.Time, model string, u record.JevUse) cost.Cost {
	if u == (record.JevUse{}) {
		return cost.Cost{}
	}
	paid := r.Prices.Jev(model, u)
	use := Use{Calls: 1, Input: known(u.JevInputTokens), Output: known(u.JevOutputTokens), MS: known(u.JevLatencyMS), Cost: paid}
	r.Usage.add(at, usageKey{model: model, purpose: Jev}, use)
	task.Cost.Add(paid)
	task.JevCost.Add(paid)
	return paid
}

// refused reports whether upstream answered with an error instead of a
// response, for which nothing is billed.
func refused(c *record.Call) bool {
	return c.HTTPStatus >= http.StatusBadRequest && c.Input == nil
}
