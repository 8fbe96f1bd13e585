package main

import (
	"os"

	"github.com/spf13/cobra"

	"jevctl/agent"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/hint"
)

func newAgentRun(a *app) *cobra.Command {
	var service bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the agent in the foreground",
		Long: `Run the agent in the foreground, after "jevctl install --apply --no-service".
Codex cannot work while it is stopped.

TYPESAFE_API_KEY and TYPESAFE_BASE_URL replace the stored key and jev.base_url.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !service {
				return agent.Run(cmd.Context(), a.home, agent.NewLog(a.home, a.err, colour(a.err)))
			}
			_ = os.Unsetenv(keystore.Variable)
			_ = os.Unsetenv("TYPESAFE_BASE_URL")
			log := agent.NewLog(a.home, nil, false)
			err := agent.Run(cmd.Context(), a.home, log)
			if err != nil {
				log.Error("the agent cannot run", "error", err, "hint", hint.Next(err))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&service, "service", false, "log only to the file, and ignore the TYPESAFE_ variables")
	_ = cmd.Flags().MarkHidden("service")
	return cmd
}
