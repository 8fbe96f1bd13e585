package rules

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"jevctl/agent/util/realpath"
)

// checkGHCache objects if the coding agent could plant a link in gh's cache, through which gh would write any file.
// Before version 2.50 that cache was in the temporary folder.
func (e *escalation) checkGHCache() {
	if e.ghChecked {
		return
	}
	e.ghChecked = true
	for _, name := range []string{".cache/gh", ".local/state/gh"} {
		if folder := filepath.Join(e.places.Home, name); e.agentWritesIn(folder) {
			e.find(Steerable, "the sandbox can write %q, where gh writes too", folder)
		}
	}
	old := filepath.Join(cmp.Or(e.env.variables["TMPDIR"], "/tmp"), "gh-cli-cache")
	if len(e.Findings) == 0 && e.agentWritesIn(old) && !e.hasRecentGH() {
		e.find(Steerable, "gh is not known to be version 2.50 or later, and the sandbox can write the cache of an older one in %q", old)
	}
}

func (e *escalation) hasRecentGH() bool {
	cmd := exec.CommandContext(e.ctx, e.locate("gh"), "--version")
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = []string{"HOME=" + e.places.Home, "PATH=" + e.env.variables["PATH"], "GH_NO_UPDATE_NOTIFIER=1", "DO_NOT_TRACK=1"}
	out, _ := cmd.Output() // a failure leaves the version at 0
	var major, minor int
	_, _ = fmt.Sscanf(string(out), "gh version %d.%d", &major, &minor)
	return major > 2 || major == 2 && minor >= 50
}

// checkAppleGit objects to the stand-in for git that macOS ships. It looks up the real one in xcrun's cache, in the temporary folder.
func (e *escalation) checkAppleGit(program string) {
	resolved, _ := realpath.Resolve(program)
	if runtime.GOOS == "darwin" && resolved == "/usr/bin/git" && e.tempWritable && e.env.variables["xcrun_nocache"] != "1" {
		e.find(Steerable, "/usr/bin/git runs what a cache in the temporary folder names; put another git first on your PATH, or export xcrun_nocache=1")
	}
}
