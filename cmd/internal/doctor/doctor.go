// Package doctor tests the path from Codex through jevctl, by using it.
//
// It changes nothing. Whatever is amiss comes with its fix, and what could not
// be checked is never called sound or broken. Two requests leave the machine,
// neither with any of the user's text: one upstream with no credentials, and, if
// there is a key, one fixed question to Jev.
package doctor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"jevctl/agent/codex/cli"
	"jevctl/agent/control"
	"jevctl/agent/privacy"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/status"
	"jevctl/installer"
	"jevctl/installer/service"
)

// timeLimit bounds the whole examination, whatever hangs.
const timeLimit = 90 * time.Second

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	OK        Verdict = "ok"
	Warning   Verdict = "warning" // jevctl works, but does less or protects less than it could
	Broken    Verdict = "broken"
	Unchecked Verdict = "could not check"
)

// Finding is one result of a check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Text    string  `json:"text"`
	Fix     string  `json:"fix,omitzero"`
}

func ok(format string, args ...any) Finding {
	return Finding{Verdict: OK, Text: fmt.Sprintf(format, args...)}
}

// because makes a finding of an error and its next step.
func (v Verdict) because(err error) Finding {
	return Finding{Verdict: v, Text: err.Error(), Fix: hint.Next(err)}
}

func (v Verdict) finding(fix, format string, args ...any) Finding {
	return Finding{Verdict: v, Text: fmt.Sprintf(format, args...), Fix: fix}
}

// after is the finding of a check that depends on another, which has failed.
func after(check string) Finding {
	return Unchecked.finding("", "needs the %s check to pass", check)
}

// checker holds what several checks need. Each slow fact is learned once, by the first to ask.
type checker struct {
	home        home.Home
	program     cli.Codex
	manifest    home.Manifest
	settings    config.Settings
	settingsErr error
	agent       func() (control.Status, error)
	version     func() (string, error)
	sameBuild   func() bool
	view        func() (codexView, error)
}

// Examine runs every check, and returns the findings in the order of a call's way.
func Examine(ctx context.Context, h home.Home) []Finding {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	c := &checker{home: h, program: usercodex.Find(h)}
	c.settings, c.settingsErr = config.Load(h.Config())
	c.agent = sync.OnceValues(func() (control.Status, error) { return service.Find(ctx, h) })
	c.version = sync.OnceValues(func() (string, error) { return c.program.Version(ctx) })
	c.sameBuild = sync.OnceValue(c.compareBuilds)
	c.view = sync.OnceValues(func() (codexView, error) { return c.askCodex(ctx) })

	var err error
	if c.manifest, err = h.ReadManifest(); !installer.Installed(h) {
		err = hint.With(home.ErrNotInstalled, reinstall)
	}
	if err != nil {
		return named("install", Broken.because(err))
	}
	checks := []struct {
		name string
		run  func(context.Context) Finding
	}{
		{"codex", c.codex},
		{"codex config", c.codexConfig},
		{"loopback", c.loopback},
		{"settings", c.settingsFile},
		{"agent", c.running},
		{"version", c.sameVersion},
		{"proxy", c.proxy},
		{"upstream", c.upstream},
		{"hooks", c.hooks},
		{"hook shell", c.hookShell},
		{"plugin", c.plugin},
		{"keyring", c.keyring},
		{"jev", c.jev},
		{"routing", c.routing},
		{"requirements", c.requirements},
		{"permissions", c.permissions},
		{"sandbox", c.sandbox},
	}
	findings := make([]Finding, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		all.Go(func() { findings[i] = named(check.name, check.run(ctx))[0] })
	}
	all.Wait()
	return append(append(findings, named("patch", c.patch(ctx)...)...), named("activity", c.activity()...)...)
}

func named(check string, findings ...Finding) []Finding {
	for i := range findings {
		findings[i].Check = check
	}
	return findings
}

func (c *checker) settingsFile(context.Context) Finding {
	switch unmatched := privacy.CheckExclude(c.settings.Privacy.Exclude); {
	case c.settingsErr != nil:
		return Broken.because(c.settingsErr)
	case unmatched != nil:
		return Broken.because(unmatched)
	case !c.settings.Enabled:
		return Warning.finding("run `jevctl on`", "jevctl is switched off")
	}
	return ok("%s is valid", c.home.Config())
}

// activity passes on what the records say, as `status` does.
func (c *checker) activity() (findings []Finding) {
	if c.settingsErr != nil {
		return []Finding{after("settings")}
	}
	week, notices, err := status.ReadActivity(c.home, &c.settings)
	if err != nil {
		return []Finding{Unchecked.because(err)}
	}
	if agent, _ := c.agent(); agent.RecordProblem != "" {
		findings = append(findings, Broken.because(status.RecordProblem(agent)))
	}
	for _, n := range notices {
		findings = append(findings, Warning.finding(n.Fix, "%s", n.Text))
	}
	if len(findings) == 0 {
		return []Finding{ok("%s and %s in the last 7 days", humanize.Plural(week.Calls, "call"), humanize.Plural(week.Reviews, "review"))}
	}
	return findings
}
