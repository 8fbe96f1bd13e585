package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/preflightreplay"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
	"jevctl/cmd/internal/stats"
)

func newPreflightReplay(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Show what needed approving in Codex's history, and what would have spared that",
		Long: `Read the threads that Codex has kept, with or without Guardian. Show what was reviewed
or escalated and how long that took, what each class could have decided, the Codex
settings that would have kept the rest in the sandbox, and your rules that are risky.

This needs no install and no key. It sends nothing and changes nothing.`,
		Example: "  jevctl preflight replay\n  jevctl preflight replay --since all --json",
	}
	period := periodFlags(cmd, "30d")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		meter := a.meter("threads")
		result, err := preflightreplay.Replay(cmd.Context(), a.home.Codex, *period, meter.set)
		if meter.clear(); err != nil {
			return err
		}
		for _, problem := range result.Unreadable {
			a.notef("jevctl: warning: not all counted: %s", problem)
		}
		if a.json {
			return a.printJSON(result)
		}
		if result.Total.Count == 0 {
			a.printf("Nothing was reviewed or escalated in this period, in the threads under %s.", a.home.Codex)
		} else {
			a.printApprovals(result)
			a.printSuggestions(result)
		}
		a.printRiskyRules(result.RiskyRules)
		return nil
	}
	return a.withJSON(cmd, "print every figure as JSON")
}

func (a *app) printApprovals(r *preflightreplay.Result) {
	table := func(title string, evidence report.Evidence, note string) view.Table {
		return view.Table{Title: title, Evidence: evidence, Note: note, Align: "lrrrrr", Header: []string{"", "count", "share", "denied", "waited", "each"}}
	}
	add := func(t *view.Table, name string, n preflightreplay.Tally) {
		waited, each := humanize.Unknown, humanize.Unknown
		if n.Timed > 0 {
			waited, each = humanize.Millis(n.WaitMS), humanize.Millis(n.WaitMS/float64(n.Timed))
		}
		t.Add(name, humanize.Count(n.Count), humanize.Percent(stats.Ratio(n.Count, r.Total.Count)), humanize.Count(n.Denied), waited, each)
	}
	kinds := table("Reviewed or escalated", report.Observed, "Only Guardian's denials are counted. Without it, you or one of your rules answered.")
	if untimed := r.Total.Count - r.Total.Timed; untimed > 0 {
		kinds.Note += fmt.Sprintf(" The history shows no time for %s.", humanize.Count(untimed))
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Guardian)) {
		add(&kinds, "Guardian: "+string(kind), *r.Guardian[kind])
	}
	add(&kinds, "escalated without Guardian", r.Unreviewed)
	add(&kinds, "all", r.Total)

	classes := table("What each class could have decided", "at most", "This goes by a command's text; the checks on disk and Jev would defer some. "+
		"A command may need several classes, and the preflight acts only where Guardian is on. `jevctl preflight approve --class NAME` turns one on.")
	for _, class := range shell.Classes() {
		add(&classes, string(class), *r.Classes[class])
	}
	add(&classes, "all classes", r.InClasses)
	a.printf("%s\n\n%s", kinds, classes)
}

func (a *app) printSuggestions(r *preflightreplay.Result) {
	if len(r.Suggestions) == 0 {
		a.printf("\nNo cache folder, registry or local port would have kept any of the rest in the sandbox.")
		return
	}
	for _, kind := range []preflightreplay.Kind{preflightreplay.Folder, preflightreplay.Domain, preflightreplay.Port} {
		t := view.Table{Title: fmt.Sprintf("Escalations that needed a %s", kind), Evidence: "judged by program", Align: "rll", Note: "Risk: " + kind.Risk()}
		for _, s := range r.Suggestions {
			if s.Kind == kind {
				t.Add(humanize.Count(s.Count), s.Program, s.Value)
			}
		}
		if len(t.Rows) > 0 {
			a.printf("\n%s", t)
		}
	}
	a.printf("\n%s\n\n%s", view.Wrap(fmt.Sprintf("These settings could have kept %s in the sandbox. Merge the ones that you accept into Codex's config.toml, "+
		"and make sure that the folders exist. sandbox_mode and --approve-for-me override a profile, so drop those; "+
		`approvals_reviewer = "auto_review" turns Guardian on.`, humanize.Plural(r.Spared.Count, "escalation"))), preflightreplay.Profile(r.Suggestions))
}

func (a *app) printRiskyRules(rules []preflightreplay.RiskyRule) {
	const longest = 60 // Codex saves whole scripts as rules
	t := view.Table{Title: "Your rules that are risky", Evidence: report.Observed, Align: "ll", Note: "These commands leave the sandbox with no review, " +
		`and may run code that the coding agent wrote, such as a script, a test or a git hook. Delete those rules, or give them decision="prompt".`}
	for _, rule := range rules {
		t.Add(fmt.Sprintf("%s:%d", rule.File, rule.Line), fmt.Sprintf("%.*s", longest, cmp.Or(rule.Prefix, "(computed by the file)")))
	}
	a.printf("\n%s", t)
}
