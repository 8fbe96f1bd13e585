package main

import (
	"context"
	"fmt"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"jevctl/agent/store/config"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer"
	"jevctl/installer/plan"
)

func newConfig(a *app) *cobra.Command {
	show := &cobra.Command{
		Use:        "show",
		Short:      "Print every setting as it is in force, defaults included",
		SuggestFor: []string{"get", "list"},
		RunE:       func(*cobra.Command, []string) error { return a.showSettings() },
	}
	a.withJSON(show, "print JSON instead of TOML")
	set := &cobra.Command{
		Use:     "set KEY VALUE",
		Short:   "Change one setting, which takes effect at once",
		Long:    "Change one setting and keep the rest of the file as it is. VALUE is TOML, or a bare string.",
		Example: "  jevctl config set router.send request\n  jevctl config set privacy.exclude '[\"~/work/secret\"]'",
		Args:    exactly(2, "a setting and its value, as two arguments"),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return config.Keys(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			setting, err := installer.ParseSetting(args[0], args[1])
			if err != nil {
				return err
			}
			return a.changeSettings(cmd.Context(), setting)
		},
	}
	set.Flags().SetInterspersed(false) // a value may start with a minus
	return group("config", "Show or change jevctl's settings", show, set)
}

func (a *app) showSettings() error {
	settings, err := config.Load(a.home.Config())
	if err != nil {
		return err
	}
	text, err := toml.Marshal(settings)
	if err != nil {
		return err
	}
	if !a.json {
		_, err = fmt.Fprintf(a.out, "# %s\n%s", a.home.Config(), text)
		return err
	}
	values, err := tomlfile.Values(text)
	if err != nil {
		return err
	}
	return a.printJSON(values)
}

func (a *app) changeSettings(ctx context.Context, s installer.Setting) error {
	_, err := plan.Apply(ctx, a.home, func() (*plan.Plan, error) { return installer.ChangeSetting(ctx, a.home, s) })
	if err != nil {
		return err
	}
	a.printf("%s = %s", s.Key, s.Value)
	// A file that others can write, for one, is saved but not obeyed.
	_, err = config.Load(a.home.Config())
	return err
}
