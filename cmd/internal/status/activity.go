package status

import (
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/installer"
)

// unstoppedTasks is how many routed tasks in a row must miss the Stop hook before that is
// worth a note. A model error makes one miss it now and then.
const unstoppedTasks = 3

// Activity counts the last seven days' records.
type Activity struct {
	// Calls are those of the main loop and of sub-agents. Scored had an answer
	// from Jev, and Routed ran on it. Lighter ran on a lighter model than the baseline,
	// and WouldBeLighter would have if the router had been enabled.
	Calls          int `json:"calls"`
	Scored         int `json:"scored"`
	Routed         int `json:"routed"`
	Lighter        int `json:"lighter"`
	WouldBeLighter int `json:"would_be_lighter"`
	// OtherModel asked for another model or effort than the baseline.
	OtherModel int `json:"other_model"`

	Reviews  int `json:"reviews"`
	Eligible int `json:"eligible_reviews"`
	Skipped  int `json:"skipped_guardian"`

	Passed int `json:"tasks_passed"`
	Failed int `json:"tasks_failed"`
	// NoStop counts the routed tasks that reached no Stop hook.
	NoStop int `json:"routed_tasks_without_stop"`

	// Limits is the ChatGPT plan's meter at the latest call that had one.
	Limits codex.Limits `json:"limits,omitzero"`
}

// ReadActivity counts the records, and says why jevctl does less than s suggests.
func ReadActivity(h home.Home, s *config.Settings) (Activity, []Problem, error) {
	var (
		a            Activity
		notices      []Problem
		latestReview record.Review
		routed       []string // in the order in which they began
	)
	ended, verdicts := map[string]bool{}, map[string]record.Verdict{}
	_, err := record.Read(h.Records(), record.Period{Since: time.Now().AddDate(0, 0, -7)}, func(r record.Record) {
		switch r := r.(type) {
		case *record.Call:
			if !r.Limits.IsZero() {
				a.Limits = r.Limits
			}
			if !r.CallKind.Loop() {
				return
			}
			a.count(r)
			if _, known := ended[r.TaskID]; !known && r.Mode == record.ModeActive && r.TaskID != "" {
				routed, ended[r.TaskID] = append(routed, r.TaskID), false
			}
		case *record.Review:
			reviews, skipped := r.Counts()
			if a.Skipped += skipped; reviews == 0 {
				return
			}
			if a.Reviews++; r.Eligible {
				a.Eligible++
			}
			if r.PolicyHash != "" && !r.Time.Before(latestReview.Time) {
				latestReview = *r
			}
		case *record.Task:
			ended[r.TaskID] = r.Ending != record.EndingAbandoned
			verdicts[r.TaskID] = r.Verification
		}
	})
	for _, verdict := range verdicts {
		switch verdict {
		case record.VerdictPass:
			a.Passed++
		case record.VerdictFail:
			a.Failed++
		}
	}
	inARow := 0
	for _, id := range routed {
		if ended[id] {
			inARow = 0
		} else if !taskstate.Running(h, id) {
			a.NoStop++
			inARow++
		}
	}
	if inARow >= unstoppedTasks && s.Verify.Mode != config.ModeOff {
		notices = append(notices, Problem{
			"the last " + humanize.Plural(inARow, "routed task") + " went unverified: Codex seems to skip jevctl's hooks", installer.TrustStep,
		})
	}
	return a, append(notices, enforcementNotices(s, &latestReview)...), hint.With(err, "make %s readable", h.Records())
}

func (a *Activity) count(call *record.Call) {
	a.Calls++
	if call.JevChoice != "" {
		a.Scored++
	}
	if call.RouteSource == record.SourceJev {
		a.Routed++
	}
	if call.FallbackReason == router.ReasonUserChoice {
		a.OtherModel++
	}
	if call.Lighter && call.Mode == record.ModeShadow {
		a.WouldBeLighter++
	} else if call.Lighter {
		a.Lighter++
	}
}
