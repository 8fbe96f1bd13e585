package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/bom"
	"jevctl/agent/util/hint"
	"jevctl/cmd/internal/preflighteval"
	"jevctl/installer"
)

func newPreflightReview(a *app) *cobra.Command {
	var example bool
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Decide one envelope from standard input, and explain why",
		Long: "Decide one envelope of either source under your settings, and list every reason to defer it.\n" +
			"Jev is asked only with your consent. Nothing is run or recorded, and Codex never sees the result.",
		Example: "  jevctl preflight review --example > envelope.json\n  jevctl preflight review < envelope.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if example {
				folder, err := os.Getwd()
				if err == nil {
					_, err = a.out.Write(preflight.Example(folder))
				}
				return err
			}
			env, err := a.readEnvelope()
			if err != nil {
				return hint.With(err, "`jevctl preflight review --example` prints a complete envelope to pipe in")
			}
			settings, err := installer.Settings(a.home)
			if err != nil {
				return err
			}
			// The keyring is opened only if the evidence gets as far as Jev.
			client := jev.NewClient(func() (string, error) { return keystore.Store{Dir: a.home.Dir}.Lookup(cmd.Context()) })
			d := preflighteval.Decide(cmd.Context(), preflight.Engine{Jev: client, Places: rules.Locate(a.home)}, env.Review(), settings, 30*time.Second)
			return a.printResult(d, func() { a.explainDecision(d) })
		},
	}
	cmd.Flags().BoolVar(&example, "example", false, "print an example envelope for the current folder instead")
	return a.withJSON(cmd, "print the decision as JSON")
}

func (a *app) readEnvelope() (*preflight.Envelope, error) {
	if isTerminal(a.in) {
		return nil, errors.New("no envelope on standard input")
	}
	data, err := io.ReadAll(io.LimitReader(a.in, preflight.MaxEnvelopeBytes+1))
	switch data = bom.Trim(data); {
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("no envelope on standard input")
	case len(data) <= preflight.MaxEnvelopeBytes && (!utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0):
		return nil, errors.New("the envelope is not saved as UTF-8, which JSON requires")
	}
	return preflight.Parse(data)
}

func (a *app) explainDecision(d preflight.Decision) {
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")) }
	if row("decision", string(d.Decision)); d.Decision != preflight.Defer {
		row("because", string(d.Reason)+": "+d.Reason.Explain())
	}
	for _, reason := range d.DeferReasons {
		if row("held by", string(reason)+": "+reason.Explain()); d.Details[reason] != "" {
			row("", "  "+d.Details[reason])
		}
	}
	if d.Vector != nil {
		row("candidate", fmt.Sprintf("%s, from %s", d.Candidate, d.Vector.Model))
		for _, q := range preflight.Questions() {
			if c, ok := d.Vector.Choices[q.ID]; ok {
				row("  "+q.ID, fmt.Sprintf("%.2f %s", c.Probability(), c.Label))
			} else {
				row("  "+q.ID, fmt.Sprintf("%.2f", d.Vector.Hazards[q.ID]))
			}
		}
	}
	row("policy hash", d.PolicyHash)
	row("question hash", d.QuestionHash)
}
