package hook

import (
	"time"

	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
)

// tell gives the summary line, unless jevctl changed nothing about the task.
func tell(summary record.TaskSummary, result *record.Task, settings config.Settings) reply {
	routed := summary.Routed || result != nil && result.Routed
	verified := settings.Verify.Mode == config.ModeAlways && result != nil && !result.ChangedNothing()
	if !routed && !verified && summary.ReviewsSkipped == 0 && summary.UnmetMandate == "" {
		return reply{}
	}
	return reply{Message: summary.Line(result)}
}

// completed makes up for an agent that restarted during the task and so forgot
// its earlier calls. The records may in turn lack the very last call.
func (h Handler) completed(live record.TaskSummary, state taskstate.State) record.TaskSummary {
	var logged record.TaskSummary
	// Records that cannot be read leave the agent's word standing.
	_, _ = record.Read(h.Home.Records(), record.Period{Since: state.Started.Truncate(time.Second)}, func(r record.Record) {
		switch r := r.(type) {
		case *record.Call:
			if r.TaskID == state.Record.TaskID {
				logged.AddCall(r)
			}
		case *record.Review:
			if r.TaskID == state.Record.TaskID {
				logged.AddReview(r)
			}
		}
	})
	if allCalls(logged) <= allCalls(live) {
		return live
	}
	return logged
}

func allCalls(summary record.TaskSummary) (calls int) {
	for _, pair := range summary.Calls {
		calls += pair.Calls
	}
	return calls
}
