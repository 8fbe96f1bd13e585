package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/realpath"
)

// learnSandbox notes what the thread's sandbox can write and cannot read.
func (e *escalation) learnSandbox(thread Thread) {
	roots := []string{e.workspace}
	for _, root := range thread.Writable {
		roots = append(roots, absolute(e.workspace, root))
	}
	if e.tempWritable = !thread.TempReadOnly; e.tempWritable {
		roots = append(roots, "/tmp", e.env.variables["TMPDIR"])
	}
	for _, root := range roots {
		if root, ok := realpath.Resolve(root); ok {
			e.writable = append(e.writable, root)
		}
	}
	e.places.Home = e.env.variables["HOME"]
	e.private = append(e.private, e.places.private(e.workspace)...)
	for _, entry := range thread.ReadDenied {
		if rest, ok := strings.CutPrefix(entry+"/", "~/"); ok {
			entry = filepath.Join(e.places.Home, rest)
		}
		e.denied = append(e.denied, resolveAll([]string{absolute(e.workspace, entry)})...)
	}
}

// agentWrites reports whether the sandbox can write a path, or any folder or link on the way to it.
// Codex keeps the .git at the top of each writable folder read-only.
func (e *escalation) agentWrites(path string) bool {
	return !filepath.IsAbs(path) || passesThrough(path, func(step string) bool {
		return slices.ContainsFunc(e.writable, func(root string) bool {
			if fold(step) == fold(root) {
				return !isFolder(root) // the sandbox cannot replace the folder itself
			}
			return realpath.Within(fold(step), fold(root)) && !realpath.Within(step, filepath.Join(root, ".git"))
		}) || realpath.Within(step, "/proc")
	})
}

// agentWritesIn is agentWrites for a folder and all that it holds.
func (e *escalation) agentWritesIn(folder string) bool {
	resolved, _ := realpath.Resolve(folder)
	return e.agentWrites(folder) || slices.ContainsFunc(e.writable, func(root string) bool { return realpath.Within(fold(root), fold(resolved)) })
}

// checkShell checks what every command depends on: the shell, what it reads when it starts, and its variables.
func (e *escalation) checkShell(program string) {
	files := []string{program, e.env.file}
	for name := range strings.FieldsSeq(startupFiles) {
		files = append(files, filepath.Join(e.places.Home, name))
	}
	for _, file := range files {
		if e.agentWrites(file) {
			e.find(Steerable, "the sandbox can write %q, which the shell runs", file)
		}
	}
	for name, value := range e.env.variables {
		// Any place on the PATH counts, not only those before the program, because git and gh run helpers from it.
		places := listed(`PATH BASH_ENV ENV ZDOTDIR FPATH LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT GCONV_PATH DYLD_INSERT_LIBRARIES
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
	if name == "jq" && e.agentWrites(filepath.Join(e.places.Home, ".jq")) {
		e.find(Steerable, "the sandbox can write ~/.jq, which jq loads")
	}
	// The shell has the first ones built in, and Codex brings its own rg.
	if e.locate(name) == "" && !listed("cd set echo printf pwd test true rg", name) {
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
		if base := filepath.Base(resolved); slices.Contains(steps(file), "shims") || !strings.Contains(base, name) && !listed("coreutils busybox", base) {
			e.find(Steerable, "%q stands in for a program that the workspace may choose", file)
		}
	}
	return first
}
