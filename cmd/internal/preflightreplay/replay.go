// Package preflightreplay shows, from Codex's own history, what needed approving and what would have spared that.
//
// It only reads: nothing is sent, run or changed. It sees a command's text and not the disk
// as it was then, so what it counts for a class is the most that the class could have decided.
package preflightreplay

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"jevctl/agent/codex/review"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/store/record"
)

// A Result is the approvals of one period.
type Result struct {
	SchemaVersion int           `json:"schema_version"`
	Period        record.Period `json:"period"`
	Total         Tally         `json:"total"`
	// Guardian divides Guardian's reviews by kind. Unreviewed is the escalations
	// that it did not see: the user answered those, or one of their rules did.
	Guardian   map[string]*Tally `json:"guardian"`
	Unreviewed Tally             `json:"without_guardian"`
	// Classes counts a command under each class that it needs, and InClasses counts it once.
	Classes   map[shell.Class]*Tally `json:"classes"`
	InClasses Tally                  `json:"in_classes"`
	// Suggestions are for the escalations in no class, and Spared counts those that they are for.
	Suggestions []*Suggestion `json:"suggestions"`
	Spared      Tally         `json:"with_suggestions"`
	RiskyRules  []RiskyRule   `json:"risky_rules"`
	// Unreadable says which files could not be read to their end, and why.
	Unreadable []string `json:"unreadable"`
}

// A Tally adds up approvals. WaitMS is the time of the Timed ones, whose wait the history shows.
type Tally struct {
	Count  int     `json:"count"`
	Denied int     `json:"denied_by_guardian"`
	Timed  int     `json:"timed"`
	WaitMS float64 `json:"wait_ms"`
}

func (t *Tally) add(a *rollout.Approval) {
	if t.Count++; a.Denied {
		t.Denied++
	}
	if a.Wait != nil {
		t.Timed, t.WaitMS = t.Timed+1, t.WaitMS+*record.Millis(*a.Wait)
	}
}

// Replay reads the threads of the period. Progress is told how many are done, from several goroutines.
func Replay(ctx context.Context, codexHome string, period record.Period, progress func(done, total int)) (*Result, error) {
	files, err := rollout.List(codexHome)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f rollout.File) bool { return f.Modified.Before(period.Since) })
	found, faults := make([][]*rollout.Approval, len(files)), make([]error, len(files))
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		group.Go(func() error {
			if ctx.Err() == nil {
				found[i], faults[i] = file.Approvals()
				progress(int(done.Add(1)), len(files))
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	r := &Result{SchemaVersion: 1, Period: period, Guardian: map[string]*Tally{}, Classes: map[shell.Class]*Tally{}}
	for _, class := range shell.Classes() {
		r.Classes[class] = &Tally{}
	}
	var folders []string
	for _, a := range distinct(slices.Concat(found...)) {
		if period.Contains(a.Time) {
			r.add(a)
			folders = append(folders, a.Folder)
		}
	}
	slices.SortStableFunc(r.Suggestions, func(a, b *Suggestion) int { return b.Count - a.Count })
	r.RiskyRules, err = riskyRules(codexHome, folders)
	for _, fault := range append(faults, err) {
		if fault != nil {
			r.Unreadable = append(r.Unreadable, fault.Error())
		}
	}
	return r, nil
}

// distinct drops the copies in forks, and each escalation for which there is Guardian's review.
func distinct(all []*rollout.Approval) []*rollout.Approval {
	seen, reviews := map[string]bool{}, map[[2]string]int{}
	all = slices.DeleteFunc(all, func(a *rollout.Approval) bool {
		copied := seen[a.Key]
		if seen[a.Key] = true; !copied && a.Reviewed && a.Escalated {
			reviews[[2]string{a.ThreadID, a.Text}]++
		}
		return copied
	})
	return slices.DeleteFunc(all, func(a *rollout.Approval) bool {
		if a.Reviewed {
			return false
		}
		key := [2]string{a.ThreadID, a.Text}
		reviews[key]--
		return reviews[key] >= 0
	})
}

func (r *Result) add(a *rollout.Approval) {
	r.Total.add(a)
	if kind := kindOf(a); a.Reviewed {
		r.Guardian[kind] = cmp.Or(r.Guardian[kind], &Tally{})
		r.Guardian[kind].add(a)
	} else {
		r.Unreviewed.add(a)
	}
	if !a.Escalated {
		return
	}
	classes := shell.Read([]string{"sh", "-c", a.Text}).Classes
	if len(classes) > 0 && !a.Retry {
		r.InClasses.add(a)
		for _, class := range classes {
			r.Classes[class].add(a)
		}
	} else if !a.Denied {
		r.suggestFor(a)
	}
}

func kindOf(a *rollout.Approval) string {
	switch {
	case a.Retry:
		return "retry or prompt rule"
	case a.Escalated:
		return "escalated command"
	case a.Text != "":
		return "sandboxed command"
	case a.Tool == review.ToolPatch:
		return "patch"
	}
	return "other tool"
}
