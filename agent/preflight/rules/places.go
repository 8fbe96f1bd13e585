package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"jevctl/agent/privacy"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
	"jevctl/agent/util/writable"
)

// Places says where this user keeps what no fast approval may touch.
type Places struct {
	// Home is the user's home folder.
	Home string
	// Private holds Codex's home and jevctl's.
	Private []string
	// Path holds the folders on the user's PATH.
	Path []string
	// Snapshots is the folder where Codex notes the state of each thread's shell.
	Snapshots string
	// Writable, if set, returns the folders that any thread can or could write. We run no program from one.
	Writable func() writable.Folders
}

// Locate finds the places. A service has a stock PATH, so the one noted at install counts too.
func Locate(h home.Home) Places {
	user, _ := os.UserHomeDir() // without one, the protected names still apply
	path := filepath.SplitList(os.Getenv("PATH"))
	if manifest, err := h.ReadManifest(); err == nil {
		path = append(path, filepath.SplitList(manifest.Codex.Path)...)
	}
	return Places{
		Home: user, Private: []string{h.Codex, h.Dir}, Path: path, Snapshots: filepath.Join(h.Codex, "shell_snapshots"),
		Writable: func() writable.Folders { return usercodex.Writable(h) },
	}
}

// WritableFolders is what Writable returns, or none.
func (p Places) WritableFolders() writable.Folders {
	if p.Writable == nil {
		return writable.Folders{}
	}
	return p.Writable()
}

// guarded returns the resolved files and folders that are protected with all they hold.
// The protected names count in the home folder and the workspace, where they may be links:
// dotfiles often lead into a repository, and AGENTS.md to another tool's file.
func (p Places) guarded(workspace, cwd string) []string {
	paths := slices.Concat([]string{"/var/spool", "/usr/lib/systemd"}, under(p.Home, steeringNames), under(workspace, steeringNames))
	for _, folder := range p.Path {
		paths = append(paths, absolute(cwd, folder))
	}
	return append(resolveAll(paths), p.private(workspace)...)
}

// private returns those of the guarded places that may hold a secret.
func (p Places) private(workspace string) []string {
	const inHome = ` .config .config/systemd .config/fish .config/autostart .config/gh .local/share/systemd .local/share/keyrings Library AppData`
	return resolveAll(slices.Concat([]string{"/etc", "/Library"}, p.Private, under(p.Home, privateNames+inHome), under(workspace, privateNames)))
}

// under returns the paths of a list of names in a folder.
func under(folder, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}

// resolveAll returns where the paths lead, folded.
func resolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		if path, ok := realpath.Resolve(path); ok {
			resolved = append(resolved, fold(path))
		}
	}
	return resolved
}

// These names are protected in any folder.
const (
	// privateNames may hold a secret: credentials, and the settings of git, Codex and the shell. Write them in lower case.
	privateNames = `
 .git .gitconfig .codex .ssh .gnupg .aws .azure .kube .docker .password-store .netrc .npmrc .pypirc .pgpass .git-credentials .env
 id_rsa id_ecdsa id_ed25519 credentials credentials.json credentials.toml secrets .bash_history .zsh_history .envrc ` + startupFiles
	startupFiles = ".profile .bashrc .bash_aliases .bash_profile .bash_login .bash_logout .zshenv .zprofile .zshrc .zlogin .zlogout"
	// steeringNames say what Codex, git, a scheduler or a CI service does unasked.
	steeringNames = `
 .agents AGENTS.md AGENTS.override.md .githooks .husky .pre-commit-config.yaml lefthook.yml .lefthook.yml
 crontab launchagents launchdaemons
 .github .gitlab .gitlab-ci.yml .gitea .forgejo .ci .circleci .buildkite .teamcity .tekton .semaphore .woodpecker .woodpecker.yml
 .woodpecker.yaml .travis.yml .drone.yml .cirrus.yml .appveyor.yml appveyor.yml .azure-pipelines azure-pipelines.yml azure-pipelines.yaml
 bitbucket-pipelines.yml bitrise.yml buildspec.yml cloudbuild.yaml cloudbuild.yml codemagic.yaml Jenkinsfile`
)

var foldedSteeringNames = sync.OnceValue(func() string { return fold(steeringNames) })

// foldName returns a name as any disk could take it. Windows ignores a trailing dot or space.
func foldName(name string) string {
	return strings.TrimRight(fold(name), ". ")
}

// protectedName reports whether a file or folder is protected by its name alone.
func protectedName(name string) bool {
	name = foldName(name)
	return privateName(name) || match.Listed(foldedSteeringNames(), name) || hasExtension(name, ".service .timer .jenkinsfile") ||
		match.HasPrefix(name, ".env.", "jenkinsfile.") || strings.HasSuffix(name, ".gitlab-ci.yml")
}

// privateName reports whether a protected name is one that may hold a secret.
func privateName(name string) bool {
	name = foldName(name)
	return match.Listed(privateNames, name) || privacy.CredentialName(name) && !hasExtension(name, ".example .sample .template")
}

func hasExtension(name, extensions string) bool { return match.Listed(extensions, filepath.Ext(name)) }
