package rollout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/realpath"
)

// sandboxesIn looks among Linux's processes for a sandboxed command of any thread that works in, above or
// below the projects of these folders. Each such command runs under a helper of Codex's, which names the
// thread's folder, which the command cannot change, and which none of its processes outlives.
//
// The answer is known only if the Codex that writes f is among the processes. It is not on
// another system, or in another container.
func (f File) sandboxesIn(folders []string) (running, known bool) {
	rollout, err := os.Stat(f.Path)
	if err != nil {
		return false, false
	}
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, process := range processes {
		text, _ := os.ReadFile(process + "/cmdline") // it may have ended
		args := strings.Split(string(text), "\x00")
		if i := slices.Index(args, "--sandbox-policy-cwd"); i >= 0 && i+1 < len(args) {
			theirs := realpath.Project(args[i+1])
			running = running || slices.ContainsFunc(folders, func(folder string) bool {
				ours := realpath.Project(folder)
				return realpath.Within(ours, theirs) || realpath.Within(theirs, ours)
			})
		} else if !known && strings.HasPrefix(filepath.Base(args[0]), "codex") {
			open, _ := filepath.Glob(process + "/fd/*")
			known = slices.ContainsFunc(open, func(descriptor string) bool {
				info, err := os.Stat(descriptor)
				return err == nil && os.SameFile(info, rollout)
			})
		}
	}
	return running, known
}
