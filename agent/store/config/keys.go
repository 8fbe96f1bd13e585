package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"jevctl/agent/util/hint"
)

// Keys lists every setting by its dotted name, in the order of the file.
func Keys() []string { return keysOf(reflect.TypeFor[Settings](), "") }

func keysOf(t reflect.Type, prefix string) []string {
	var keys []string
	for field := range t.Fields() {
		key := prefix + field.Tag.Get("toml")
		if field.Type.Kind() == reflect.Struct && field.Type != reflect.TypeFor[Duration]() {
			keys = append(keys, keysOf(field.Type, key+".")...)
		} else {
			keys = append(keys, key)
		}
	}
	return keys
}

// unknownKey suggests the nearest setting or table.
func unknownKey(key string) error {
	known := Keys()
	for _, k := range known {
		if dot := strings.LastIndexByte(k, '.'); dot > 0 {
			known = append(known, k[:dot])
		}
	}
	leaf := func(k string) string { return k[strings.LastIndexByte(k, '.')+1:] }
	distance := func(k string) int {
		// The right name in the wrong table is the commonest slip in TOML.
		if leaf(k) == leaf(key) {
			return min(2, levenshtein.ComputeDistance(k, key))
		}
		return levenshtein.ComputeDistance(k, key)
	}
	if inside := slices.DeleteFunc(Keys(), func(k string) bool { return !strings.HasPrefix(k, key+".") }); len(inside) > 0 {
		return hint.With(fmt.Errorf("%q is a table, not a setting", key), "name a setting in it, such as %s", inside[0])
	}
	err := fmt.Errorf("there is no setting %q", key)
	if best := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) }); distance(best) <= 3 {
		return hint.With(err, "did you mean %s?", best)
	}
	return hint.With(err, "`jevctl config show` lists every setting")
}

// CheckKey returns nil if key is the dotted name of a setting, and otherwise an
// error that suggests one.
func CheckKey(key string) error {
	if slices.Contains(Keys(), key) {
		return nil
	}
	return unknownKey(key)
}
