package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex/cli"
	"jevctl/agent/codex/review"
	"jevctl/agent/router/checkup"
	"jevctl/agent/store/config"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/hint"
	"jevctl/hook"
	"jevctl/installer"
	"jevctl/installer/patch"
	"jevctl/installer/plugin"
	"jevctl/patches"
)

// codexView is how Codex itself sees its setup, with every layer of its config applied.
type codexView struct {
	// Config is the answer to config/read.
	Config          usercodex.Config `json:"config"`
	hooks           []cli.Hook
	hookProblems    []string
	shell           cli.Shell
	account         cli.Account
	requirements    *cli.Requirements
	requirementsErr error
}

func (c *checker) askCodex(ctx context.Context) error {
	server, err := c.program.StartAppServer(ctx)
	if err != nil {
		return err
	}
	defer server.Close()
	v := &c.view
	if err := server.Call(ctx, "config/read", struct{}{}, v); err != nil {
		return err
	}
	if v.hooks, v.hookProblems, err = server.Hooks(ctx, c.home.Codex); err != nil {
		return err
	}
	// A question that hangs takes the later ones with it. The login, which may wait for a keyring, comes last.
	v.requirements, v.requirementsErr = server.Requirements(ctx)
	v.shell, _ = server.Shell(ctx)     // the check that needs it says so
	v.account, _ = server.Account(ctx) // the check that needs it can do without
	return nil
}

func (c *checker) codex(ctx context.Context) Finding {
	if c.versionErr != nil {
		return Broken.finding(usercodex.InstallStep, "%v", c.versionErr)
	}
	if err := cmp.Or(usercodex.CheckVersion(c.program, c.version), usercodex.CheckNamed(c.settings.Codex)); err != nil {
		return Broken.because(err)
	}
	if shell, err := usercodex.InShell(c.home).Version(ctx); err == nil && shell != c.version {
		return Warning.finding("upgrade the older one; jevctl follows whichever you use",
			"this shell has Codex %s, but the one used last is %s", shell, c.version)
	}
	if c.settings.Preflight.Mode == config.ModeEnforce && !review.Supported(c.version) {
		return Warning.finding("upgrade Codex; routing and verification work as they are",
			"the preflight cannot skip Guardian on Codex %s: it needs %s or later", c.version, review.OldestVersion)
	}
	return ok("version %s, at %s", c.version, c.program.Path)
}

func (c *checker) codexConfig(context.Context) Finding {
	own, err := usercodex.ReadConfig(c.home)
	if err := cmp.Or(err, installer.CheckConnection(own, c.manifest)); err != nil {
		return Broken.because(err)
	}
	// Without Codex's own view, the user's file is all that can be known.
	if c.viewErr == nil && installer.CheckConnection(c.view.Config, c.manifest) != nil {
		return Broken.finding("look for a `-c` in a script that starts Codex, or ask your administrator", "another layer of Codex's config overrides %s", c.home.CodexConfig())
	}
	return ok("points at the proxy")
}

func (c *checker) hooks(context.Context) Finding {
	if r := c.view.requirements; r != nil && r.AllowManagedHooksOnly {
		return Broken.finding("ask your administrator, or set verify.mode to off", "only managed hooks may run, so no task is verified")
	}
	if err := installer.JudgeHooks(c.home, c.view.hooks, c.view.hookProblems); err != nil {
		return Broken.because(err)
	}
	skipped := 0
	for _, other := range c.view.hooks {
		if other.Enabled && !other.Runs() {
			skipped++
		}
	}
	if skipped > 0 {
		return Warning.finding("review them with /hooks in Codex", "ours are trusted, but Codex skips %d of your other hooks as untrusted", skipped)
	}
	return ok("loaded and trusted")
}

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

func (c *checker) plugin(ctx context.Context) Finding {
	out, err := c.program.Output(ctx, "plugin", "list", "--json")
	failure, failed := errors.AsType[*cli.Error](err)
	switch listed := gjson.GetBytes(out, `installed.#(pluginId=="`+plugin.ID+`")`); {
	case failed && strings.Contains(failure.Stderr, c.home.Dir):
		return Broken.finding(reinstall, "`codex plugin list` fails on jevctl's marketplace")
	case err != nil || !gjson.ValidBytes(out):
		return Unchecked.finding("run `codex plugin list` to see why", "Codex did not list its plugins")
	case !listed.Exists():
		return Broken.finding(reinstall, "Codex does not list %s", plugin.ID)
	case !listed.Get("enabled").Bool():
		return Warning.finding("switch it on with /plugins in Codex", "%s is switched off", plugin.ID)
	}
	return ok("Codex lists %s", plugin.ID)
}

func (c *checker) routing(ctx context.Context) Finding {
	if c.settings.Router.Mode == config.ModeOff {
		return ok("router.mode is off")
	}
	active := c.settings.Router.Mode == config.ModeActive
	switch r := checkup.Examine(ctx, c.home, &c.settings, c.program); {
	case hint.Next(r.Stopped) == checkup.AskDoctor:
		return Warning.finding("mend any check above that fails, or raise router.timeout if Jev is slower than that; a routed call clears this",
			"at your latest tasks, %v", r.Stopped)
	case r.Stopped != nil && active:
		return Broken.because(r.Stopped)
	case r.Stopped != nil || r.Outdated != nil:
		return Warning.because(cmp.Or(r.Stopped, r.Outdated))
	case active:
		return ok("routes %s", r.Lineup)
	default:
		return ok("once enabled, routes %s", r.Lineup)
	}
}

func (c *checker) requirements(context.Context) Finding {
	if err := c.view.requirementsErr; err != nil {
		return Unchecked.finding("start `codex` to read its own error; until they can be read, nothing is routed or enforced", "%v", err)
	}
	if c.view.requirements != nil {
		return Warning.finding("to skip Guardian here, use the native module: `jevctl install --codex-src DIR`",
			"an administrator manages this Codex, so the preflight never enforces through the proxy")
	}
	return ok("Codex is not managed")
}

// patch looks at the checkout that install patched.
func (c *checker) patch(ctx context.Context) Finding {
	dir := installer.PatchedSource(c.home)
	fix := "run `jevctl patch status --repo " + dir + "`"
	switch checkout, err := patch.Open(ctx, c.home, dir, patches.Pins()); {
	case err != nil:
		return Warning.finding(fix, "the checkout that had the native module has changed: %v", err)
	case checkout.State != patch.Applied:
		return Warning.finding(fix, "the native module is %s", checkout.State)
	}
	return ok("the native module is in %s", dir)
}
