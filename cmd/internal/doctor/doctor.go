// Package doctor tests the path from Codex through jevctl, by using it.
//
// It changes nothing. Whatever is amiss comes with its fix, and what could not
// be checked is never called sound or broken. Two requests leave the machine,
// neither with any of the user's text: one upstream with no credentials, and, if
// there is a key, one fixed question to Jev.
package doctor

import (
	"cmp"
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

const (
	reinstall = "run `jevctl install --apply`"
	// needs is said of a check that depends on another, which has failed.
	needs = "needs the %s check to pass"
)

// timeLimit bounds the learning of the shared facts, and then the checks. Those
// run at once, so each has all of that time, whichever other one hangs.
const timeLimit = 45 * time.Second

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

// checker holds the facts that several checks need.
type checker struct {
	home     home.Home
	program  cli.Codex
	manifest home.Manifest
	settings config.Settings
	agent    control.Status
	version  string
	view     codexView
	// sameBuild means that the service and the hooks run this very program.
	sameBuild bool

	settingsErr, agentErr, proxyErr, versionErr, viewErr error
}

func (c *checker) learn(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var all sync.WaitGroup
	all.Go(func() { c.version, c.versionErr = c.program.Version(ctx) })
	all.Go(func() {
		if err := c.askCodex(ctx); err != nil {
			// Not `codex doctor`, which prints our URL with its token.
			c.viewErr = hint.With(fmt.Errorf("no answer from Codex: %w", err), "see the codex checks, or start `codex` to read its own error")
		}
	})
	all.Go(func() { c.sameBuild = isInstalledBuild(c.home) })
	c.settings, c.settingsErr = config.Load(c.home.Config())
	if c.agent, c.agentErr = service.Find(ctx, c.home); c.agentErr == nil {
		c.proxyErr = installer.CheckHealth(ctx, c.manifest)
	}
	all.Wait()
}

// Examine runs every check, and returns the findings in the order of a call's way.
func Examine(ctx context.Context, h home.Home) []Finding {
	manifest, err := h.ReadManifest()
	if !installer.Installed(h) {
		err = hint.With(home.ErrNotInstalled, reinstall)
	}
	if err != nil {
		return []Finding{{"install", Broken, err.Error(), hint.Next(err)}}
	}
	c := &checker{home: h, program: usercodex.Find(h), manifest: manifest}
	c.learn(ctx)
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	checks := c.checks()
	findings := make([]Finding, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		all.Go(func() {
			if check.blocker != nil {
				findings[i] = Unchecked.because(check.blocker)
			} else {
				findings[i] = check.run(ctx)
			}
			findings[i].Check = check.name
		})
	}
	all.Wait()
	for _, f := range c.activity() {
		f.Check = "activity"
		findings = append(findings, f)
	}
	return findings
}

type check struct {
	name string
	run  func(context.Context) Finding
	// blocker is why it cannot be run, if it cannot.
	blocker error
}

func (c *checker) checks() []check {
	after := func(other string, failure error) error {
		if failure == nil {
			return nil
		}
		return fmt.Errorf(needs, other)
	}
	noCodex, noSettings := after("codex", c.versionErr), after("settings", c.settingsErr)
	checks := []check{
		{"codex", c.codex, nil},
		{"codex config", c.codexConfig, nil},
		{"loopback", c.loopback, nil},
		{"settings", c.settingsFile, nil},
		{"agent", c.running, nil},
		{"version", c.sameVersion, nil},
		{"proxy", c.proxy, after("agent", c.agentErr)},
		{"upstream", c.upstream, after("proxy", cmp.Or(c.agentErr, c.proxyErr))},
		{"hooks", c.hooks, c.viewErr},
		{"hook shell", c.hookShell, c.viewErr},
		{"plugin", c.plugin, noCodex},
		{"keyring", c.keyring, nil},
		{"jev", c.jev, noSettings},
		{"routing", c.routing, cmp.Or(noSettings, noCodex)},
		{"requirements", c.requirements, c.viewErr},
		{"permissions", c.permissions, nil},
		{"sandbox", c.sandbox, c.viewErr},
	}
	if installer.PatchedSource(c.home) != "" {
		checks = append(checks, check{"patch", c.patch, nil})
	}
	return checks
}

func (c *checker) settingsFile(context.Context) Finding {
	if err := cmp.Or(c.settingsErr, privacy.CheckExclude(c.settings.Privacy.Exclude)); err != nil {
		return Broken.because(err)
	}
	if !c.settings.Enabled {
		return Warning.finding("run `jevctl on`", "jevctl is switched off")
	}
	return ok("%s is valid", c.home.Config())
}

// activity passes on what the records say, as `status` does.
func (c *checker) activity() (findings []Finding) {
	if c.settingsErr != nil {
		return []Finding{Unchecked.finding("", needs, "settings")}
	}
	week, notices, err := status.ReadActivity(c.home, &c.settings)
	if err != nil {
		return []Finding{Unchecked.because(err)}
	}
	if err := status.RecordProblem(c.agent); err != nil {
		findings = append(findings, Broken.because(err))
	}
	for _, n := range notices {
		findings = append(findings, Warning.finding(n.Fix, "%s", n.Text))
	}
	if len(findings) == 0 {
		return []Finding{ok("%s and %s in the last 7 days", humanize.Plural(week.Calls, "call"), humanize.Plural(week.Reviews, "review"))}
	}
	return findings
}
