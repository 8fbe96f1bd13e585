package installer

import (
	"bytes"
	"context"
	_ "embed"

	"jevctl/agent/codex"
	"jevctl/agent/privacy"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

//go:embed settings.toml
var defaultSettings []byte

// Setting is one of jevctl's settings by its dotted name, with a value in TOML.
type Setting struct{ Key, Value string }

// ChangeSetting plans the change of one setting, and refuses a value that is valid but
// would not work, such as a privacy.exclude entry that matches nothing.
func ChangeSetting(ctx context.Context, h home.Home, s Setting) (*plan.Plan, error) {
	p := &plan.Plan{}
	edited := SetSettings(p, h, s)
	if err := p.Err(); err != nil {
		return nil, err
	}
	switch s.Key {
	case "privacy.exclude":
		return p, privacy.CheckExclude(edited.Privacy.Exclude)
	case "codex.program":
		return p, usercodex.CheckNamed(edited.Codex)
	case "router.mode", "router.scope":
		if p.Len() > 0 && edited.Router.Mode == config.ModeActive && edited.Router.Scope == config.ScopeCall {
			_, lineup, err := DefaultLineup(ctx, h, &edited)
			if err != nil {
				return nil, err
			}
			return p, RequireProof(ctx, h, lineup)
		}
	}
	return p, nil
}

// SetSettings adds a change of settings to p, and returns them as they will be. One
// that would leave the file invalid is refused, since that would switch jevctl off.
func SetSettings(p *plan.Plan, h home.Home, settings ...Setting) (edited config.Settings) {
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
		edited, err = config.Parse(text)
		if earlier == nil {
			err = hint.With(err, "nothing was changed; run the command again with another value")
		}
		return text, err
	})
	return edited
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
	catalogue, _ := Catalogue(ctx, h) // without one, the agent resolves the tiers as it runs
	resolved := router.ResolveTiers(tiers, catalogue)
	var settings []Setting
	for _, name := range config.TierNames() {
		if model := resolved.Named(name).Model; model != tiers.Named(name).Model {
			settings = append(settings, Setting{"router.tiers." + name + ".model", tomledit.Quote(model)})
		}
	}
	SetSettings(p, h, settings...)
}

// Catalogue returns the models of the user's Codex.
func Catalogue(ctx context.Context, h home.Home) (codex.Catalogue, error) {
	return usercodex.Catalogue(ctx, h, usercodex.Find(h))
}
