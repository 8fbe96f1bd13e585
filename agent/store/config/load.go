package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"jevctl/agent/util/bom"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
)

const maxFileSize = 1 << 20

// Load reads the settings at path. TYPESAFE_BASE_URL replaces jev.base_url, as in
// TypeSafe's SDKs. On an error the settings are the zero value, which is off.
func Load(path string) (Settings, error) {
	data, err := read(path)
	if err != nil {
		return Settings{}, err
	}
	s, err := Parse(data)
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", path, err)
	}
	if _, err := os.Lstat(OffMarker(path)); err == nil {
		s.Enabled = false
	}
	return withEnvironment(s)
}

// Uninstalled is the settings of a command that runs before there is a settings
// file: the defaults, with TYPESAFE_BASE_URL as in Load.
func Uninstalled() (Settings, error) { return withEnvironment(Default()) }

func withEnvironment(s Settings) (Settings, error) {
	s.Jev.BaseURL = cmp.Or(os.Getenv("TYPESAFE_BASE_URL"), s.Jev.BaseURL)
	if err := s.Jev.validate(); err != nil {
		return Settings{}, fmt.Errorf("TYPESAFE_BASE_URL: %w", err)
	}
	return s, nil
}

// OffMarker is an empty file that stands for `enabled = false` when the settings at
// path cannot be written. It lies beside their folder.
func OffMarker(path string) string { return filepath.Dir(path) + ".off" }

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, hint.With(err, "run `jevctl install --apply` to write the default settings")
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	// Windows has no such bits; there the profile folder's access list protects the file.
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o022 != 0 {
		return nil, hint.With(fmt.Errorf("%s: writable by other users", path), "run `chmod 600 %s`", path)
	}
	if info.Size() > maxFileSize {
		return nil, hint.With(fmt.Errorf("%s: larger than 1 MiB", path), "remove what is not a setting")
	}
	return io.ReadAll(io.LimitReader(f, maxFileSize))
}

// Parse reads the text of a settings file over the defaults.
func Parse(data []byte) (Settings, error) {
	if len(bytes.TrimSpace(bom.Trim(data))) == 0 {
		return Settings{}, hint.With(errors.New("the file is empty"), "delete it and run `jevctl install --apply`")
	}
	s := Default()
	err := tomlfile.Decode(data, &s)
	if unknown, ok := errors.AsType[*tomlfile.UnknownKeyError](err); ok {
		return Settings{}, fmt.Errorf("line %d: %w", unknown.Line, unknownKey(unknown.Key))
	}
	// The first release turned routing on without a baseline. Such a home keeps the defaults of that time.
	if err == nil && s.Router.Mode == ModeActive && s.Router.Baseline == "" {
		s = Default()
		s.Router.Scope, s.Router.MinProbability, s.Router.Tiers.Luna.Efforts = ScopeCall, 0.6, []string{"max"}
		err = tomlfile.Decode(data, &s)
	}
	if err == nil {
		err = s.validate()
	}
	if err != nil {
		return Settings{}, hint.With(err, "correct that setting in the file")
	}
	return s, nil
}
