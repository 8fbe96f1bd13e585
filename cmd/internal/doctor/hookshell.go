package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"jevctl/agent/util/bounded"
	"jevctl/hook"
	"jevctl/installer"
)

// hookShell runs our hook as Codex does, through the shell that Codex itself names.
// Codex drops a reply that has anything else around it.
func (c *checker) hookShell(ctx context.Context) Finding {
	shell := c.view.shell
	if shell.Path == "" {
		return Unchecked.finding("upgrade Codex", "Codex does not say which shell it uses")
	} else if !c.sameBuild {
		return Unchecked.finding("", needs, "version")
	}
	// The shortest of our hooks gets three seconds from Codex.
	const slow, limit = 3 * time.Second, 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := shell.Command(ctx, installer.HookCommand(c.home))
	stdout := &bounded.Buffer{Head: 4 << 10}
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = strings.NewReader(hook.TrialEvent), stdout, time.Second
	started := time.Now()
	err := cmd.Run()
	took := time.Since(started)
	// What a shell reads even when it only runs one command.
	files := cmp.Or(map[string]string{
		"zsh":  "~/.zshenv",
		"bash": "the file that BASH_ENV names (under ssh, ~/.bashrc)",
		"cmd":  "the AutoRun command in the registry",
	}[shell.Name], "the shell's start-up file")
	before, behind, answered := bytes.Cut(stdout.Bytes(), []byte(hook.TrialReply))
	switch stray := bytes.TrimSpace(bytes.Join([][]byte{before, behind}, nil)); {
	case answered && len(stray) > 0:
		return Broken.finding("make "+files+" print nothing unless the shell is interactive",
			"%s prints %.60q beside our hook's reply, so Codex drops the reply", shell.Path, stray)
	case !answered || !cmd.ProcessState.Success():
		return Broken.finding("see whether "+files+" exits, reads input or starts another shell",
			"our hook does not answer through %s (%s)", shell.Path, cmp.Or(err, errors.New("no reply")))
	case took > slow:
		return Warning.finding("move what is slow out of "+files, "a hook takes %s through %s, and Codex waits for it at every prompt",
			took.Round(time.Second), shell.Path)
	}
	return ok("our hook answers through %s", shell.Path)
}
