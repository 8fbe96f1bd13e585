package main

import (
	"bytes"
	"context"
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
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/bom"
	"jevctl/agent/util/hint"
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
			d, err := reviewByHand(cmd.Context(), env)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(d)
			}
			return a.explainDecision(d)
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

func reviewByHand(ctx context.Context, env *preflight.Envelope) (preflight.Decision, error) {
	h, settings, err := settingsOrDefault()
	if err != nil {
		return preflight.Decision{}, err
	}
	if settings.Preflight.Source = config.SourceProxy; env.Source == preflight.SourceNative {
		settings.Preflight.Source = config.SourceNative
	}
	// The keyring is opened only if the evidence gets as far as Jev.
	client := jev.NewClient(func() (string, error) { return keystore.Store{Dir: h.Dir}.Lookup(ctx) })
	// Unlike the agent, a command has a keyring to open and a connection to make.
	settings.Preflight.Timeout.Duration = 30 * time.Second
	engine := preflight.Engine{Jev: client, Places: rules.Locate(h)}
	return engine.Decide(ctx, env.Review(), &settings), nil
}

// settingsOrDefault serves commands that also work before an install.
func settingsOrDefault() (home.Home, config.Settings, error) {
	h, err := home.Locate()
	if err != nil {
		return h, config.Settings{}, err
	}
	settings, err := config.Load(h.Config())
	if errors.Is(err, os.ErrNotExist) {
		return h, config.Default(), nil
	}
	return h, settings, err
}

func (a *app) explainDecision(d preflight.Decision) error {
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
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
				row("  "+q.ID, fmt.Sprintf("%.2f %s", c.Probabilities[c.Choice], c.Choice))
			} else {
				row("  "+q.ID, fmt.Sprintf("%.2f", d.Vector.Hazards[q.ID]))
			}
		}
	}
	row("policy hash", d.PolicyHash)
	row("question hash", d.QuestionHash)
	return table.Flush()
}
