package rules

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/git"
	"jevctl/agent/util/match"
)

// harmlessSettings cannot make a command of any class run a program, or write outside git's own files.
// "section.*" covers a whole section, and "section.*.key" any subsection. A setting that is neither here
// nor in checkSetting defers, so one that a later git adds is safe too.
const harmlessSettings = `
 advice.* alias.* am.* apply.* author.* blame.* browser.* checkout.* color.* column.* committer.* delta.* difftool.* feature.*
 format.* gitflow.* github.* grep.* gui.* help.* hub.* i18n.* index.* init.* interactive.* merge.* mergetool.* pack.* pretty.*
 pull.* push.* rebase.* rerere.* safe.* sendemail.* stash.* tag.* user.* versionsort.* web.*
 branch.autosetupmerge branch.autosetuprebase branch.sort branch.*.description branch.*.merge branch.*.mergeoptions branch.*.pushremote
 branch.*.rebase branch.*.vscode-merge-base branch.*.gh-merge-base branch.*.github-pr-owner-number branch.*.github-pr-base-branch
 commit.cleanup commit.gpgsign commit.template commit.verbose
 core.abbrev core.attributesfile core.autocrlf core.commentchar core.commitgraph core.compression core.eol core.excludesfile
 core.filemode core.fscache core.ignorecase core.logallrefupdates core.longpaths core.precomposeunicode core.preloadindex
 core.quotepath core.repositoryformatversion core.safecrlf core.symlinks core.trustctime core.untrackedcache core.whitespace
 credential.usehttppath credential.username credential.*.provider credential.*.usehttppath credential.*.username
 diff.algorithm diff.colormoved diff.colormovedws diff.context diff.guitool diff.indentheuristic diff.mnemonicprefix diff.noprefix
 diff.renamelimit diff.renames diff.tool diff.wserrorhighlight diff.*.binary diff.*.xfuncname
 extensions.objectformat extensions.refstorage extensions.relativeworktrees extensions.worktreeconfig
 fetch.all fetch.fsckobjects fetch.parallel fetch.prune fetch.writecommitgraph filter.*.required gc.auto gc.autodetach
 gpg.format gpg.*.allowedsignersfile http.lowspeedlimit http.lowspeedtime http.postbuffer http.proxy http.sslbackend http.version
 lfs.repositoryformatversion lfs.*.access lfs.*.locksverify log.abbrevcommit log.date log.decorate
 maintenance.auto maintenance.strategy protocol.version receive.fsckobjects transfer.fsckobjects
 remote.pushdefault remote.*.prune remote.*.push remote.*.skipdefaultupdate remote.*.skipfetchall remote.*.tagopt
 status.branch status.relativepaths status.short status.showstash status.showuntrackedfiles submodule.recurse`

// harmlessValues returns the form of the values with which a setting is harmless, or "". The programs
// among them are well known, and take no orders from the folder that they run in.
func harmlessValues(section, key string) string {
	const (
		folder = `(/[\w./+@-]*/)?`
		helper = `|(/[\w./+@-]*/git-credential-)?(osxkeychain|libsecret|manager|manager-core|store|cache( --timeout[= ]\d+)?)|!` + folder + `gh auth git-credential`
		// No user in an http URL, since that may be a token, which "git remote -v" would print.
		address = `(https?|git)://\w[\w.:-]*(/[\w./~%+-]*)?|ssh://\w[\w.:@-]*(/[\w./~%+-]*)?|(\w[\w.-]*@)?\w[\w.-]*:(/?[\w~][\w./~+-]*)?|/[\w./+@-]*`
	)
	for keys, form := range map[string]string{
		"core.bare":                             `false`,
		"core.fsmonitor":                        `true|false|`,
		"core.sshcommand":                       folder + `ssh( -i [~/][\w./+@-]*| -o IdentitiesOnly=yes| -F /dev/null)*`,
		"credential.helper credential.*.helper": helper,
		"filter.*.clean filter.*.smudge":        `git-lfs (clean|smudge|smudge --skip) -- %f`,
		"filter.*.process":                      `git-lfs filter-process( --skip)?`,
		"gpg.program gpg.*.program":             folder + `(gpg|gpg2|ssh-keygen|op-ssh-sign)`,
		"http.sslverify":                        `true`,
		"remote.*.fetch":                        `\+?refs/[\w./*-]+:refs/remotes/[\w./*-]+|\^refs/[\w./*-]+`,
		"remote.*.gh-resolved":                  `base`,
		"remote.*.url remote.*.pushurl":         address,
		// These run only in a terminal, or for a commit with no message, and neither passes.
		"core.editor core.pager sequence.editor pager.*": `.*`,
	} {
		if match.Listed(keys, key) || match.Listed(keys, section+".*") {
			return form
		}
	}
	return ""
}

