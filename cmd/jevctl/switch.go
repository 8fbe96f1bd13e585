package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"jevctl/installer"
)

func newOff(a *app) *cobra.Command {
	cmd := command("off", "Switch jevctl off at once, in open Codex threads too", a.switchOff)
	cmd.Long = "The kill switch. Every review goes to Guardian and every call to the model that Codex\n" +
		"asked for, decisions in flight included. The agent goes on forwarding."
	return cmd
}

func (a *app) switchOff(ctx context.Context) error {
	switch problem, err := installer.Switch(ctx, a.home, false); {
	case errors.Is(err, installer.ErrSwitchNotSaved):
		a.notef("Stopping the agent instead, since %v.", err)
		return a.withManifest(a.stopService)(ctx)
	case err != nil:
		return err
	case problem != nil:
		a.notef("The settings are not in force: %v\nOnce you have corrected that, run `jevctl off` again to stay off.", problem)
	}
	a.printf("jevctl is off: every review goes to Guardian, and every call to the model that Codex asked for.")
	return nil
}

func (a *app) switchOn(ctx context.Context) error {
	switch problem, err := installer.Switch(ctx, a.home, true); {
	case err != nil:
		return err
	case problem != nil:
		return fmt.Errorf("jevctl stays off: %w", problem)
	case installer.Installed(a.home):
		a.printf("jevctl is on.")
	default:
		a.printf("The switch is on, but jevctl is not installed; `jevctl install --apply` installs it.")
	}
	return nil
}
