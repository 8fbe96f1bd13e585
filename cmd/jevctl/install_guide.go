package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/config"
	"jevctl/agent/store/keystore"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer"
	"jevctl/installer/plan"
	"jevctl/installer/service"
)

// Each question names all that a yes sends, as docs/security.md does.
const (
	askRequest = `To choose a model, jevctl asks Jev, TypeSafe's classifier, how hard each request is. From now on it
would send TypeSafe what you type or paste into Codex, and these facts: the kind of step, the
request's rough length, whether plan mode or a sub-agent is at work, the kind of tool that ran last,
and what has failed. It adds no file, command or tool output. A request that seems to hold a secret
is not sent, but that filter misses some: privacy.exclude keeps whole folders out.
Send your requests?`
	askFacts = `It can send those facts alone, with none of your words. Jev then cannot tell how hard a request is,
so expect little to be routed down.
Send only those facts?`
	askReplay = `jevctl can first show what routing would have done with your last 30 days of Codex threads.
That sends TypeSafe %s of those threads, at your key's cost, and changes nothing.
Replay them?`
	askReviews = `You use Guardian, and Jev can score its reviews beside it. That would send TypeSafe Guardian's policy,
AGENTS.md, your messages and manual approvals, the paths of the workspace and of what Codex may not
read, the planned command or patch, which can include your code, and facts about the files that it
touches. It sends no tool output, and no review that seems to hold a secret. Guardian still decides.
Send reviews?`
)

// guide leads a person from a finished install to routing, and skips what is already done.
// The install stands whatever comes of it.
func (a *app) guide(ctx context.Context) error {
	for _, step := range []func(context.Context) error{a.offerLingering, a.offerKey, a.offerRouting, a.offerReviews} {
		if err := step(ctx); ctx.Err() != nil {
			return hint.With(errors.New("interrupted; the install itself is complete"), "run `jevctl status` for the next step")
		} else if err != nil {
			a.printError(err)
		}
	}
	return nil
}

func (a *app) offerLingering(ctx context.Context) error {
	m, err := a.home.ReadManifest()
	s := service.New(a.home, m)
	if err != nil || !s.NeedsLinger(ctx) || !a.confirm("\nKeep your user services, and so the agent, running after you log out?") {
		return err
	}
	return s.EnableLinger(ctx)
}

func (a *app) hasKey() bool {
	_, err := a.keyStore().Backend()
	return !errors.Is(err, keystore.ErrNoKey)
}

func (a *app) offerKey(ctx context.Context) error {
	if a.hasKey() || a.inputEnded {
		return nil
	}
	a.notef("\nRouting needs a TypeSafe key. Without one, jevctl only reports what Codex uses.")
	return a.askAndStoreKey(ctx, true)
}

// offerRouting asks for consent, offers the user's own history as evidence, and then enables the router.
func (a *app) offerRouting(ctx context.Context) error {
	settings, err := config.Load(a.home.Config())
	if err != nil || !a.hasKey() || !settings.Enabled || settings.Router.Mode != config.ModeShadow {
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
		if err := a.changeSettings(ctx, installer.Setting{Key: "router.send", Value: `"` + string(send) + `"`}); err != nil {
			return err
		}
	}
	sent := either(send == config.SendRequest, "your requests and the facts", "the facts")
	if threads, _ := rollout.List(a.home.Codex); len(threads) > 0 && a.confirm(fmt.Sprintf("\n"+askReplay, sent)) {
		replay := newRouterReplay(a)
		replay.SetArgs([]string{"--send", string(send)})
		replay.SilenceErrors, replay.SilenceUsage = true, true
		if err := replay.ExecuteContext(ctx); err != nil {
			a.printError(err)
		}
	}
	p, err := installer.EnableRouter(ctx, a.home)
	if err != nil {
		return err
	}
	if !a.confirm("\n" + strings.Join(p.Notes, "\n\n") + "\n\nTurn routing on?") {
		return nil
	}
	if _, err = plan.Apply(ctx, a.home, func() (*plan.Plan, error) { return installer.EnableRouter(ctx, a.home) }); err == nil {
		a.printf("Routing is on. `jevctl router disable` turns it off.")
	}
	return err
}

// offerReviews asks only those who use Guardian. `jevctl status` tells the others once they do.
func (a *app) offerReviews(ctx context.Context) error {
	settings, err := config.Load(a.home.Config())
	codexConfig, _ := usercodex.ReadConfig(a.home) // the install has just read it
	unasked := settings.Enabled && settings.Preflight.Mode == config.ModeShadow && !settings.Preflight.AllowRemoteContext
	if !unasked || !a.hasKey() || !codexConfig.UsesGuardian() || !a.confirm("\n"+askReviews) {
		return err
	}
	return a.changeSettings(ctx, installer.Setting{Key: "preflight.allow_remote_context", Value: "true"})
}