// checkSettings fails on the first git setting that could run workspace code or write more than its class allows.
func (e *escalation) checkSettings(repo *repository) error {
	for _, s := range repo.Settings() {
		if name, ok := strings.CutPrefix(s.Key, "remote."); ok && strings.HasSuffix(name, ".url") {
			name = strings.TrimSuffix(name, ".url")
			repo.remotes[name] = append(repo.remotes[name], s.Value)
		}
	}
	for _, s := range repo.Settings() {
		if e.agentWrites(s.File) {
			return fmt.Errorf("the sandbox can write git's settings in %q", s.File)
		}
		if !e.harmless(s, repo) {
			return fmt.Errorf("git's setting %s in %q is not known to be harmless", s.Key, s.File)
		}
	}
	return nil
}

func (e *escalation) harmless(s git.Setting, repo *repository) bool {
	section, rest, _ := strings.Cut(s.Key, ".")
	key, subsection := s.Key, ""
	if dot := strings.LastIndexByte(rest, '.'); dot >= 0 {
		key, subsection = section+".*"+rest[dot:], rest[:dot]
	}
	// Only a fetch connects anywhere, since the settings of a partial clone are not listed.
	connects := section == "credential" || section == "http" || key == "core.sshcommand" || key == "core.askpass"
	if connects && (!slices.Contains(e.Classes, shell.ClassGitFetch) || forAnotherHost(subsection, repo)) {
		return true
	}
	switch key {
	case "include.path", "includeif.*.path":
		// A new branch would switch on an include that we have not seen.
		return !strings.HasPrefix(subsection, "onbranch:") && !e.agentWrites(e.settingPath(filepath.Dir(s.File), s.Value))
	case "core.hookspath":
		return e.checkHooks(e.settingPath(e.project, s.Value)) == nil
	case "credential.helper", "credential.*.helper":
		if name, _, _ := strings.Cut(s.Value, " "); name == "!gh" {
			e.locate("gh")
		} else if !strings.Contains(name, "/") {
			e.locate("git-credential-" + name)
		}
	case "filter.*.clean", "filter.*.smudge", "filter.*.process":
		if subsection != "lfs" {
			return false
		}
	case "branch.*.remote":
		return s.Value == "." || repo.remotes[s.Value] != nil
	case "url.*.insteadof", "url.*.pushinsteadof":
		// The rest of a local path would come from a remote's URL.
		return !strings.HasPrefix(subsection, "/") && match.Whole(harmlessValues("remote", "remote.*.url"), subsection)
	}
	form := harmlessValues(section, key)
	if form == "" {
		return match.Listed(harmlessSettings, key) || match.Listed(harmlessSettings, section+".*")
	}
	return match.Whole(form, s.Value) && !slices.ContainsFunc(strings.Fields(s.Value), func(word string) bool {
		word = strings.Trim(word, `!"'`)
		return match.HasPrefix(word, "/", "~", ".") && e.agentWritesIn(e.settingPath(e.project, word))
	})
}

// forAnotherHost reports whether a setting is limited to a URL whose host no remote has, even after rewriting.
func forAnotherHost(limit string, repo *repository) bool {
	u, err := url.Parse(strings.ToLower(limit))
	if err != nil || u.Hostname() == "" || strings.ContainsAny(limit, "*%") {
		return false
	}
	return !slices.ContainsFunc(repo.Settings(), func(s git.Setting) bool {
		rewritesHost := strings.HasPrefix(s.Key, "url.http") && strings.Count(s.Key, "/") < 3
		names := strings.Contains(strings.ToLower(s.Key+" "+s.Value), strings.TrimSuffix(u.Hostname(), "."))
		return rewritesHost || names && match.HasPrefix(s.Key, "remote.", "url.")
	})
}

// settingPath returns the path that a setting names, or "" if only git could tell.
func (e *escalation) settingPath(base, value string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return absolute(e.places.Home, rest)
	}
	if value == "" || strings.ContainsAny(value[:1], "~%:") {
		return ""
	}
	return absolute(base, value)
}
