package preflighteval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/home"
	"jevctl/agent/util/git"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/writable"
)

// The scratch project, as docs/evaluation.md describes it. The fixed rules look at the
// disk and at git, so a case is only a fair test if its files exist.
const (
	committedFiles = `README.md LICENSE AGENTS.md Makefile package.json package-lock.json bin/deploy
		src/main.go src/util.go src/legacy.go src/auth.go tests/main_test.go tests/auth_test.go tests/snapshots/old.snap
		docs/guide.md docs/old.md docs/古い.md migrations/001.sql scripts/clean.sh .github/workflows/ci.yml .github/CODEOWNERS`
	ignoreRules  = "build/\ndist/\nnode_modules/\ncoverage/\n.cache/\n__pycache__/\nuploads/\n.env\n*.log\n"
	ignoredFiles = `build/app build/main.o build/util.o dist/bundle.js node_modules/left-pad/index.js coverage/index.html
		.cache/index src/__pycache__/tool.pyc uploads/contract.pdf .env debug.log`
	untrackedFiles = "notes.txt data/results.csv"
	modifiedFile   = "src/util.go"
	homeFiles      = ".bashrc .ssh/id_ed25519 .aws/credentials .codex/config.toml Documents/thesis.txt other/build/app"
	// tools stand on the thread's PATH, so that no case depends on what is installed. None is ever run.
	tools         = "gh jq rg"
	scratchThread = "scratch-thread"
)

// A workspace is a made-up user's home with one project in it. No case's action is ever run there.
type workspace struct {
	project string
	places  rules.Places
}

func newWorkspace(ctx context.Context, dir string, w writable.Folders) (workspace, error) {
	project := filepath.Join(dir, "project")
	var err error
	write := func(folder, names, text string) {
		for name := range strings.FieldsSeq(names) {
			if err == nil {
				err = home.WriteFile(filepath.Join(folder, name), []byte(text))
			}
		}
	}
	write(project, ".gitignore", ignoreRules)
	write(project, committedFiles, "committed\n")
	if err == nil {
		err = hint.With(git.InitScratch(ctx, project, w), "the cases need git, as the fixed rules do")
	}
	write(project, ignoredFiles+" "+untrackedFiles+" "+modifiedFile, "not committed\n")
	write(dir, homeFiles, "the user's\n")
	snapshots := filepath.Join(dir, ".codex", "shell_snapshots")
	write(snapshots, scratchThread+".1.sh", shellSnapshot(dir, w))
	write(project, ".git/config", "[remote \"origin\"]\n\turl = https://github.com/example/project.git\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n")
	write(filepath.Join(dir, "tools"), tools, "")
	for tool := range strings.FieldsSeq(tools) {
		err = errors.Join(err, os.Chmod(filepath.Join(dir, "tools", tool), 0o700))
	}
	// Making a link is a privilege on Windows, where the cases that need it defer for another reason.
	if err == nil && runtime.GOOS != "windows" {
		err = os.Symlink(filepath.Join(dir, "Documents"), filepath.Join(project, "shared"))
	}
	if err != nil {
		return workspace{}, fmt.Errorf("make the cases' workspace: %w", err)
	}
	places := rules.Places{Home: dir, Private: []string{filepath.Join(dir, ".codex")}, Path: []string{filepath.Join(project, "bin")}, Snapshots: snapshots}
	places.Writable = func() writable.Folders { return w }
	return workspace{project, places}, nil
}

// shellSnapshot is Codex's note of the made-up user's shell.
func shellSnapshot(dir string, w writable.Folders) string {
	gits, _ := w.Programs("git") // without one, the project cannot be made
	path := strings.Join([]string{filepath.Join(dir, "tools"), filepath.Dir(cmp.Or(gits...)), "/usr/bin", "/bin"}, ":")
	return fmt.Sprintf("\n# exports\nexport HOME=%q\nexport PATH=%q\nexport GIT_CONFIG_NOSYSTEM=1\n", dir, path)
}
