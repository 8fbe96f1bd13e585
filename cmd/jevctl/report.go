package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
)

type reportOptions struct {
	query                   report.Query
	by, html                string
	last, details, exitCode bool
}

func newReport(a *app) *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show whether routing paid, what Codex used, and how tasks and approvals went",
		Long: `Add up jevctl's records. This needs no key, no network and no running agent.

Costs are API list prices, not subscription quota; prices.toml in jevctl's home
overrides them. What is unknown is counted, and never added as zero.`,
		Example: `  jevctl report
  jevctl report --since 7d --details
  jevctl report --by project
  jevctl report --last
  codex exec "fix the parser" && jevctl report --last --exit-code
  jevctl report --since all --html report.html`,
	}
	period := periodFlags(cmd, "30d")
	flags := cmd.Flags()
	flags.StringVar(&o.by, "by", "", "list by `what`: "+strings.Join(view.Divisions(), ", "))
	flags.StringVar(&o.query.Task, "task", "", "list the calls of the task with this `id`, or part of one")
	flags.BoolVar(&o.last, "last", false, "sum up the last task in one line; with --details, list its calls and say what its verification found")
	flags.BoolVar(&o.exitCode, "exit-code", false, "with --last or --task, exit 1 unless the task passed verification or changed no file")
	flags.BoolVar(&o.details, "details", false, "show every diagnostic")
	a.withJSON(cmd, "print every figure as JSON")
	flags.StringVar(&o.html, "html", "", "write one offline page with charts to this `file` (- for stdout)")
	cmd.MarkFlagsMutuallyExclusive("details", "by", "html")
	cmd.MarkFlagsMutuallyExclusive("json", "html")
	for _, other := range []string{"task", "since", "until", "by"} {
		cmd.MarkFlagsMutuallyExclusive("last", other)
	}
	_ = cmd.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(view.Divisions(), cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(*cobra.Command, []string) error {
		if o.by != "" && !slices.Contains(view.Divisions(), o.by) {
			return usageError{fmt.Errorf("--by is %q, but must be one of %s", o.by, strings.Join(view.Divisions(), ", "))}
		}
		if o.exitCode && !o.last && o.query.Task == "" {
			return usageError{errors.New("--exit-code needs --last or --task")}
		}
		// A task is looked for in the whole log, unless a period is given.
		if o.query.Task == "" || flags.Changed("since") || flags.Changed("until") {
			o.query.Period = *period
		}
		r, err := o.build(a)
		if err != nil {
			return err
		}
		if err := o.print(a, r); err != nil || !o.exitCode {
			return err
		}
		return requirePass(r.Tasks[0].Result)
	}
	return cmd
}

func (o *reportOptions) build(a *app) (*report.Report, error) {
	prices, err := cost.Load(a.home)
	if err != nil {
		return nil, err
	}
	if o.last {
		// Codex names its thread to the commands that it runs.
		if o.query, err = report.LastTask(a.home.Records(), os.Getenv("CODEX_THREAD_ID")); err != nil {
			return nil, err
		} else if o.query.Task == "" {
			return nil, hint.With(errors.New("no task has been recorded yet"), "run one in Codex; `jevctl status` says what is missing")
		}
	}
	r, err := report.Build(a.home.Records(), o.query, prices)
	if err != nil {
		return nil, err
	}
	if o.query.Task != "" && len(r.Tasks) != 1 {
		return nil, hint.With(fmt.Errorf("%d tasks match %q", len(r.Tasks), o.query.Task), "`jevctl report --by task` lists their ids")
	}
	settings, unusable := config.Load(a.home.Config())
	if unusable != nil {
		settings = config.Default()
	}
	r.EstimateJudge(&settings)
	showsNames := a.json || o.html != "" || o.by == "task" || o.by == "project" || o.query.Task != "" && (!o.last || o.details)
	if showsNames {
		if err := r.NameTasks(a.home.Codex); err != nil {
			a.notef("jevctl: some tasks have no name: %v", err)
		}
	}
	return r, nil
}

func (o *reportOptions) print(a *app, r *report.Report) error {
	switch {
	case a.json:
		return a.printJSON(r)
	case o.html != "":
		return writePage(a, r, o.html)
	case r.Empty():
		a.printf("No records in this period.")
		a.notef("`jevctl status` says what is missing, and `jevctl router replay` prices Codex's own history.")
	case o.last && !o.details:
		a.printf("%s", r.Tasks[0].Line())
	case o.by != "":
		a.printf("%s", view.By(r, o.by))
	case o.query.Task != "":
		a.printf("%s", view.Task(r))
		return a.printDetails(r.Tasks[0].Result)
	case o.details:
		a.printf("%s", view.Details(r))
	default:
		a.printf("%s", view.Summary(r))
	}
	return nil
}

func writePage(a *app, r *report.Report, path string) error {
	page, err := view.HTML(r)
	if err != nil {
		return err
	}
	if path == "-" {
		_, err = a.out.Write(page)
		return err
	}
	if strings.HasPrefix(path, "-") {
		return usageError{fmt.Errorf("--html needs a file, but %s follows it", path)}
	}
	if err := os.WriteFile(path, page, 0o600); err != nil {
		return hint.With(err, "name a file in a folder that you can write to, or - for stdout")
	}
	a.notef("wrote %s", path)
	return nil
}
