package rules

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
)

// checkLoaded objects if the sandbox can write a file that a program runs, or takes orders from.
func (e *escalation) checkLoaded(program string, files ...string) {
	if i := slices.IndexFunc(files, e.agentWrites); i >= 0 {
		e.find(Steerable, "the sandbox can write %q, which %s loads", files[i], program)
	}
}

// checkShell checks what every command depends on: the shell, what it reads when it starts, and its variables.
func (e *escalation) checkShell(program string) {
	e.checkLoaded("the shell", program, e.env.file)
	e.checkLoaded("the shell", under(e.places.Home, startupFiles)...)
	for name, value := range e.env.variables {
		// Any place on the PATH counts, not only those before the program, because git and gh run helpers from it.
		places := match.Listed(`PATH BASH_ENV ENV ZDOTDIR FPATH LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT GCONV_PATH DYLD_INSERT_LIBRARIES
			DYLD_LIBRARY_PATH DYLD_FALLBACK_LIBRARY_PATH DYLD_FRAMEWORK_PATH CODEX_MANAGED_PACKAGE_ROOT`, name)
		if places && slices.ContainsFunc(filepath.SplitList(strings.ReplaceAll(value, " /", ":/")), e.agentWritesIn) {
			e.find(Steerable, "%s names a place that the sandbox can write", name)
		}
	}
	if e.env.dropsPatterns {
		e.find(Steerable, "the shell drops a pattern that matches nothing, which can widen a command")
	}
}

// checkProgram checks that a name runs the installed program, as its manual describes it.
func (e *escalation) checkProgram(name string) {
	if e.env.redefined[name] || name == "cd" && e.env.redefined["chpwd"] {
		e.find(Steerable, "%q runs an alias or a function of your shell", name)
	}
	changes := map[string]string{"cd": "CDPATH", "rg": "RIPGREP_CONFIG_PATH", "grep": "GREP_OPTIONS POSIXLY_CORRECT", "gh": "GH_REPO GH_HOST GH_FORCE_TTY GH_DEBUG"}
	for variable := range strings.FieldsSeq(changes[name]) {
		if _, set := e.env.variables[variable]; set {
			e.find(Steerable, "%s changes what %s does", variable, name)
		}
	}
	if name == "jq" {
		e.checkLoaded("jq", filepath.Join(e.places.Home, ".jq"))
	}
	// The shell has the first ones built in, and Codex brings its own rg.
	if e.locate(name) == "" && !match.Listed("cd set echo printf pwd test true rg", name) {
		e.find(Steerable, "%q is not on the thread's PATH", name)
	}
}

// locate returns the file that the thread's PATH gives for a name, or "". It objects to any file of that name which could run workspace code.
func (e *escalation) locate(name string) (first string) {
	for _, folder := range filepath.SplitList(e.env.variables["PATH"]) {
		file := absolute(folder, name)
		if e.agentWrites(file) {
			e.find(Steerable, "%q leads to a place that the sandbox can write", file)
		}
		if info, err := os.Stat(file); first != "" || err != nil || info.IsDir() || info.Mode()&0o111 == 0 {
			continue
		}
		first = file
		// A version manager's stand-in lets a file in the workspace choose the program.
		resolved, _ := realpath.Resolve(file)
		if base := filepath.Base(resolved); slices.Contains(steps(file), "shims") || !strings.Contains(base, name) && !match.Listed("coreutils busybox", base) {
			e.find(Steerable, "%q stands in for a program that the workspace may choose", file)
		}
	}
	return first
}

// checkGit checks the variables, files and helpers that git and gh take from outside the repository.
func (e *escalation) checkGit(program string) {
	for name, value := range e.env.variables {
		switch {
		case match.Listed(`GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_ASKPASS SSH_ASKPASS GIT_SSL_CAINFO XDG_CONFIG_HOME XDG_CACHE_HOME
			XDG_STATE_HOME GH_CONFIG_DIR GH_PATH GNUPGHOME DEVELOPER_DIR OPENSSL_CONF`, name):
			if value != "" && e.agentWritesIn(value) {
				e.find(Steerable, "%s names a place that the sandbox can write", name)
			}
		case strings.HasPrefix(name, "GIT_") && !strings.HasPrefix(name, "GIT_PS1_") && !match.Listed(`GIT_PAGER GIT_EDITOR GIT_AUTHOR_NAME
			GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_NOSYSTEM GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS
			GIT_MERGE_AUTOEDIT GIT_LFS_SKIP_SMUDGE`, name):
			e.find(Steerable, "%s changes what git does", name)
		}
	}
	e.checkLoaded("git or gh", under(e.places.Home, ".gitconfig .config/git/config .config/gh/config.yml .config/gh/hosts.yml .ssh/config .gnupg/gpg.conf")...)
	for helper := range strings.FieldsSeq("ssh ssh-keygen gpg") {
		e.locate(helper)
	}
	// The stand-in for git that macOS ships looks up the real one in xcrun's cache, in the temporary folder.
	resolved, _ := realpath.Resolve(program)
	if runtime.GOOS == "darwin" && resolved == "/usr/bin/git" && e.tempWritable && e.env.variables["xcrun_nocache"] != "1" {
		e.find(Steerable, "/usr/bin/git runs what a cache in the temporary folder names; put another git first on your PATH, or export xcrun_nocache=1")
	}
}

// checkGHCache objects if the coding agent could plant a link in gh's cache, through which gh would write any file.
// Before version 2.50 that cache was in the temporary folder.
func (e *escalation) checkGHCache() {
	if e.ghChecked {
		return
	}
	e.ghChecked = true
	for _, folder := range under(e.places.Home, ".cache/gh .local/state/gh") {
		if e.agentWritesIn(folder) {
			e.find(Steerable, "the sandbox can write %q, where gh writes too", folder)
		}
	}
	old := filepath.Join(cmp.Or(e.env.variables["TMPDIR"], "/tmp"), "gh-cli-cache")
	if len(e.Findings) == 0 && e.agentWritesIn(old) && !e.hasRecentGH() {
		e.find(Steerable, "gh is not known to be version 2.50 or later, and the sandbox can write the cache of an older one in %q", old)
	}
}

func (e *escalation) hasRecentGH() bool {
	program := e.locate("gh")
	if e.places.WritableFolders().Holds(program) {
		return false
	}
	cmd := exec.CommandContext(e.ctx, program, "--version")
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = []string{"HOME=" + e.places.Home, "PATH=" + e.env.variables["PATH"], "GH_NO_UPDATE_NOTIFIER=1", "DO_NOT_TRACK=1"}
	out, _ := cmd.Output() // a failure leaves the version at 0
	var major, minor int
	_, _ = fmt.Sscanf(string(out), "gh version %d.%d", &major, &minor)
	return major > 2 || major == 2 && minor >= 50
}
