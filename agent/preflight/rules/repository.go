package rules

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/git"
	"jevctl/agent/util/realpath"
)

// A repository is the workspace's own, once it is known that git would run nothing there that the coding agent chose.
type repository struct {
	*git.Repo
	// remotes holds the URLs of each remote.
	remotes map[string][]string
	// tracked holds the absolute path of each file in the index.
	tracked []string
	// changes holds entries of git's short status. Until listed, it has only the files whose changes git was told to overlook.
	changes []string
	listed  bool
	// conflicts means that the index holds the sides of a conflict.
	conflicts bool
}

// midway reports whether a merge or the like is unfinished. Staging would then discard the sides of a
// conflict, a commit can bring back stashed files, and git checkout -b forgets the merge.
func (r *repository) midway() bool {
	return r.conflicts || slices.ContainsFunc(under(r.GitDir(), "MERGE_HEAD MERGE_AUTOSTASH CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply"), exists)
}

// ownRepository returns the repository that git would find from the current folder, or nil after a finding.
func (e *escalation) ownRepository() *repository {
	for folder := e.cwd; len(e.Findings) == 0 && folder != e.project; folder = filepath.Dir(folder) {
		// With a HEAD file, a folder can itself be a git directory.
		if exists(filepath.Join(folder, ".git")) || exists(filepath.Join(folder, "HEAD")) {
			e.find(OtherRepository, "%q is a nested repository, whose settings the sandbox can write", folder)
		}
	}
	if e.repo == nil && len(e.Findings) == 0 {
		program := e.locate("git")
		e.checkGit(program)
		switch {
		case !exists(filepath.Join(e.project, ".git")) || realpath.WithinFold(e.home, e.project):
			e.find(OtherRepository, "the workspace has no repository of its own")
		case len(e.Findings) == 0:
			if err := e.openRepository(program); err != nil {
				e.find(Steerable, "%v", err)
			}
		}
	}
	if len(e.Findings) > 0 {
		return nil
	}
	e.note("Git uses the workspace's own repository. It has no active hook and no submodule, and no setting runs a program that the coding agent could have written.")
	return e.repo
}

// openRepository asks the thread's git, with the thread's settings, about the repository.
func (e *escalation) openRepository(program string) error {
	if entry := filepath.Join(e.project, ".git"); e.agentWritesIn(entry) {
		return fmt.Errorf("the sandbox can write %q", entry)
	}
	if e.places.WritableFolders().Holds(program) {
		return fmt.Errorf("another thread could write %q", program)
	}
	var variables []string
	for name := range strings.FieldsSeq("HOME XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM DEVELOPER_DIR PATH") {
		if value, set := e.env.variables[name]; set {
			variables = append(variables, name+"="+value)
		}
	}
	opened, err := git.OpenAs(e.ctx, program, e.project, variables)
	if err != nil {
		return err
	}
	if opened.Root != e.project || e.agentWritesIn(opened.GitDir()) || e.agentWritesIn(opened.CommonDir()) {
		return fmt.Errorf("git would use %q, which is not the workspace's own read-only git directory", opened.GitDir())
	}
	repo := &repository{Repo: opened, remotes: map[string][]string{}}
	if err := e.checkSettings(repo); err != nil {
		return err
	}
	if err := e.checkHooks(filepath.Join(repo.CommonDir(), "hooks")); err != nil {
		return err
	}
	if e.repo = repo; slices.Contains(e.Classes, shell.ClassGitLocal) {
		// Staging, a commit and a new branch each write one of these.
		files := under(repo.GitDir(), "index HEAD logs/HEAD refs/heads")
		e.watched = slices.DeleteFunc(files, func(file string) bool { return !exists(file) })
	}
	return repo.readIndex(e.ctx)
}

// readIndex notes the tracked files, and fails if git would run something for one of the files.
func (r *repository) readIndex(ctx context.Context) error {
	index, err := r.Output(ctx, "ls-files", "--stage", "-v", "-z")
	if err != nil {
		return err
	}
	submodules := exists(filepath.Join(r.Root, ".gitmodules")) || exists(filepath.Join(r.GitDir(), "modules"))
	for _, entry := range git.Fields(index) {
		// "TAG MODE ID STAGE\tNAME", where the tag "h" is a file that git assumes to be unchanged.
		about, name, _ := strings.Cut(entry, "\t")
		submodules = submodules || strings.HasPrefix(about[2:], "160000 ") || name == ".gitmodules"
		r.tracked = append(r.tracked, r.Root+"/"+name)
		r.conflicts = r.conflicts || !strings.HasSuffix(about, " 0")
		if about[0] == 'h' {
			r.changes = append(r.changes, " M "+name)
		}
	}
	if submodules {
		return errors.New("the repository has submodules, where git would run under settings that the sandbox can write")
	}
	// Many people have Git LFS set up for all repositories. Its filter, which installs hooks, runs only where .gitattributes asks.
	if slices.ContainsFunc(r.Settings(), func(s git.Setting) bool { return strings.HasPrefix(s.Key, "filter.lfs.") }) {
		if files, err := r.Output(ctx, "ls-files", "--cached", "--others", "--exclude-standard", "--", ":(attr:filter=lfs)"); err != nil || len(files) > 0 {
			return errors.New("git would run the filter of Git LFS")
		}
	}
	return nil
}

func (e *escalation) checkHooks(folder string) error {
	if e.agentWritesIn(folder) {
		return fmt.Errorf("the sandbox can write git's hooks in %q", folder)
	}
	entries, err := os.ReadDir(folder)
	if i := slices.IndexFunc(entries, func(hook fs.DirEntry) bool { return filepath.Ext(hook.Name()) != ".sample" }); i >= 0 {
		return fmt.Errorf("the hook %q is active, and may run the workspace's code", filepath.Join(folder, entries[i].Name()))
	}
	if err != nil && isFolder(folder) {
		return err
	}
	return nil
}
