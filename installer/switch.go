package installer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"jevctl/agent/control"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
	"jevctl/installer/plugin"
	"jevctl/installer/service"
	"jevctl/installer/tomledit"
)

// ErrSwitchNotSaved means that the kill switch could be written nowhere.
var ErrSwitchNotSaved = errors.New("the switch cannot be saved")

// Switch sets the kill switch, and returns once the agent that Codex calls has obeyed.
// It takes no lock and makes no backup, so that nothing can make `off` wait, and it
// works on a file with other mistakes. Problem is why such a file keeps jevctl off.
func Switch(ctx context.Context, h home.Home, on bool) (problem, err error) {
	if !exists(h.Dir) {
		return nil, hint.With(home.ErrNotInstalled, "run `jevctl install --apply`")
	}
	if err := saveSwitch(h, on); err != nil {
		return nil, hint.With(fmt.Errorf("%w: %w", ErrSwitchNotSaved, err), "make %s writable, then run the command again", h.Config())
	}
	settings, problem := config.Load(h.Config())
	if problem == nil && settings.Enabled != on {
		return nil, hint.With(fmt.Errorf("%s sets enabled twice, in different letter case", h.Config()), "remove one")
	}
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if err = obeyed(ctx, h, settings.Enabled); err == nil || time.Now().After(deadline) || errors.Is(err, errOtherHome) {
			return problem, err
		}
	}
}

// saveSwitch needs no free space, and for off no writable home either.
func saveSwitch(h home.Home, on bool) error {
	marker := config.OffMarker(h.Config())
	// A missing, empty or unreadable file is off already, and `on` must not invent one.
	if text, settings, err := readAs(h.Config(), tomledit.Parse); err == nil && len(bytes.TrimSpace(text)) > 0 {
		edited, err := tomledit.Edit(text, func(d *tomledit.Document) { d.Set(tomledit.Key{"enabled"}, fmt.Sprint(on)) })
		if target, _ := realpath.Resolve(h.Config()); err == nil && !bytes.Equal(edited, text) && home.WriteFile(target, edited) != nil {
			err = home.Overwrite(target, edited)
		}
		switch {
		case err == nil, on && settings.Get("enabled") != false: // a file that does not name the switch is on
		case on || os.WriteFile(marker, nil, 0o600) != nil:
			return err
		}
	}
	if on && exists(marker) {
		return os.Remove(marker)
	}
	return nil
}

var errOtherHome = errors.New("the agent that Codex calls belongs to another jevctl home")

// obeyed returns nil if both this home's agent and the one at Codex's URL are in that state.
// They differ in a copy of a Codex home, which still has the URL of the original.
func obeyed(ctx context.Context, h home.Home, on bool) error {
	differs := func(s control.Status) bool { return s.Role == control.RoleAgent && s.Enabled != on }
	own, err := service.Find(ctx, h)
	if differs(own) || err != nil && !errors.Is(err, control.ErrNotRunning) {
		return hint.With(errors.New("the setting is saved, but the agent has not taken it in"), "run `jevctl service restart`")
	}
	codexConfig, _ := usercodex.ReadConfig(h) // Codex does not start with one that cannot be read
	var url home.Manifest
	if url.Port, url.Token = proxyAddress(codexConfig.BaseURL); url.Port == 0 || url.Port == own.Port {
		return nil
	}
	called, err := control.Port{Address: url.Address(), Token: url.Token}.Status(ctx)
	if errors.Is(err, control.ErrNotRunning) {
		called, err = agentToCome(h, url.Token), nil
	}
	switch {
	case err != nil:
		return fmt.Errorf("the setting is saved, but no agent at Codex's URL has confirmed it: %w", err)
	case differs(called):
		return hint.With(fmt.Errorf("%w, %s, and has not been switched", errOtherHome, called.Home),
			"run this again with JEVCTL_HOME=%s, or give this Codex an agent of its own with `jevctl install --apply`", called.Home)
	}
	return nil
}

// agentToCome describes the agent that Codex's hooks will start for the URL with that token.
func agentToCome(h home.Home, token string) control.Status {
	owner := registeredHome(h)
	if m, _ := owner.ReadManifest(); m.Token != token {
		return control.Status{}
	}
	settings, _ := config.Load(owner.Config()) // an unusable file is off
	return control.Status{Role: control.RoleAgent, Home: owner.Dir, Enabled: settings.Enabled}
}

// registeredHome is the jevctl home that was last installed in Codex's.
func registeredHome(h home.Home) home.Home {
	_, codexConfig, _ := readAs(h.CodexConfig(), tomledit.Parse) // one that cannot be read names none
	return plugin.RegisteredHome(codexConfig)
}
