package main

import (
	"context"
	"errors"
	"strings"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer"
	"jevctl/installer/plan"
	"jevctl/installer/service"
)

const (
	askRequest = `To choose a model, jevctl asks Jev, TypeSafe's classifier, how hard each request is. It would send
TypeSafe what you typed and a few facts about the step, but no file, command or tool output, and
nothing that looks like a secret. privacy.exclude keeps whole folders out.
Send your requests?`
	askFacts = `It can send the facts alone: the kind of step, the model, rough sizes and how the last tool ended.
Jev then cannot tell how hard a request is, so expect little to be routed down.
Send only those facts?`
	askReplay = `jevctl can first show what routing would have done with your last 30 days of Codex threads.
That sends Jev the same about those threads, on your key, and changes nothing.
Replay them?`
	askReviews = `You use Guardian, and Jev can score its reviews beside it. That would send TypeSafe Guardian's policy,
AGENTS.md, your messages and the planned command or patch, which can include your code, but no tool
output, and nothing that looks like a secret. Guardian still decides until you approve otherwise.
Send reviews?`
)

// guide leads a person from a finished install to routing, and skips what is already done.
// The install stands whatever comes of it.
func (a *app) guide(ctx context.Context, h home.Home) error {
	for _, step := range []func(context.Context, home.Home) error{a.offerLingering, a.offerKey, a.offerRouting, a.offerReviews} {
		if err := step(ctx, h); ctx.Err() != nil {
			return hint.With(errors.New("interrupted; the install itself is complete"), "run `jevctl status` for the next step")
		} else if err != nil {
			a.printError(err, hint.Next(err))
		}
	}
	return nil
}

func (a *app) offerLingering(ctx context.Context, h home.Home) error {
	m, err := h.ReadManifest()
	if err != nil || service.Kind(m.Service) != service.Systemd || !service.NeedsLinger(ctx) ||
		!a.confirm("\nKeep your user services, and so the agent, running after you log out?") {
		return err
	}
	return service.EnableLinger(ctx)
}

func hasKey(h home.Home) bool {
	_, err := keystore.Store{Dir: h.Dir}.Backend()
	return !errors.Is(err, keystore.ErrNoKey)
}

func (a *app) offerKey(ctx context.Context, h home.Home) error {
	if hasKey(h) {
		return nil
	}
	a.notef("\nRouting needs a TypeSafe key. Without one, jevctl only reports what Codex uses.")
	return a.askAndStoreKey(ctx, true)
}

// offerRouting asks for consent, offers the user's own history as evidence, and then enables the router.
func (a *app) offerRouting(ctx context.Context, h home.Home) error {
	settings, err := config.Load(h.Config())
	if err != nil || !hasKey(h) || settings.Router.Mode != config.ModeShadow {
		return err
	}
	send := settings.Router.Send
	if send == config.SendNothing {
		switch {
		case a.confirm("\n" + askRequest):
			send = config.SendRequest
		case a.confirm("\n" + askFacts):
			send = config.SendFacts
		default:
			return nil
		}
		if err := a.changeSettings(ctx, h, installer.Setting{Key: "router.send", Value: `"` + string(send) + `"`}); err != nil {
			return err
		}
	}
	if threads, _ := rollout.List(h.Codex); len(threads) > 0 && a.confirm("\n"+askReplay) {
		replay := newRouterReplay(a)
		replay.SetArgs([]string{"--send", string(send)})
		replay.SilenceErrors, replay.SilenceUsage = true, true
		if err := replay.ExecuteContext(ctx); err != nil {
			a.printError(err, hint.Next(err))
		}
	}
	p, err := installer.EnableRouter(ctx, h)
	if err != nil {
		return err
	}
	if !a.confirm("\n" + strings.Join(p.Notes, "\n") + "\nTurn routing on?") {
		return nil
	}
	if _, err = plan.Apply(ctx, h, func() (*plan.Plan, error) { return installer.EnableRouter(ctx, h) }); err == nil {
		a.printf("Routing is on. `jevctl router disable` turns it off.")
	}
	return err
}

// offerReviews asks only those who use Guardian. `jevctl status` tells the others once they do.
func (a *app) offerReviews(ctx context.Context, h home.Home) error {
	settings, err := config.Load(h.Config())
	codexConfig, _ := usercodex.ReadConfig(h) // the install has just read it
	if err != nil || !hasKey(h) || !codexConfig.UsesGuardian() || settings.Preflight.AllowRemoteContext || !a.confirm("\n"+askReviews) {
		return err
	}
	return a.changeSettings(ctx, h, installer.Setting{Key: "preflight.allow_remote_context", Value: "true"})
}
