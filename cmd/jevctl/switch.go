package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"jevctl/installer"
)

func newOff(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "off",
		Short: "Switch jevctl off at once, in open Codex threads too",
		Long: "The kill switch. Every review goes to Guardian and every call to the model that Codex\n" +
			"asked for, decisions in flight included. The agent goes on forwarding.",
		RunE: func(cmd *cobra.Command, _ []string) error { return a.flip(cmd.Context(), false) },
	}
}

func newOn(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "on",
		Short: "Undo `jevctl off`",
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.flip(cmd.Context(), true) },
	}
}

func (a *app) flip(ctx context.Context, on bool) error {
	problem, err := installer.Switch(ctx, a.home, on)
	switch {
	case !on && errors.Is(err, installer.ErrSwitchNotSaved):
		a.notef("Stopping the agent instead, since %v.", err)
		m, err := a.home.ReadManifest()
		if err != nil {
			return err
		}
		return a.stopService(ctx, a.home, m)
	case err != nil:
		return err
	case on && problem != nil:
		return fmt.Errorf("jevctl stays off: %w", problem)
	case on && !installer.Installed(a.home):
		a.printf("The switch is on, but jevctl is not installed; `jevctl install --apply` installs it.")
		return nil
	case on:
		a.printf("jevctl is on.")
		return nil
	case problem != nil:
		a.notef("The settings are not in force: %v\nOnce you have corrected that, run `jevctl off` again to stay off.", problem)
	}
	a.printf("jevctl is off: every review goes to Guardian, and every call to the model that Codex asked for.")
	return nil
}
