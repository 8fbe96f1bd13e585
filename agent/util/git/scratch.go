package git

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// InitScratch makes a folder of our own a repository whose one commit holds all its files.
// None of the user's git settings, hooks or signing takes part.
func InitScratch(ctx context.Context, dir string) error {
	const shown = 2 << 10
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	env = append(env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	settings := []string{"-c", "user.name=jevctl", "-c", "user.email=", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	for _, args := range [][]string{
		{"init", "--quiet", "--template=", "--initial-branch=main"},
		{"add", "--all", "--force"},
		{"commit", "--quiet", "--allow-empty", "--message=Start"},
	} {
		cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, args)...)
		cmd.Dir, cmd.Env = dir, env
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w %s", args[0], err, out[max(0, len(out)-shown):])
		}
	}
	return nil
}
