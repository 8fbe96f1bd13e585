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
		{packages: `agent`, banned: `jevctl/(agent/(report|evaluate|probe)|hook|installer)(/.*)?`},
		{packages: `agent/proxy`, banned: `jevctl/agent/(config|router|preflight|jev|record|gateway)`},
		{packages: `agent/(router|preflight.*)`, banned: `net/http|jevctl/agent/(proxy|gateway|approval|task|host)`, direct: true},
		{packages: `agent/codex(/.*)?`, banned: `jevctl/agent/(config|control|home|jev|router|preflight|proxy|gateway)`},
		{packages: `agent/(jev|config|keystore|record|control|privacy|home|git)`, banned: `jevctl/(agent|agent/(router|preflight|proxy|gateway|task)|hook.*|installer.*)`},
		{packages: `hook(/.*)?`, banned: `jevctl/(installer.*|agent|agent/(keystore|jev|proxy|gateway))`},
		{packages: `installer(/.*)?`, banned: `jevctl/agent(/gateway)?`},
		{packages: `patches`, banned: `jevctl/.*`},
		{packages: `(cmd|hook|installer|agent/([^k]|k[^e])).*|agent`, banned: `.*/(go-)?keyring`, direct: true},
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
