package config

// Uninstalled is the settings of a command that runs before there is a settings
// file: the defaults, with TYPESAFE_BASE_URL as in Load.
func Uninstalled() (Settings, error) { return interpret("", []byte("enabled = true")) }
