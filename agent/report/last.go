package report

import (
	"slices"
	"time"

	"jevctl/agent/price"
	"jevctl/agent/record"
)

// LastTask selects the task whose main loop made the latest call, and reports
// whether there is one. A question asked inside Codex is itself a task, so the
// one that is still running in ownThread is passed over.
func LastTask(dir, ownThread string, now time.Time) (Query, bool, error) {
	// The last task is nearly always recent, and the log may hold years.
	for _, since := range []time.Time{now.AddDate(0, 0, -1), now.AddDate(0, -1, 0), {}} {
		r, err := Build(dir, Query{Period: record.Period{Since: since}}, price.Table{})
		if err != nil {
			return Query{}, false, err
		}
		slices.SortStableFunc(r.Tasks, func(a, b *Task) int { return b.lastCall.Compare(a.lastCall) })
		own := slices.IndexFunc(r.Tasks, func(t *Task) bool { return t.thread == ownThread })
		if own >= 0 && ownThread != "" && r.Tasks[own].Result == nil {
			r.Tasks = slices.Delete(r.Tasks, own, own+1)
		}
		if len(r.Tasks) > 0 {
			last := r.Tasks[0]
			// The task may have begun before the part of the log that was searched.
			return Query{Period: record.Period{Since: last.Started.AddDate(0, 0, -1)}, Task: last.ID}, true, nil
		}
	}
	return Query{}, false, nil
}
