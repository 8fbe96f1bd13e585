package rules

import (
	"crypto/sha256"
	"fmt"
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestFingerprint hashes the code without its comments, so that rewording one sends nobody back to shadow.
func TestFingerprint(t *testing.T) {
	own, _ := filepath.Glob("*.go")
	tables, _ := filepath.Glob("../shell/*.go")
	if len(own) == 0 || len(tables) == 0 {
		t.Fatal("the rules' source is not where it was")
	}
	sum := sha256.New()
	for _, name := range slices.Concat(own, tables, []string{"../../util/match/match.go", "../../privacy/files.go"}) {
		if strings.HasSuffix(name, "_test.go") || name == "fingerprint.go" {
			continue
		}
		source, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(name, -1, len(source)), source, nil, 0)
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			fmt.Fprintf(sum, "%s %q\n", kind, text)
		}
	}
	if got := fmt.Sprintf("%.16x", sum.Sum(nil)); got != Fingerprint {
		t.Errorf("the fixed rules changed: set Fingerprint to %q, and say in docs/changelog.md that users must approve again", got)
	}
}
