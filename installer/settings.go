package installer

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/control"
	"jevctl/agent/privacy"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

//go:embed settings.toml
var defaultSettings []byte

// Setting is one of jevctl's settings by its dotted name, with a value in TOML.
type Setting struct{ Key, Value string }

// SetSettings adds a change of settings to p. One that would leave the file
// invalid is refused, since that would switch jevctl off. So is a privacy.exclude
// with an entry that matches nothing, since that would protect nothing.
func SetSettings(p *plan.Plan, h home.Home, settings ...Setting) {
	p.Edit(h.Config(), 0o600, func(text []byte) (_ []byte, err error) {
		if len(bytes.TrimSpace(text)) == 0 {
			text = defaultSettings
		}
		_, earlier := config.Parse(text)
		for _, s := range settings {
			key, err := tomledit.ParseKey(s.Key)
			if err == nil {
				text, err = tomledit.Set(text, key, s.Value)
			}
			if err != nil {
				return nil, err
			}
		}
		edited, err := config.Parse(text)
		if err == nil && slices.ContainsFunc(settings, func(s Setting) bool { return strings.HasPrefix(s.Key, "privacy") }) {
			return text, privacy.CheckExclude(edited.Privacy.Exclude)
		}
		if err == nil && slices.ContainsFunc(settings, func(s Setting) bool { return s.Key == "codex.program" }) {
			return text, usercodex.CheckNamed(edited.Codex)
		}
		if earlier == nil {
			err = hint.With(err, "nothing was changed; run the command again with another value")
		}
		return text, err
	})
}

// writeDefaultSettings creates the settings, and names the tiers' models in
// them, so that an upgrade of Codex never changes a tier unasked.
func writeDefaultSettings(ctx context.Context, p *plan.Plan, h home.Home) {
	tiers := config.Default().Router.Tiers
	if settings, err := config.Load(h.Config()); err == nil {
		tiers = settings.Router.Tiers
	} else if text, _ := plan.Read(h.Config()); len(bytes.TrimSpace(text)) > 0 {
		p.Refuse(err)
		return
	}
	var unnamed []string
	for _, name := range config.TierNames() {
		if tiers.Named(name).Model == "" {
			unnamed = append(unnamed, name)
		}
	}
	var settings []Setting
	if len(unnamed) > 0 {
		catalogue, _ := Catalogue(ctx, h) // without one, the agent resolves the tiers as it runs
		tiers = router.ResolveTiers(tiers, catalogue)
	}
	for _, name := range unnamed {
		if model := tiers.Named(name).Model; model != "" {
			settings = append(settings, Setting{"router.tiers." + name + ".model", tomledit.Quote(model)})
		}
	}
	SetSettings(p, h, settings...)
}

// Catalogue returns the models of the user's Codex.
func Catalogue(ctx context.Context, h home.Home) (codex.Catalogue, error) {
	return usercodex.Catalogue(ctx, h, usercodex.Find(h))
}

// Switch sets the kill switch, and returns once a running agent has obeyed. It
// takes no lock and makes no backup, so that nothing can make `off` wait, and it
// works on a file with other mistakes. Problem is why such a file keeps jevctl off.
func Switch(ctx context.Context, h home.Home, on bool) (problem, err error) {
	if !exists(h.Dir) {
		return nil, hint.With(home.ErrNotInstalled, "run `jevctl install --apply`")
	}
	// A missing, empty or unreadable file is off already, and `on` must not invent one.
	if text, _, err := readTOML(h.Config()); err == nil && len(bytes.TrimSpace(text)) > 0 {
		edited, err := tomledit.Set(text, tomledit.Key{"enabled"}, fmt.Sprint(on))
		if target, _ := realpath.Resolve(h.Config()); err == nil && !bytes.Equal(edited, text) {
			err = home.WriteFile(target, edited)
		}
		if err != nil {
			return nil, hint.With(fmt.Errorf("%s: %w", h.Config(), err), "`jevctl service stop` also takes jevctl out of Codex's way")
		}
	}
	settings, problem := config.Load(h.Config())
	if problem == nil && settings.Enabled != on {
		return nil, hint.With(fmt.Errorf("%s sets enabled twice, in different letter case", h.Config()), "remove one")
	}
	return problem, awaitSwitch(ctx, h, settings.Enabled)
}

func awaitSwitch(ctx context.Context, h home.Home, on bool) error {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		status, err := control.Client{Socket: h.Socket()}.Status(ctx)
		if errors.Is(err, control.ErrNotRunning) || err == nil && (status.Role != control.RoleAgent || status.Enabled == on) {
			return nil
		}
	}
	return hint.With(errors.New("the setting is saved, but the agent has not taken it in"), "run `jevctl service restart`")
}
