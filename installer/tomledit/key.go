package tomledit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Key is the path of a value from the document's root, one name a segment.
type Key []string

// ParseKey reads a dotted key as TOML spells it.
func ParseKey(text string) (Key, error) {
	d, err := Parse([]byte(text + " = 0"))
	if err != nil || len(d.entries) != 1 || d.entries[0].value != len(d.text)-1 {
		return nil, fmt.Errorf("%q is not a TOML key", text)
	}
	return d.entries[0].key, nil
}

// String spells the key as TOML does.
func (k Key) String() string {
	const bare = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	names := slices.Clone(k)
	for i, name := range names {
		if name == "" || strings.Trim(name, bare) != "" {
			names[i] = Quote(name)
		}
	}
	return strings.Join(names, ".")
}

// Parent is the key of the table that holds k.
func (k Key) Parent() Key { return k[:len(k)-1] }

// under reports whether k is prefix or lies below it.
func (k Key) under(prefix Key) bool {
	return len(k) >= len(prefix) && slices.Equal(k[:len(prefix)], prefix)
}

// In returns the value at k among decoded values, or nil.
func (k Key) In(values map[string]any) any {
	var value any = values
	for _, name := range k {
		table, _ := value.(map[string]any)
		value = table[name]
	}
	return value
}

// set returns a copy of values with value at k, or without k when value is nil. Tables left
// empty on the way go too, because whether TOML keeps one depends on how it was spelled.
func (k Key) set(values map[string]any, value any) map[string]any {
	if len(k) > 1 {
		table, ok := values[k[0]].(map[string]any)
		if !ok && values[k[0]] != nil {
			return values
		}
		table = k[1:].set(table, value)
		if value = table; len(table) == 0 {
			value = nil
		}
	}
	changed := map[string]any{}
	maps.Copy(changed, values)
	if changed[k[0]] = value; value == nil {
		delete(changed, k[0])
	}
	return changed
}

// Quote spells s as a TOML 1.0 string in double quotes, as Codex writes them.
func Quote(s string) string {
	// A JSON string is one, but for the control character that only TOML forbids.
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007F`)
}

// List spells items as a TOML array of strings.
func List[S ~string](items []S) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = Quote(string(item))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
