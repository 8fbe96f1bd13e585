package usercodex

import (
	"os"
	"path/filepath"
	"testing"
)

func TestABatchFileIsNeverRun(t *testing.T) {
	const vendor = "/vendor/x86_64-pc-windows-msvc/bin/codex.exe"
	const modules = "node_modules/@openai/"
	for name, c := range map[string]struct{ launcher, second, program string }{
		"npm": {
			launcher: "@ECHO off\r\n\"%_prog%\"  \"%dp0%\\node_modules\\@openai\\codex\\bin\\codex.js\" %*\r\n",
			program:  "bin/" + modules + "codex/" + modules + "codex-win32-x64" + vendor,
		},
		"pnpm, or npm in a project": {
			launcher: `node "%~dp0\..\node_modules\@openai\codex\bin\codex.js" %*`, program: modules + "codex-win32-x64" + vendor,
		},
		"yarn, and an older Codex": {
			launcher: `@"%~dp0\..\codex.cmd" %*`, second: `node "%~dp0\node_modules\@openai\codex\bin\codex.js" %*`,
			program: modules + "codex/vendor/x86_64-pc-windows-msvc/codex/codex.exe",
		},
		"the user's own":   {launcher: `@"%~dp0tools\codex.exe" %*`, program: "bin/tools/codex.exe"},
		"an unknown one":   {launcher: "other run codex %*"},
		"a relative name":  {launcher: `"tools\codex.exe" %*`},
		"a loop":           {launcher: `"%~dp0\codex.cmd" %*`},
		"a broken package": {launcher: `node "%~dp0\node_modules\@openai\codex\bin\codex.js" %*`},
	} {
		temporary, _ := filepath.EvalSymlinks(t.TempDir())
		dir := filepath.Join(temporary, "R&D [1]")
		for path, text := range map[string]string{"bin/codex.cmd": c.launcher, "codex.cmd": c.second, c.program: ""} {
			if path == "" {
				continue
			}
			path = filepath.Join(dir, path)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o700) != nil {
				t.Fatalf("cannot write %s", path)
			}
		}
		got := program(filepath.Join(dir, "bin", "codex.cmd"))
		if ok := got != ""; ok != (c.program != "") || ok && got != filepath.Join(dir, c.program) {
			t.Errorf("%s: got %q, %v", name, got, ok)
		}
	}
}

func FuzzBatchFile(f *testing.F) {
	f.Add(`"%_prog%"  "%dp0%\node_modules\@openai\codex\bin\codex.js" %*`)
	f.Add(`"%~dp0\codex.cmd" "/codex.js" "\CODEX.EXE"`)
	launcher := filepath.Join(f.TempDir(), "codex.cmd")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(launcher, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := behindBatchFile(launcher); got != "" && (isBatchFile(got) || !filepath.IsAbs(got)) {
			t.Errorf("got %q", got)
		}
	})
}
