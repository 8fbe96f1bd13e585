// Package checkup finds out what is routed down to what, and any lasting reason why routing has
// stopped or does less than it could. Each reason comes with the step that mends it.
//
// The notices inside Codex, `jevctl status` and `jevctl doctor` all come from here, so they agree.
// It judges by the Codex, the files and the code that `jevctl router enable` uses, so what that
// command writes is what this package asks for. It sends nothing off the machine.
package checkup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/notice"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
)

// Result is the state of routing. Its errors carry their next step: see [hint.Next].
type Result struct {
	// Lineup is what is routed, or would be once enabled. It is nil if nothing can be.
	Lineup *router.Lineup
	// Stopped is why Codex's calls are not being routed, or could not be once enabled.
	Stopped error
	// Outdated is what `jevctl router enable` would bring up to date while routing goes on: a tier whose
	// model is retired or has a successor that costs no more, or a baseline that is in use but not the default.
	Outdated error

	defaultMoved, stockDefault, baselineInUse bool
}

// Examine runs program to learn its models. It looks at the router whether or not jevctl is switched on.
func Examine(ctx context.Context, h home.Home, settings *config.Settings, program cli.Codex) (r Result) {
	catalogue, err := usercodex.Catalogue(ctx, h, program)
	if err != nil {
		return Result{Stopped: hint.With(fmt.Errorf("cannot get the list of models from Codex: %w", err), usercodex.InstallStep)}
	}
	setup, err := router.ReadSetup(h, settings, catalogue)
	if err != nil {
		return Result{Stopped: err}
	}
	if settings.Router.Mode == config.ModeActive {
		r.Lineup, err = setup.Active(h)
		r.defaultMoved, r.stockDefault = setup.Default() != router.Baseline(settings, catalogue), setup.Codex.Model == ""
	} else {
		r.Lineup, err = setup.Updated().Lineup(setup.Default())
	}
	recent := readRecent(h)
	if _, unroutable := setup.Lineup(setup.Default()); r.defaultMoved && unroutable == nil {
		err = hint.With(err, "%s", enableStep(settings))
	} else if err == nil {
		r.Outdated = hint.With(outdated(setup), "%s", enableStep(settings))
	}
	// A profile, a project's config or a flag can ask for the baseline whatever the default is.
	if call := recent.latest; r.defaultMoved && r.Lineup != nil && call != nil && call.Time.After(modified(h.CodexConfig())) &&
		r.Lineup.Baseline.Pair == (codex.Pair{Model: call.AskedModel, Effort: call.AskedEffort}) {
		r.Outdated, err, r.baselineInUse = err, nil, true
	}
	r.Stopped = cmp.Or(err, recent.fault)
	return r
}

// enableStep includes the probe that switching within a tool loop needs for any new model.
func enableStep(settings *config.Settings) string {
	if settings.Router.Scope == config.ScopeCall {
		return "run `jevctl router probe && jevctl router enable`"
	}
	return "run `jevctl router enable`"
}

func outdated(setup router.Setup) error {
	var changes []string
	for _, update := range setup.TierUpdates(setup.Default()) {
		if update.Retired {
			changes = append(changes, fmt.Sprintf("Codex no longer lists %s, and %s can take its place", update.From, update.To))
		} else {
			changes = append(changes, fmt.Sprintf("%s has a successor that costs no more, %s", update.From, update.To))
		}
	}
	if changes == nil {
		return nil
	}
	return errors.New(strings.Join(changes, "; "))
}

func problem(fix, text string) error { return hint.With(errors.New(text), "%s", fix) }

// PostNotices leaves a notice for whatever is amiss with routing, if the user has turned that on.
// A hook calls it at the end of a turn in dir, and says whether the agent saw any call of it.
func PostNotices(ctx context.Context, h home.Home, dir string, agentSawTurn bool) {
	m, err := h.ReadManifest()
	if err != nil || m.Stopped {
		return
	}
	var r Result
	switch settings, err := config.Load(h.Config()); {
	case err != nil:
		r.Stopped = err
	case !settings.Enabled || settings.Router.Mode != config.ModeActive:
		return
	default:
		// A thread in the user's home folder may be able to write every Codex, and then none is run.
		if program := usercodex.ForProject(h, dir); program.Path != "" {
			r = Examine(ctx, h, &settings, program)
		} else {
			r.Stopped = readRecent(h).fault
		}
		// Another URL alone is no fault: it may be that of a tool which forwards to us.
		if codexConfig, _ := usercodex.ReadConfig(h); r.Stopped == nil && !agentSawTurn && codexConfig.BaseURL != m.BaseURL() {
			r.Stopped = problem("run `jevctl install --apply`", "the openai_base_url in Codex's config is no longer jevctl's")
		}
	}
	if ctx.Err() != nil {
		return
	}
	post := func(topic, prefix string, err error) {
		// A home that cannot be written has nowhere to keep a notice; `jevctl status` still tells.
		_ = notice.Post(h, notice.Notice{Topic: topic, Text: prefix + err.Error(), Fix: hint.Next(err)})
	}
	// Two versions of Codex can differ in their stock default and their models. Those notices
	// are not withdrawn, or someone who uses both would hear them at every change of client.
	switch {
	case r.defaultMoved && !r.baselineInUse:
		post("default", "routing has stopped: ", r.Stopped)
	case r.Stopped != nil:
		post("routing", "routing has stopped: ", r.Stopped)
	default:
		_ = notice.Withdraw(h, "routing")
		if !r.stockDefault && !r.defaultMoved {
			_ = notice.Withdraw(h, "default")
		}
	}
	if r.Outdated != nil && !r.baselineInUse {
		post("tiers", "", r.Outdated)
	}
}
