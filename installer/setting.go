package installer

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer/tomledit"
)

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
