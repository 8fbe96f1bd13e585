package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"jevctl/cmd/internal/doctor"
)

func newDoctor(a *app) *cobra.Command {
	var tryWriting []string
	cmd := command("doctor", "Test each part of the install, and say how to fix what is broken", func(ctx context.Context) error {
		if len(tryWriting) > 0 {
			a.printf("%s", doctor.FirstWritable(tryWriting))
			return nil
		}
		findings := doctor.Examine(ctx, a.home)
		if err := ctx.Err(); err != nil {
			return err
		}
		err := a.printResult(findings, func() { a.printFindings(findings) })
		if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Broken }) {
			return errReported
		}
		return err
	})
	cmd.Long = "Try each part that a call passes, and fail if one is broken. It changes nothing. It sends one request\n" +
		"upstream with no credentials and, if there is a key, one fixed question to Jev."
	cmd.Example = "  jevctl doctor\n  jevctl doctor --json"
	cmd.Flags().StringArrayVar(&tryWriting, doctor.WritableFlag, nil, "")
	_ = cmd.Flags().MarkHidden(doctor.WritableFlag)
	return a.withJSON(cmd, "print JSON")
}

func (a *app) printFindings(findings []doctor.Finding) {
	codes := map[doctor.Verdict]string{doctor.OK: "32", doctor.Warning: "33", doctor.Broken: "31", doctor.Unchecked: "2"}
	for _, f := range findings {
		a.printf("%-13s %s: %s", f.Check, a.paint(codes[f.Verdict], string(f.Verdict)), f.Text)
		if f.Fix != "" {
			a.printf("%-13s fix: %s", "", f.Fix)
		}
	}
}
