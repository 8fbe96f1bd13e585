// Package doctor proves the path from Codex through jevctl, by using it.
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

// patience bounds the whole examination, whatever hangs.
const patience = 90 * time.Second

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

// patient is what several checks need. Each slow fact is learned once, by the first to ask.
type patient struct {
	home        home.Home
	manifest    home.Manifest
	settings    config.Settings
	settingsErr error
	agent       func() (control.Status, error)
	version     func() (string, error)
	view        func() (codexView, error)
}

// Examine runs every check, and returns the findings in the order of a call's way.
func Examine(ctx context.Context, h home.Home) []Finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p := &patient{home: h}
	p.settings, p.settingsErr = config.Load(h.Config())
	p.agent = sync.OnceValues(func() (control.Status, error) { return service.Find(ctx, h) })
	p.version = sync.OnceValues(func() (string, error) { return usercodex.Find(h).Version(ctx) })
	p.view = sync.OnceValues(func() (codexView, error) { return p.askCodex(ctx) })

	var err error
	if p.manifest, err = h.ReadManifest(); !installer.Installed(h) {
		err = hint.With(home.ErrNotInstalled, "run `jevctl install --apply`")
	}
	if err != nil {
		return named("install", Broken.because(err))
	}
	checks := []struct {
		name string
		run  func(context.Context) Finding
	}{
		{"codex", p.codex},
		{"codex config", p.codexConfig},
		{"loopback", p.loopback},
		{"settings", p.settingsFile},
		{"agent", p.running},
		{"version", p.sameVersion},
		{"proxy", p.proxy},
		{"upstream", p.upstream},
		{"hooks", p.hooks},
		{"hook shell", p.hookShell},
		{"plugin", p.plugin},
		{"keyring", p.keyring},
		{"jev", p.jev},
		{"routing", p.routing},
		{"requirements", p.requirements},
		{"permissions", p.permissions},
		{"sandbox", p.sandbox},
	}
	findings := make([]Finding, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		all.Go(func() { findings[i] = named(check.name, check.run(ctx))[0] })
	}
	all.Wait()
	return append(append(findings, named("patch", p.patch(ctx)...)...), named("activity", p.activity()...)...)
}

func named(check string, findings ...Finding) []Finding {
	for i := range findings {
		findings[i].Check = check
	}
	return findings
}

func (p *patient) settingsFile(context.Context) Finding {
	switch unmatched := privacy.CheckExclude(p.settings.Privacy.Exclude); {
	case p.settingsErr != nil:
		return Broken.because(p.settingsErr)
	case unmatched != nil:
		return Broken.because(unmatched)
	case !p.settings.Enabled:
		return Warning.finding("run `jevctl on`", "jevctl is switched off")
	}
	return ok("%s is valid", p.home.Config())
}

// activity passes on what the records say, as `status` does.
func (p *patient) activity() (findings []Finding) {
	if p.settingsErr != nil {
		return []Finding{after("settings")}
	}
	week, notices, err := status.ReadActivity(p.home, &p.settings)
	if err != nil {
		return []Finding{Unchecked.because(err)}
	}
	if agent, _ := p.agent(); agent.RecordProblem != "" {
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
