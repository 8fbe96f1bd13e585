package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// TestImports holds the boundaries that docs/architecture.md describes.
func TestImports(t *testing.T) {
	t.Parallel()
	rules := []struct {
		packages, banned string
		// direct rules leave a package's dependencies free.
		direct bool
	}{
		{packages: `cmd/jevctl`, banned: `jevctl/.*test(/.*)?|testing|pgregory.net/.*`},
		{packages: `agent(/.*)?`, banned: `jevctl/(cmd|hook|installer)(/.*)?`},
		{packages: `agent/internal/proxy`, banned: `jevctl/agent/(store/.*|router|preflight|jev|internal/.*)`},
		{packages: `agent/(router|cost|preflight.*)`, banned: `net/http|jevctl/agent/internal/.*`, direct: true},
		{packages: `agent/preflight/shell`, banned: `os(/.*)?|io/fs|syscall|jevctl/agent/util/(git|realpath)`, direct: true},
		{packages: `agent/codex(/.*)?`, banned: `jevctl/agent/(store/(config|home)|control|jev|router|preflight|internal/.*)`},
		{packages: `agent/(jev|control|privacy|cost|store/.*)`, banned: `jevctl/(agent|agent/(router|preflight|internal/.*))`},
		{packages: `agent/util/.*`, banned: `jevctl/agent(/(codex|control|cost|internal|jev|preflight|privacy|router|store)(/.*)?)?`},
		{packages: `hook(/.*)?`, banned: `jevctl/(installer.*|agent|agent/(store/keystore|internal/.*))`},
		{packages: `installer(/.*)?`, banned: `jevctl/agent(/internal/.*)?`},
		{packages: `patches`, banned: `jevctl/.*`},
		{packages: `(cmd|hook|installer|agent/(codex|control|cost|internal|jev|preflight|privacy|router|util|store/[^k])).*|agent`, banned: `.*/(go-)?keyring`, direct: true},
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "jevctl/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules {
		packages, banned := regexp.MustCompile(`^jevctl/(`+rule.packages+`)$`), regexp.MustCompile(`^(`+rule.banned+`)$`)
		matched := false
		for line := range strings.Lines(string(out)) {
			fields := strings.Split(line, ";")
			if !packages.MatchString(fields[0]) {
				continue
			}
			imports := fields[2]
			if matched = true; rule.direct {
				imports = fields[1]
			}
			for imported := range strings.FieldsSeq(imports) {
				if banned.MatchString(imported) {
					t.Errorf("%s must not depend on %s", fields[0], imported)
				}
			}
		}
		if !matched {
			t.Errorf("no package matches %s", rule.packages)
		}
	}
}
