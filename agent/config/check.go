package config

import "slices"

// CheckKey returns nil if key is the dotted name of a setting, and otherwise an
// error that suggests one.
func CheckKey(key string) error {
	if slices.Contains(Keys(), key) {
		return nil
	}
	return unknownKey(key)
}
