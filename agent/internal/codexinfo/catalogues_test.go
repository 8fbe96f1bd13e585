//go:build unix

package codexinfo

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
)

// twoVersions has Codex 1 on the PATH and Codex 2 in an editor. Each lists one model, named
// after its version, and notes each of its runs in the file that is returned.
func twoVersions(t *testing.T) (c *catalogues, runs string) {
	dir := t.TempDir()
	runs = filepath.Join(dir, "runs")
	for version, path := range map[string]string{"1": "bin/codex", "2": ".vscode/extensions/openai.chatgpt-26.1/bin/linux-x86_64/codex"} {
		script := fmt.Sprintf(`#!/bin/sh
echo %[1]s $1 >> %[2]s
case $1 in --version) echo codex-cli %[1]s;; *) echo '{"models":[{"slug":"built into %[1]s"}]}';; esac`, version, runs)
		write(t, filepath.Join(dir, path), script)
	}
	t.Setenv("HOME", dir)
	h := home.Home{Codex: dir, Dir: filepath.Join(dir, "jevctl")}
	write(t, h.Manifest(), fmt.Sprintf(`{"schema_version":1,"codex":{"path":%q}}`, filepath.Join(dir, "bin")))
	return newCatalogues(t.Context(), h, slog.New(slog.DiscardHandler)), runs
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := home.WriteFile(path, []byte(text)); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(path, 0o700); err != nil {
		t.Fatal(err)
	}
}

func expectModel(t *testing.T, c *catalogues, version string, chatGPT bool, want string) {
	t.Helper()
	if got := c.of(t.Context(), version, chatGPT); got.Find(want) == nil {
		t.Fatalf("Codex %s got %+v, want %q", version, got, want)
	}
}

func TestTwoVersionsInUseEachKeepTheirOwnCatalogue(t *testing.T) {
	c, runs := twoVersions(t)
	for range 20 {
		expectModel(t, c, "1", false, "built into 1")
		expectModel(t, c, "2", false, "built into 2")
		expectModel(t, c, "3", false, "built into 1") // nowhere to be found
	}
	log, _ := os.ReadFile(runs)
	if strings.Count(string(log), "debug") != 2 || strings.Count(string(log), "\n") > 10 {
		t.Errorf("Codex was run for:\n%s", log)
	}
	if err := os.RemoveAll(c.home.Codex); err != nil {
		t.Fatal(err)
	}
	<-c.client("").refresh(true)
	<-c.client("3").refresh(true)
	expectModel(t, c, "3", false, "built into 1")
	expectModel(t, c, "2", false, "built into 2")
}

func TestAFetchedCatalogueServesOnlyTheVersionAndLoginThatFetchedIt(t *testing.T) {
	c, _ := twoVersions(t)
	path := usercodex.FetchedCataloguePath(c.home)
	write(t, path, `{"client_version":"1","models":[{"slug":"fetched by 1"}]}`)
	expectModel(t, c, "1", true, "fetched by 1")
	expectModel(t, c, "1", false, "built into 1")
	expectModel(t, c, "2", true, "built into 2")
	write(t, path, `{"client_version":"2", "models":[{"slug":"fetched by 2"}]}`)
	expectModel(t, c, "2-alpha.1", true, "fetched by 2")
	write(t, path, `{"client_ver`)
	expectModel(t, c, "1", true, "fetched by 1")
}
