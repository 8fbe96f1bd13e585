package installer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/bom"
	"jevctl/agent/util/hint"
	"jevctl/hook"
	"jevctl/installer/hooksedit"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

// CodexHooks is the path of Codex's hooks.json.
func CodexHooks(h home.Home) string { return filepath.Join(h.Codex, "hooks.json") }

// program is how the user's shell runs the installed copy of jevctl.
func program(h home.Home) string {
	if runtime.GOOS != "windows" {
		// Only a NUL byte, which no path holds, cannot be quoted for Bash.
		quoted, _ := syntax.Quote(h.Binary(), syntax.LangBash)
		return quoted
	}
	return windowsProgram(h.Binary())
}

// windowsProgram spells path so that both cmd and PowerShell run it: Codex may use either.
func windowsProgram(path string) string {
	quoted := strings.ContainsAny(path, " '")
	switch {
	case strings.ContainsAny(path, "&()^;,=$`{}") || quoted && strings.Contains(path, "@"):
		// `--%` keeps PowerShell from reading the rest, and cmd skips it. The `if`
		// keeps the quotes, which cmd drops when they come first around such a path.
		return `cmd --% /d /c if 1==1 "` + path + `"`
	case quoted:
		return `cmd /c "` + path + `"`
	}
	return path
}

// HookCommand is the command of each of our hooks.
func HookCommand(h home.Home) string { return program(h) + " hook" }

// ourCommand also accepts the hooks of a home that has moved, or that a shared
// file brought from another machine.
func ourCommand(h home.Home) func(string) bool {
	plain := strings.NewReplacer(`\`, "/", `"`, "", "'", "", ".exe", "")
	return func(command string) bool {
		spelled := plain.Replace(command)
		return command == HookCommand(h) || strings.HasSuffix(spelled, "/jevctl/bin/jevctl hook") || spelled == plain.Replace(`cmd /c `+h.Binary()+" hook")
	}
}

func ourHooks(h home.Home) (hooks []hooksedit.Hook) {
	for _, d := range hook.Definitions() {
		hooks = append(hooks, hooksedit.Hook{Event: d.Event, Command: HookCommand(h), Timeout: d.Timeout, StatusMessage: d.StatusMessage})
	}
	return hooks
}

// learnHooks notes in r what hooks.json has of its own, unless ours are in it already.
func (r *receipt) learnHooks(p *plan.Plan, h home.Home) error {
	text, placed, err := readAs(CodexHooks(h), hooksedit.List)
	if err != nil {
		return err
	}
	if mark, _ := bom.Cut(text); mark != "" {
		p.Notef("%s starts with a byte order mark, so Codex ignores every hook in it. Save it as plain UTF-8.", CodexHooks(h))
	}
	config, _ := usercodex.ReadConfig(h) // learnUpstream reports one that cannot be read
	if config.DefinesHooks {
		p.Notef("%s defines hooks too. Those and ours all run, but Codex warns when both files have some.", h.CodexConfig())
	}
	ours := ourCommand(h)
	if !slices.ContainsFunc(placed, func(p hooksedit.Placed) bool { return ours(p.Command) }) {
		r.StaleTrust = staleTrust(h, config, placed)
		r.Hooks, err = hooksedit.Remember(text)
	}
	return err
}

// changeCodex makes want our hooks, and carries trust across that along with another
// change to the config. It reports whether the config can be changed.
func (r receipt) changeCodex(p *plan.Plan, h home.Home, want []hooksedit.Hook, change func(*tomledit.Document)) bool {
	// The two files depend on each other, so each is tried on its own first.
	var hooksAlone, configAlone plan.Plan
	var moves []move
	hooksAlone.Edit(CodexHooks(h), 0o600, func(text []byte) ([]byte, error) {
		edited, err := hooksedit.Sync(text, want, ourCommand(h), r.Hooks)
		if err == nil {
			moves = movesBetween(text, edited, ourCommand(h))
		}
		return edited, err
	})
	if hooksAlone.Err() != nil {
		moves = nil
	}
	configAlone.Edit(h.CodexConfig(), 0o600, func(text []byte) ([]byte, error) {
		text, err := tomledit.Edit(text, func(config *tomledit.Document) { r.carryTrust(config, h, moves) }, change)
		if r.NoConfig && len(text) == 0 {
			return nil, err
		}
		return text, err
	})
	if configAlone.Err() != nil && slices.ContainsFunc(moves, func(m move) bool { return m.to != "" }) {
		p.Refuse(fmt.Errorf("%s: our hooks stay for now, or those after them would lose their trust", CodexHooks(h)))
	} else {
		p.Append(&hooksAlone)
	}
	p.Append(&configAlone)
	return configAlone.Err() == nil
}

// TrustStep says how a user trusts our hooks, which is theirs alone to do.
const TrustStep = `start codex and choose "Trust all and continue", or review them with /hooks`

// CheckHooks asks Codex whether it would run each of our hooks.
func CheckHooks(ctx context.Context, h home.Home) error {
	server, err := usercodex.Find(h).StartAppServer(ctx)
	if err != nil {
		return hint.With(err, "run `jevctl doctor`")
	}
	defer server.Close()
	listed, problems, err := server.Hooks(ctx, h.Codex)
	if err != nil {
		return hint.With(err, "run `jevctl doctor`")
	}
	return JudgeHooks(h, listed, problems)
}

// JudgeHooks is CheckHooks on what Codex has already said.
func JudgeHooks(h home.Home, listed []cli.Hook, problems []string) error {
	var missing, skipped []string
	for _, want := range ourHooks(h) {
		i := slices.IndexFunc(listed, func(l cli.Hook) bool { return l.Command == want.Command && strings.EqualFold(l.Event, want.Event) })
		if i < 0 {
			missing = append(missing, want.Event)
		} else if !listed[i].Runs() {
			skipped = append(skipped, want.Event)
		}
	}
	switch {
	case len(missing) > 0 && len(problems) > 0:
		return hint.With(fmt.Errorf("our hooks are not loaded; Codex says: %s", strings.Join(problems, "; ")),
			"correct that file, which must be UTF-8 with no byte order mark")
	case len(missing) > 0:
		return hint.With(fmt.Errorf("our hooks for %s are not loaded", strings.Join(missing, ", ")),
			"run `jevctl install --apply`, and leave Codex's hooks feature on")
	case len(skipped) == len(ourHooks(h)):
		return hint.With(errors.New("jevctl's hooks are not trusted, so Codex skips them"), TrustStep)
	case len(skipped) > 0:
		return hint.With(fmt.Errorf("our hooks for %s are not trusted or are switched off, so Codex skips them", strings.Join(skipped, ", ")), TrustStep)
	}
	return nil
}
