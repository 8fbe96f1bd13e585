package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"jevctl/agent/store/home"
	"jevctl/agent/util/realpath"
)

// Places says where this user keeps what no fast approval may touch.
type Places struct {
	// Home is the user's home folder.
	Home string
	// Private holds Codex's home and jevctl's.
	Private []string
	// Path holds the folders on the user's PATH.
	Path []string
}

// Locate finds the places. A service has a stock PATH, so the one noted at install counts too.
func Locate(h home.Home) Places {
	user, _ := os.UserHomeDir() // without one, the protected names still apply
	path := filepath.SplitList(os.Getenv("PATH"))
	if manifest, err := h.ReadManifest(); err == nil {
		path = append(path, filepath.SplitList(manifest.Codex.Path)...)
	}
	return Places{Home: user, Private: []string{h.Codex, h.Dir}, Path: path}
}

// guarded returns the resolved files and folders that are protected with all they hold.
func (p Places) guarded(workspace, cwd string) (paths []string) {
	add := func(path string) {
		if resolved, ok := realpath.Resolve(path); ok {
			paths = append(paths, resolved)
		}
	}
	for _, path := range append([]string{"/etc", "/var/spool", "/usr/lib/systemd", "/Library"}, p.Private...) {
		add(path)
	}
	for _, folder := range p.Path {
		add(absolute(cwd, folder))
	}
	for name := range strings.FieldsSeq(".config .config/systemd .config/fish .config/autostart .local/share/systemd .local/share/keyrings Library AppData") {
		add(filepath.Join(p.Home, name))
	}
	// Dotfiles are often links into a repository, and AGENTS.md a link to another tool's file.
	for name := range strings.FieldsSeq(protectedNames) {
		add(filepath.Join(p.Home, name))
		add(filepath.Join(workspace, name))
	}
	return paths
}

// protectedNames are protected in any folder: what steers Codex and git,
// credentials, and what a shell or scheduler runs unasked.
const protectedNames = `
 .git .gitconfig .githooks .husky .codex .agents AGENTS.md AGENTS.override.md
 .ssh .gnupg .aws .azure .kube .docker .password-store .netrc .npmrc .pypirc .pgpass .git-credentials .env
 id_rsa id_ecdsa id_ed25519 credentials credentials.json credentials.toml secrets
 .profile .bashrc .bash_aliases .bash_profile .bash_login .bash_logout .zshenv .zprofile .zshrc .zlogin .zlogout .envrc
 crontab launchagents launchdaemons `

var protectedSet = sync.OnceValue(func() []string { return strings.Fields(strings.ToLower(protectedNames)) })

// protectedName reports whether a file or folder is protected by its name alone.
func protectedName(name string) bool {
	// Windows ignores a trailing dot or space.
	name = strings.TrimRight(strings.ToLower(name), ". ")
	switch filepath.Ext(name) {
	case ".pem", ".key", ".p12", ".pfx", ".keystore", ".jks", ".kdbx", ".tfstate", ".env", ".service", ".timer":
		return true
	}
	return strings.HasPrefix(name, ".env.") || slices.Contains(protectedSet(), name)
}
