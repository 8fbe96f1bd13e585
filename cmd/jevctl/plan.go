package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/store/home"
	"jevctl/installer/plan"
)

// applyFlag gives a command that is a dry run by default its two flags.
func applyFlag(cmd *cobra.Command) *bool {
	cmd.Flags().Bool("dry-run", false, "show the plan and change nothing (the default)")
	apply := cmd.Flags().Bool("apply", false, "carry the plan out")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "apply")
	return apply
}

// carryOut shows the plan that build returns and, if apply is set, carries it out.
func (a *app) carryOut(ctx context.Context, h home.Home, apply bool, build func() (*plan.Plan, error)) error {
	refused := func(p *plan.Plan) bool { return p.Err() != nil && !p.KeepGoing }
	// Applying takes a lock in the home, which a plan with nothing to do must not create.
	if !apply || !plan.Used(h) {
		switch p, err := build(); {
		case err != nil:
			return err
		case refused(p):
			return p.Err()
		case !apply || p.Len() == 0:
			a.showPlan(p)
			a.showNotes(p, "This was a dry run: nothing was changed.")
			return p.Err()
		}
	}
	p, err := plan.Apply(ctx, h, func() (*plan.Plan, error) {
		p, err := build()
		if err == nil && !refused(p) {
			a.showPlan(p)
		}
		return p, err
	})
	if p == nil {
		return err
	}
	a.showNotes(p, either(err == nil, "Done.", ""))
	if p.Backup != "" {
		a.notef("The earlier files are in %s.", p.Backup)
	}
	return err
}

func (a *app) showPlan(p *plan.Plan) {
	if p.Len() == 0 && p.Err() == nil {
		a.printf("Nothing to change.")
	}
	for line := range strings.Lines(p.String()) {
		a.printf("%s", a.paint(diffColour(line), strings.TrimSuffix(line, "\n")))
	}
}

// paint gives text that ANSI code, if there is one and the result may have colour.
func (a *app) paint(code, text string) string {
	if code == "" || !colour(a.out) {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func diffColour(line string) string {
	for _, c := range [][2]string{{"--- ", "1"}, {"+++ ", "1"}, {"* ", "1"}, {"+", "32"}, {"-", "31"}, {"@@", "36"}} {
		if strings.HasPrefix(line, c[0]) {
			return c[1]
		}
	}
	return ""
}

// showNotes ends with outcome, unless the plan has nothing to do.
func (a *app) showNotes(p *plan.Plan, outcome string) {
	if p.Len() > 0 {
		a.notef("")
	}
	for _, note := range p.Notes {
		a.notef("%s", note)
	}
	if p.Len() > 0 && outcome != "" {
		a.notef("%s", outcome)
	}
}
