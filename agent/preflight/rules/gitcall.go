package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/git"
	"jevctl/agent/util/humanize"
	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
)

// checkRepositoryCall checks the arguments and the effect of one call of git or gh.
func (e *escalation) checkRepositoryCall(call shell.Call) {
	repo := e.ownRepository()
	if repo == nil {
		return
	}
	if call.Program == "gh" {
		e.checkGHCache()
	}
	var pathspecs []string
	remote := "origin"
	for _, arg := range call.Args {
		switch arg.Role {
		case shell.Pathspec:
			for _, spelled := range e.expand(arg) {
				pathspecs = append(pathspecs, fold(e.pathspec(spelled)))
			}
		case shell.Revision:
			// git diff compares any two files on the disk if one of them is outside the repository.
			e.pathspec(arg.Text)
			for _, path := range strings.Split(arg.Text, ":")[1:] {
				e.pathspec("./" + path)
			}
		case shell.MessageFile:
			if path, ok := e.readable(e.expand(arg)[0]); ok && !realpath.Within(path, e.workspace) {
				e.find(Outside, "the message in %q is outside the workspace", path)
			}
		case shell.NewBranch:
			e.checkNewBranch(arg.Text)
		case shell.Remote:
			remote = arg.Text
		case shell.Repository:
			e.checkOnGitHub(arg.Text)
		case shell.Endpoint:
			if path := strings.Split(strings.TrimPrefix(arg.Text, "/"), "/"); path[1] != "{owner}" {
				e.checkOnGitHub(path[1] + "/" + path[2])
			}
		}
	}
	switch {
	case call.Class == shell.ClassGitFetch && repo.remotes[remote] == nil:
		e.find(OtherRepository, "%q is not one of the repository's remotes, so git would take it for a path", remote)
	case call.Class == shell.ClassGitFetch || call.Class == shell.ClassGHRead:
		e.note("Only a repository among the workspace's configured remotes is contacted, and nothing there is changed.")
	case e.deniesPartOf(e.project) || e.deniesPartOf(repo.CommonDir()):
		e.find(Protected, "the sandbox may not read part of the repository, and git would")
	case call.Class == shell.ClassGitLocal && repo.midway():
		e.find(Unrecoverable, "a merge, rebase, cherry-pick or revert is under way")
	case len(e.Findings) > 0:
	case call.Effect == shell.ShowsFiles:
		e.checkShown(pathspecs)
	case call.Effect != 0:
		e.checkStaged(call.Effect, pathspecs)
	}
}

// deniesPartOf reports whether the sandbox could be kept from reading anything in a folder.
func (e *escalation) deniesPartOf(folder string) bool {
	folder = fold(folder)
	return slices.ContainsFunc(e.denied, func(denied string) bool {
		base, pattern := doublestar.SplitPattern(denied)
		return realpath.Within(denied, folder) || realpath.Within(folder, denied) || strings.ContainsAny(pattern, "*?[{") && realpath.Within(folder, base)
	})
}

// pathspec checks a path that git is given, and returns it as git reads it: without following links.
func (e *escalation) pathspec(spelled string) string {
	if strings.HasPrefix(spelled, ":") || strings.ContainsAny(spelled, `*?[\`) {
		e.find(Unreadable, "git would read %q as a pattern", spelled)
	}
	path := filepath.Clean(absolute(e.cwd, spelled))
	// To git, a path that climbs out of the repository and comes back is outside it.
	resolved, ok := e.readable(spelled)
	if ok && (!realpath.Within(path, e.project) || !realpath.Within(resolved, e.project) || slices.Contains(steps(spelled), "..")) {
		e.find(Outside, "%q may lead outside the workspace's repository", spelled)
	}
	return path
}

// checkShown objects if git could print a tracked file that may hold a secret.
func (e *escalation) checkShown(pathspecs []string) {
	for _, file := range e.repo.tracked {
		if slices.ContainsFunc(steps(file[len(e.project):]), privateName) && (pathspecs == nil || withinAny(file, pathspecs)) {
			e.find(Protected, "git could print %q, which is protected", file)
		}
	}
}

// checkStaged checks each file that a call would stage or commit.
func (e *escalation) checkStaged(effect shell.Effect, pathspecs []string) {
	if !e.repo.listed {
		out, err := e.repo.Output(e.ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
		if err != nil {
			e.find(Unreadable, "git could not list the changes: %v", err)
		}
		e.repo.changes, e.repo.listed = append(e.repo.changes, git.Fields(out)...), true
	}
	files := 0
	for _, entry := range e.repo.changes {
		// "XY name", where X is the state in the index and Y that in the work tree.
		path, untracked := filepath.Join(e.project, entry[3:]), entry[0] == '?'
		commits := effect&shell.Commits != 0 && entry[0] != ' ' && !untracked
		stages := effect&shell.Stages != 0 || effect&shell.StagesTracked != 0 && !untracked
		named := pathspecs == nil || withinAny(path, pathspecs) || slices.ContainsFunc(pathspecs, func(spec string) bool { return realpath.Within(spec, fold(path)) })
		if !commits && (!stages || !named || entry[1] == ' ') {
			continue
		}
		switch files++; {
		case e.protected(path):
			e.find(Protected, "git would stage or commit %q, which is protected", path)
		case len(path) > maxPathBytes:
			e.find(Unreadable, "git would stage or commit a path that is too long to check")
		case !realpath.Within(path, e.workspace):
			e.find(Outside, "git would stage or commit %q, which is outside the workspace", path)
		case exists(filepath.Join(path, ".git")):
			e.find(OtherRepository, "git would stage the nested repository %q, and later run inside it", path)
		}
	}
	if effect&shell.Commits == 0 {
		e.note("git add would stage changes to %s, none of them protected.", humanize.Plural(files, "file"))
	} else {
		e.note("git commit would make a new local commit of %s, besides any that this command stages first. None is protected.", humanize.Plural(files, "file"))
	}
}

// checkNewBranch objects to a name that would hide another. Where the disk ignores letter case, "Main" would move "main".
func (e *escalation) checkNewBranch(name string) {
	out, err := e.repo.Output(e.ctx, "rev-parse", "--symbolic", "--branches", "--tags")
	first, _, _ := strings.Cut(name, "/")
	if err != nil || e.repo.remotes[first] != nil || match.Listed(strings.ToLower(string(out)), strings.ToLower(name)) {
		e.find(Protected, "the branch %q would take the name of another branch, a tag or a remote", name)
	}
}

// checkOnGitHub objects unless OWNER/NAME is one of the remotes.
func (e *escalation) checkOnGitHub(name string) {
	for _, urls := range e.repo.remotes {
		for _, prefix := range []string{"https://github.com/", "ssh://git@github.com/", "git@github.com:"} {
			if strings.EqualFold(strings.TrimSuffix(strings.TrimSuffix(urls[0], "/"), ".git"), prefix+name) {
				return
			}
		}
	}
	e.find(OtherRepository, "%q is not one of the repository's remotes on github.com", name)
}
