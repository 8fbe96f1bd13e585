package installer

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/codex"
	"jevctl/agent/privacy"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

//go:embed settings.toml
var defaultSettings []byte

// Settings returns the user's settings, or the defaults before an install. Once
// there is one, a missing file is an error, since it may have excluded folders.
func Settings(h home.Home) (config.Settings, error) {
	settings, err := config.Load(h.Config())
	if errors.Is(err, fs.ErrNotExist) && !Installed(h) {
		return config.Uninstalled()
	}
	return settings, err
}

// Setting is one of jevctl's settings by its dotted name, with a value in TOML.
type Setting struct{ Key, Value string }

func textSetting[S ~string](key string, value S) Setting {
	return Setting{key, tomledit.Quote(string(value))}
}

func tierChanges(from, to config.Tiers) (changes []Setting) {
	for _, name := range config.TierNames() {
		if model := to.Named(name).Model; model != from.Named(name).Model {
			changes = append(changes, textSetting("router.tiers."+name+".model", model))
		}
	}
	return changes
}

// ParseSetting reads a setting as a user types it. The value is TOML, or for a
// setting that holds text, the bare text.
func ParseSetting(name, value string) (Setting, error) {
	key, err := tomledit.ParseKey(name)
	if err != nil {
		return Setting{}, hint.With(err, "`jevctl config show` lists every setting")
	}
	example, err := defaultOf(key)
	if err != nil {
		return Setting{}, err
	}
	s := Setting{key.String(), strings.TrimSpace(value)}
	parsed, _ := tomledit.Value(s.Value) // nil if it is not TOML
	var want, form string
	switch example.(type) {
	case string:
		if _, quoted := parsed.(string); !quoted {
			s.Value = tomledit.Quote(s.Value)
		}
	case bool:
		if s.Value = strings.ToLower(s.Value); s.Value != "true" && s.Value != "false" {
			want, form = "true or false", "true"
		}
	case []any:
		if _, ok := parsed.([]any); !ok {
			want, form = "a list", "'"+tomledit.List([]string{strings.Trim(s.Value, "[]")})+"'"
		}
	case nil:
		if _, ok := parsed.(map[string]any); !ok {
			return s, hint.With(fmt.Errorf("%s is a table", s.Key), "for example, `jevctl config set '%s.%q.checks' '[%q]'`", s.Key, "~/app", "make test")
		}
	case int64:
		if _, ok := parsed.(int64); !ok {
			want, form = "a whole number", fmt.Sprint(example)
		}
	case float64:
		if _, text := parsed.(string); text || parsed == nil {
			want, form = "a number", fmt.Sprint(example)
		}
	}
	if want != "" {
		return s, hint.With(fmt.Errorf("%s must be %s, not %q", s.Key, want, value), "for example, `jevctl config set %s %s`", s.Key, form)
	}
	return s, nil
}

// defaultOf returns a value of the setting's type.
func defaultOf(key tomledit.Key) (any, error) {
	if len(key) == 4 && key[0] == "verify" && key[1] == "projects" && key[3] == "checks" {
		return []any{}, nil
	}
	if err := config.CheckKey(key.String()); err != nil {
		return nil, err
	}
	text, err := toml.Marshal(config.Default())
	if err != nil {
		return nil, err
	}
	defaults, err := tomlfile.Values(text)
	return key.In(defaults), err
}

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
		text, err = tomledit.Edit(text, func(d *tomledit.Document) {
			for _, s := range settings {
				key, _ := tomledit.ParseKey(s.Key) // it is ours, or from ParseSetting
				d.Set(key, s.Value)
			}
		})
		if err != nil {
			return nil, err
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
	SetSettings(p, h, tierChanges(tiers, router.ResolveTiers(tiers, catalogue))...)
}

// Catalogue returns the models of the user's Codex.
func Catalogue(ctx context.Context, h home.Home) (codex.Catalogue, error) {
	return usercodex.Catalogue(ctx, h, usercodex.Find(h))
}
