package main

import (
	"slices"

	"github.com/spf13/cobra"

	"jevctl/agent/store/home"
	"jevctl/cmd/internal/doctor"
)

func newDoctor(a *app) *cobra.Command {
	var asJSON bool
	var tryWriting []string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Prove the path from Codex through jevctl, and say how to fix what is broken",
		Long: "Try each part that a call passes, and fail if one is broken. It changes nothing. It sends one request\n" +
			"upstream with no credentials and, if there is a key, one fixed question to Jev.",
		Example: "  jevctl doctor\n  jevctl doctor --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(tryWriting) > 0 {
				a.printf("%s", doctor.FirstWritable(tryWriting))
				return nil
			}
			h, err := home.Locate()
			if err != nil {
				return err
			}
			findings := doctor.Examine(cmd.Context(), h)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if asJSON {
				err = a.printJSON(findings)
			} else {
				a.printFindings(findings)
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Broken }) {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringArrayVar(&tryWriting, doctor.WritableFlag, nil, "")
	_ = cmd.Flags().MarkHidden(doctor.WritableFlag)
	return cmd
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
