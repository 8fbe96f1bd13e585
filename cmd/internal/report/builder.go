package report

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/preflight"
	"jevctl/agent/store/record"
)

// builder prices each record and hands it to the tallies.
type builder struct {
	report  *Report
	usage   *usageTally
	tasks   *taskTally
	routes  *routingTally
	reviews reviewTally
	limits  limitTally
}

func newBuilder(query Query, prices cost.Table) *builder {
	return &builder{
		report:  &Report{SchemaVersion: SchemaVersion, Query: query, Prices: prices},
		usage:   &usageTally{uses: map[usageKey]*Use{}, speeds: map[cost.Speed]cost.Cost{}},
		tasks:   newTaskTally(),
		routes:  newRoutingTally(prices),
		reviews: reviewTally{held: map[preflight.Reason]int{}, Approvals: Approvals{Classes: map[string]Class{}}},
		limits:  limitTally{readings: map[int64][]Reading{}},
	}
}

func (b *builder) finish() *Report {
	r := b.report
	r.Usage, r.Limits, r.Tasks = b.usage.finish(), b.limits.finish(), b.tasks.finish()
	r.Metrics, r.Outcomes, r.Segments = measure(r.Tasks), outcomes(r.Tasks), segments(r.Tasks)
	r.Routing, r.Approvals = b.routes.finish(r.Tasks), b.reviews.finish()
	return r
}

func (b *builder) add(r record.Record) {
	switch r := r.(type) {
	case *record.Call:
		// A prewarm asks for no response, so it is a call only if upstream bills it.
		if r.CallKind == codex.KindPrewarm && known(r.Input) == 0 {
			return
		}
		if task := b.admit(r.Header, r.TaskID, r.ResponseID); task != nil {
			b.addCall(task, r)
		}
	case *record.Review:
		if task := b.admit(r.Header, r.TaskID, r.Withdraws+r.ReviewID); task != nil {
			b.addReview(task, r)
		}
	case *record.Task:
		if task := b.admit(r.Header, r.TaskID, r.TaskID+"/"+strconv.Itoa(r.Revision)); task != nil {
			task.conclude(r)
		}
	}
}

// admit returns a record's task, or nil if the record is not selected or tells
// of something again. One with no id, such as a refused call, is always new.
func (b *builder) admit(h record.Header, taskID, id string) *Task {
	r := b.report
	if !strings.Contains(taskID, r.Query.Task) {
		return nil
	}
	task := b.tasks.of(taskID, h.Time)
	if id != "" && b.tasks.repeated(task, h.Kind, id) {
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

func (b *builder) addCall(task *Task, c *record.Call) {
	var cost cost.Cost
	if !refused(c) {
		cost = b.report.Prices.Bill(c, c.ActualModel, c.Usage)
	}
	use, purpose := UseOf(c.Usage, cost), PurposeOf(c.CallKind)
	use.MS, use.Refused = known(c.LatencyMS), one(refused(c))
	b.usage.addCall(c, purpose, use)
	b.limits.add(c)
	task.addCall(c, purpose, use)
	if purpose == Work {
		b.routes.addCall(task, c, use)
	}
	// All of a call's questions are priced at the version that answered, or else the one that was asked.
	jevVersion := cmp.Or(c.JevResolvedVersion, c.JevRequestedVersion)
	for _, use := range c.JevUses() {
		b.routes.addJev(c, use, b.addJev(task, c.Time, jevVersion, use))
	}
}

// addReview leaves Guardian's tokens out, since its calls have records of their own.
func (b *builder) addReview(task *Task, r *record.Review) {
	if task.summary != nil {
		task.summary.AddReview(r)
	}
	if r.Withdraws != "" {
		b.reviews.withdraw(r)
		return
	}
	b.reviews.add(r)
	b.addJev(task, r.Time, known(r.Vector).Model, r.JevUse)
}

func (b *builder) addJev(task *Task, at time.Time, model string, use record.JevUse) cost.Cost {
	if use == (record.JevUse{}) {
		return cost.Cost{}
	}
	cost := b.report.Prices.Jev(model, use)
	b.usage.addJev(at, model, use, cost)
	task.Cost.Add(cost)
	task.JevCost.Add(cost)
	return cost
}

// refused reports whether upstream answered with an error instead of a
// response, for which nothing is billed.
func refused(c *record.Call) bool {
	return c.HTTPStatus >= http.StatusBadRequest && c.Input == nil
}

// Purpose is what a request was for.
type Purpose string

// The purposes.
const (
	Work         Purpose = "work" // the main loop and its sub-agents
	Guardian     Purpose = "guardian"
	Verification Purpose = "verification"
	Other        Purpose = "other" // compaction, titles, memories and code reviews
	Jev          Purpose = "jev"
)

// PurposeOf sorts the kinds of call.
func PurposeOf(kind codex.Kind) Purpose {
	switch {
	case kind.Loop():
		return Work
	case kind == codex.KindGuardian, kind == codex.KindClassifier:
		return Guardian
	case kind == codex.KindVerification:
		return Verification
	}
	return Other
}
