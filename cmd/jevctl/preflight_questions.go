package main

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/installer"
)

func newPreflightQuestions(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "questions",
		Short: "Print the ten questions that Jev is asked about a review, and their hash",
		Long: "Print the ten questions and their hash. The hash also covers the fixed rules and Jev's\n" +
			"model and host, and enforcing needs it in preflight.approved_question_hash.",
		Example: "  jevctl preflight questions\n  jevctl preflight questions --json | jq -r .question_hash",
		RunE: func(*cobra.Command, []string) error {
			settings, err := installer.Settings(a.home)
			if err != nil {
				return err
			}
			hash := preflight.QuestionHash(settings.Jev)
			if !a.json {
				a.printQuestions()
				a.printf("question hash for %s: %s", settings.Jev.Model, hash)
				return nil
			}
			questions, err := jev.EncodeQuestions(preflight.Questions())
			if err != nil {
				return err
			}
			return a.printJSON(struct {
				Hash      string         `json:"question_hash"`
				Model     string         `json:"model"`
				Questions jsontext.Value `json:"questions"`
			}{hash, settings.Jev.Model, questions})
		},
	}
	return a.withJSON(cmd, "print the questions as they are sent")
}

func (a *app) printQuestions() {
	a.printf("Each question starts: %s\n", preflight.Boundary)
	for _, q := range preflight.Questions() {
		a.printf("%s: %s", q.ID, q.Instructions[len(preflight.Boundary):])
		options := q.Options
		if len(options) == 0 {
			options = []jev.Option{{Label: "yes", Description: q.Yes}, {Label: "no", Description: q.No}}
		}
		for _, o := range options {
			a.printf("  %-20s %s", o.Label, o.Description)
		}
		a.printf("")
	}
}
