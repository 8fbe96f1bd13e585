package usercodex

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
)

// SystemFolder holds an administrator's files for Codex.
func SystemFolder() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "OpenAI", "Codex")
	}
	return "/etc/codex"
}
