package doctor

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// permissions wants the home closed to others, and nothing that steers the agent
// writable by them even if it is reached through a link.
func (c *checker) permissions(context.Context) Finding {
	if runtime.GOOS == "windows" {
		return Unchecked.finding("keep jevctl's home inside your profile folder", "access lists are not examined")
	}
	for _, want := range []struct {
		path   string
		closed fs.FileMode
	}{
		{c.home.Dir, 0o077},
		{c.home.Config(), 0o022},
		{c.home.Manifest(), 0o022},
		{filepath.Dir(c.home.Binary()), 0o022},
		{c.home.Binary(), 0o022},
	} {
		if info, err := os.Stat(want.path); err == nil && info.Mode()&want.closed != 0 {
			return Broken.finding("run `chmod go-rwx "+want.path+"`", "%s is open to other users (%04o)", want.path, info.Mode().Perm())
		}
	}
	return ok("jevctl's home is private")
}

// sandbox asks from inside Codex's sandbox, started in the widest folder that
// people start Codex in, whether our files could be written.
func (c *checker) sandbox(ctx context.Context) Finding {
	if c.view.Config.SandboxMode == "danger-full-access" {
		return Warning.finding(`set sandbox_mode = "workspace-write" in Codex's config`,
			"Codex has no sandbox, so a command that it runs can change jevctl's settings")
	}
	self, err := os.Executable()
	if err != nil {
		return Unchecked.because(err)
	}
	args := []string{"sandbox"}
	if c.view.Config.Permissions == "" {
		args = append(args, "-c", `sandbox_mode="workspace-write"`)
	}
	cmd := c.program.Command(ctx, append(args, "--", self, "doctor", "--"+WritableFlag, c.home.Dir, "--"+WritableFlag, c.home.Config())...)
	user, _ := os.UserHomeDir()
	cmd.Dir = cmp.Or(user, c.home.Codex)
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		return Unchecked.finding("run `codex sandbox -- git --version` to see why", "Codex's sandbox does not start here")
	}
	if writable := strings.TrimSpace(string(out)); writable != "" {
		return Broken.finding("keep jevctl's home in ~/.codex, with no link out of it and in none of Codex's writable_roots",
			"a command in Codex's sandbox can write %s, and so change jevctl's settings", writable)
	}
	return ok("a command in Codex's sandbox cannot write in jevctl's home")
}

// WritableFlag is the hidden flag by which doctor runs itself in the sandbox, to print [FirstWritable].
const WritableFlag = "print-if-writable"

// FirstWritable returns the first of those files and folders that this process can write, or "".
func FirstWritable(paths []string) string {
	for _, path := range paths {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			if file, err = os.CreateTemp(path, ""); err == nil {
				defer os.Remove(file.Name())
			}
		}
		if err == nil {
			_ = file.Close()
			return path
		}
	}
	return ""
}
