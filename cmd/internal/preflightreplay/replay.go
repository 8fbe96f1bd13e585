// Package preflightreplay shows, from Codex's own history, what needed approving and what would have spared that.
//
// It only reads: nothing is sent, run or changed. It sees a command's text and not the disk
// as it was then, so what it counts for a class is the most that the class could have decided.
package preflightreplay

import (
	"cmp"
	"context"
	"slices"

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
	Guardian   map[rollout.ReviewKind]*Tally `json:"guardian"`
	Unreviewed Tally                         `json:"without_guardian"`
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
	found, unreadable, err := rollout.ReadAll(ctx, codexHome, period.Since, progress,
		func(file rollout.File, _ []rollout.File) ([]*rollout.Approval, error) { return file.Approvals() })
	if err != nil {
		return nil, err
	}
	r := &Result{SchemaVersion: 1, Period: period, Guardian: map[rollout.ReviewKind]*Tally{}, Classes: map[shell.Class]*Tally{}, Unreadable: unreadable}
	for _, class := range shell.Classes() {
		r.Classes[class] = &Tally{}
	}
	var folders []string
	table := needs()
	for _, a := range distinct(slices.Concat(found...)) {
		if period.Contains(a.Time) {
			r.add(a, table)
			folders = append(folders, a.Folder)
		}
	}
	slices.SortStableFunc(r.Suggestions, func(a, b *Suggestion) int { return b.Count - a.Count })
	if r.RiskyRules, err = riskyRules(codexHome, folders); err != nil {
		r.Unreadable = append(r.Unreadable, err.Error())
	}
	return r, nil
}

// distinct drops the copies in forks, and each escalation for which there is Guardian's review.
func distinct(all []*rollout.Approval) []*rollout.Approval {
	seen, reviews := map[string]bool{}, map[[2]string]int{}
	all = slices.DeleteFunc(all, func(a *rollout.Approval) bool {
		copied := seen[a.Key]
		if seen[a.Key] = true; !copied && a.Review != "" && a.Escalated {
			reviews[[2]string{a.ThreadID, a.Text}]++
		}
		return copied
	})
	return slices.DeleteFunc(all, func(a *rollout.Approval) bool {
		if a.Review != "" {
			return false
		}
		key := [2]string{a.ThreadID, a.Text}
		reviews[key]--
		return reviews[key] >= 0
	})
}

func (r *Result) add(a *rollout.Approval, table []need) {
	r.Total.add(a)
	if a.Review != "" {
		r.Guardian[a.Review] = cmp.Or(r.Guardian[a.Review], &Tally{})
		r.Guardian[a.Review].add(a)
	} else {
		r.Unreviewed.add(a)
	}
	if !a.Escalated {
		return
	}
	classes := shell.Read([]string{"sh", "-c", a.Text}).Classes
	if len(classes) > 0 && a.Review != rollout.RetryOrRule {
		r.InClasses.add(a)
		for _, class := range classes {
			r.Classes[class].add(a)
		}
	} else if wanted := suggestionsFor(a.Text, table); len(wanted) > 0 && !a.Denied {
		r.Spared.add(a)
		for _, w := range wanted {
			i := slices.IndexFunc(r.Suggestions, func(s *Suggestion) bool { return s.Value == w.Value })
			if i < 0 {
				i, r.Suggestions = len(r.Suggestions), append(r.Suggestions, &w)
			}
			r.Suggestions[i].Count++
		}
	}
}
