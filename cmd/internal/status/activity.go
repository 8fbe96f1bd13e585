package status

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/installer"
)

// latestCalls is how many calls are looked at to see whether routing works now:
// enough that a few fallbacks raise no alarm.
const latestCalls = 20

// Activity counts the last seven days' records.
type Activity struct {
	// Calls are those of the main loop and of sub-agents. Scored had an answer
	// from Jev, and Routed ran on it.
	Calls  int `json:"calls"`
	Scored int `json:"scored"`
	Routed int `json:"routed"`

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
	now := time.Now()
	reviews, reviewErr := ReadHealth(h.Records(), s, now)
	a := Activity{Reviews: reviews.Reviews, Eligible: reviews.Eligible, Skipped: reviews.Skipped}
	notices, err := a.read(h, s, now)
	for _, n := range reviews.Notices {
		notices = append(notices, Problem{n.Text, n.Next})
	}
	return a, notices, hint.With(cmp.Or(err, reviewErr), "make %s readable", h.Records())
}

// read counts calls and tasks, and returns what is amiss with them.
func (a *Activity) read(h home.Home, s *config.Settings, now time.Time) (notices []Problem, err error) {
	var changed time.Time // calls before this were made under other settings
	if info, err := os.Stat(h.Config()); err == nil {
		changed = info.ModTime()
	}
	var latest []*record.Call
	routed, ended := map[string]bool{}, map[string]bool{}
	_, err = record.Read(h.Records(), record.Period{Since: now.AddDate(0, 0, -7)}, func(r record.Record) {
		switch r := r.(type) {
		case *record.Call:
			if !r.Limits.IsZero() {
				a.Limits = r.Limits
			}
			if !r.CallKind.Loop() {
				return
			}
			a.count(r)
			if r.Mode == record.ModeActive && r.TaskID != "" {
				routed[r.TaskID] = true
			}
			if r.Time.After(changed) {
				latest = append(latest[max(0, len(latest)+1-latestCalls):], r)
			}
		case *record.Task:
			ended[r.TaskID] = r.Ending != record.EndingAbandoned
			switch r.Verification {
			case record.VerdictPass:
				a.Passed++
			case record.VerdictFail:
				a.Failed++
			}
		}
	})
	for id := range routed {
		if !ended[id] && !taskstate.Running(h, id) {
			a.NoStop++
		}
	}
	if a.NoStop > 0 && s.Verify.Mode != config.ModeOff {
		notices = append(notices, Problem{
			humanize.Plural(a.NoStop, "routed task") + " reached no Stop hook, and so went unverified",
			"a model error does that; otherwise Codex is skipping our hooks: " + installer.TrustStep,
		})
	}
	return append(notices, idleRouter(s, latest)...), err
}

func (a *Activity) count(call *record.Call) {
	a.Calls++
	if call.JevChoice != "" {
		a.Scored++
	}
	if call.RouteSource == record.SourceJev {
		a.Routed++
	}
}

// idleRouter says why none of the calls was routed, or in shadow scored, if none was.
func idleRouter(s *config.Settings, calls []*record.Call) []Problem {
	if router.Skip(s, codex.KindMain) != "" || len(calls) == 0 {
		return nil
	}
	active, reasons := s.Router.Mode == config.ModeActive, map[string]int{}
	for _, call := range calls {
		if call.RouteSource == record.SourceJev || !active && call.JevChoice != "" {
			return nil
		}
		reasons[call.FallbackReason]++
	}
	most := slices.MaxFunc(slices.Sorted(maps.Keys(reasons)), func(a, b string) int { return cmp.Compare(reasons[a], reasons[b]) })
	verb := "scored"
	if active {
		verb = "routed"
	}
	return []Problem{{
		fmt.Sprintf("nothing is being %s: none of the last %s was (%d: %s)", verb, humanize.Plural(len(calls), "call"), reasons[most], most),
		remedy(most),
	}}
}

func remedy(reason string) string {
	switch reason {
	case router.ReasonUserChoice:
		return "Codex asks for another pair than the baseline; `jevctl router enable` makes the baseline its default"
	case router.ReasonNoConsent:
		return consentStep
	case string(jev.NoKey):
		return keyStep
	case router.ReasonExcluded:
		return "privacy.exclude covers those threads"
	case router.ReasonLowProbability:
		return "Jev's answers fall below router.min_probability; `jevctl report --details` has the figures"
	}
	return "run `jevctl doctor`"
}
