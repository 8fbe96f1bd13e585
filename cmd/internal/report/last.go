package report

import (
	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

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
