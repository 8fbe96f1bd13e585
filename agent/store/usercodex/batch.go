package usercodex

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
)

// isBatchFile reports whether Windows would run path through cmd.exe. That reads the
// arguments again, so half of a check such as `lint & test` would run outside the sandbox.
func isBatchFile(path string) bool {
	return slices.Contains([]string{".cmd", ".bat"}, strings.ToLower(filepath.Ext(path)))
}

// behindBatchFile returns the codex.exe that a launcher of npm, pnpm or yarn ends up
// running, or "". One launcher may call another.
func behindBatchFile(launcher string) string {
	names := match.Regexp(`(?i)"([^"\r\n]*[\\/]codex\.(?:js|cmd|exe))"`)
	for range 3 {
		text, _ := os.ReadFile(launcher) // one that cannot be read names nothing
		found := names.FindSubmatch(text)
		if found == nil {
			break
		}
		folder := filepath.Dir(launcher) + "/"
		named := strings.NewReplacer("%~dp0", folder, "%dp0%", folder, `\`, "/").Replace(string(found[1]))
		target, ok := realpath.Resolve(filepath.Clean(named))
		switch {
		case !ok:
			return ""
		case isBatchFile(target):
			launcher = target
		case strings.EqualFold(filepath.Ext(target), ".js"):
			return inPackage(filepath.Dir(filepath.Dir(target)))
		default:
			return target
		}
	}
	return ""
}

// inPackage finds codex.exe for npm's package at root. It is in a package of its own for
// each processor, below that one or beside it, and in older versions in root itself.
func inPackage(root string) string {
	processors := []string{"x86_64"}
	if runtime.GOARCH == "arm64" {
		processors = []string{"aarch64", "x86_64"}
	}
	scope, name := filepath.Split(root)
	for _, processor := range processors {
		for _, place := range []string{name + "/node_modules/@openai/codex-win32-*", "codex-win32-*", name} {
			if found, _ := fs.Glob(os.DirFS(scope), place+"/vendor/"+processor+"-pc-windows-msvc/*/codex.exe"); len(found) > 0 {
				return filepath.Join(scope, found[0])
			}
		}
	}
	return ""
}
