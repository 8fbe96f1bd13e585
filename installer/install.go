package installer

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
	"jevctl/installer/plan"
	"jevctl/installer/plugin"
	"jevctl/installer/service"
	"jevctl/installer/tomledit"
)

// InstallOptions are the user's choices for an install.
type InstallOptions struct {
	// NoService leaves running the agent to the user.
	NoService bool
	// CodexSource, if set, is a checkout of Codex that gets the native module.
	CodexSource string
	// Full makes the plan show our own new files whole.
	Full bool
}

// Install plans an install, which is also the repair or upgrade of one. Where
// all is in place the plan is empty.
func Install(ctx context.Context, h home.Home, options InstallOptions) (*plan.Plan, error) {
	p := &plan.Plan{}
	r, err := readReceipt(h)
	if err := cmp.Or(requireOwnFolder(h), checkCodexVersion(ctx, p, h), err); err != nil {
		return nil, err
	}
	if !options.Full {
		p.Own = []string{h.Dir, plugin.Cache(h)}
	}
	old, err := h.ReadManifest()
	if old.SchemaVersion > home.ManifestVersion {
		return nil, err
	}
	if err != nil {
		old = home.Manifest{} // a damaged one is replaced
	}
	m := home.Manifest{SchemaVersion: home.ManifestVersion, Codex: recordCodex(p, h, old.Codex), Env: outboundEnv(h)}
	if m.Upstream, err = r.learn(p, h); err != nil {
		return nil, err
	}
	if m.Port, m.Token, err = keepOrChooseAddress(ctx, h, old); err != nil {
		return nil, err
	}
	if !options.NoService {
		m.Service = string(service.Detect(ctx, h))
	}

	writeDefaultSettings(ctx, p, h)
	if options.CodexSource != "" {
		p.Refuse(r.patchSource(ctx, p, h, options.CodexSource))
	}
	installAgent(ctx, p, h, r, old, m)
	plugin.Write(p, h, program(h))
	exemptLoopback(p, h)
	r.editCodex(p, h, m)
	noteLimits(ctx, p, h, m)
	return p, nil
}

// learn notes in r what Codex's home holds without jevctl.
func (r *receipt) learn(p *plan.Plan, h home.Home) (home.Upstream, error) {
	if !exists(h.CodexConfig()) {
		r.NoConfig = true
	}
	if !Installed(h) {
		r.NoDotenv = !exists(codexDotenv(h))
		for _, folder := range plugin.SharedFolders(h) {
			if !exists(folder) {
				r.NewFolders = append(r.NewFolders, folder)
			}
		}
	}
	upstream, err := r.learnUpstream(h)
	if r.chained {
		p.Notef("Codex's %s belongs to another tool that forwards to jevctl, so it stays. "+
			"Before `jevctl rollback` or `jevctl service stop`, make that tool forward to OpenAI.", baseURLName)
	}
	return upstream, errors.Join(err, r.learnHooks(p, h))
}

// editCodex adds our entries to Codex's two files.
func (r receipt) editCodex(p *plan.Plan, h home.Home, m home.Manifest) {
	r.changeCodex(p, h, ourHooks(h), func(config *tomledit.Document) {
		r.pointAt(config, m.BaseURL())
		plugin.Register(config, h)
	})
}

// recordCodex returns the Codex that the agent is to run until a hook names another.
func recordCodex(p *plan.Plan, h home.Home, earlier home.Codex) home.Codex {
	program := usercodex.InShell(h).Path
	if program != earlier.Program {
		p.Remove(usercodex.LastUsedPath(h))
	} else if _, err := exec.LookPath("codex"); err != nil && program != "" {
		return earlier // its launcher may need the PATH of that time
	}
	return home.Codex{Program: program, Path: os.Getenv("PATH")}
}

// checkCodexVersion refuses a first install if the user's only Codex is too old. Where
// there is a newer one too, or an install to repair, it adds a note.
func checkCodexVersion(ctx context.Context, p *plan.Plan, h home.Home) error {
	own := usercodex.InShell(h)
	version, _ := own.Version(ctx) // install needs no Codex
	tooOld := usercodex.CheckVersion(own, version)
	if tooOld == nil {
		return nil
	}
	recentEnough := func(other cli.Codex) bool {
		version, err := other.Version(ctx)
		return err == nil && usercodex.CheckVersion(other, version) == nil
	}
	if !Installed(h) && !slices.ContainsFunc(usercodex.All(h), recentEnough) {
		return tooOld
	}
	p.Notef("Note that %v: %s.", tooOld, hint.Next(tooOld))
	return nil
}

// noteLimits tells the user where this install will do less than they expect.
func noteLimits(ctx context.Context, p *plan.Plan, h home.Home, m home.Manifest) {
	if service.New(h, m).NeedsLinger(ctx) {
		p.Notef("systemd stops the agent when you log out, even under a Codex left running in tmux. " +
			"On a terminal, --apply offers to prevent that; so does `loginctl enable-linger`.")
	}
	if service.Kind(m.Service) == service.Supervisor && !Installed(h) {
		p.Notef("There is no service manager here. After a reboot, jevctl's SessionStart hook starts the agent, " +
			"once you have trusted it; so does `jevctl service start`.")
	}
	if m.Codex.Program == "" {
		p.Notef("Codex was not found. jevctl learns where it is when it first runs our hooks, or from `jevctl config set codex.program PATH`.")
	}
	config, _ := usercodex.ReadConfig(h) // the plan has been refused if this fails
	if err := checkProvider(config); err != nil {
		p.Notef("Note that %v: %s.", err, hint.Next(err))
	}
	if how := shared(ctx, h); how != "" {
		p.Notef("%s is %s. If other machines share it, note that the proxy's URL works on this one only: "+
			"elsewhere Codex would wait for ever.", h.CodexConfig(), how)
	}
}

// shared says what suggests that other machines use Codex's config, if anything.
func shared(ctx context.Context, h home.Home) string {
	path := h.CodexConfig()
	for _, name := range []string{path, filepath.Dir(path)} {
		if target, err := os.Readlink(name); err == nil {
			return "reached through a link to " + target
		}
	}
	repo, err := git.Open(ctx, h.Codex, usercodex.Writable(h))
	if err != nil {
		return ""
	}
	resolved, _ := realpath.Resolve(path)
	if tracked, _ := repo.Output(ctx, "ls-files", "--", ":(literal)"+resolved); len(tracked) > 0 {
		return "tracked by git"
	}
	return ""
}
