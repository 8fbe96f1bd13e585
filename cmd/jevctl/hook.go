package main

import (
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"jevctl/agent/store/home"
	"jevctl/hook"
	"jevctl/hook/verify"
	"jevctl/installer"
)

func newHook(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "hook",
		Short: "Answer one Codex hook event (Codex runs this)",
		Long: `Read one Codex hook event on stdin and write the reply, if any, on stdout.

It exits 0 whatever happens, because Codex takes exit code 2 as an order to block.`,
		Example: `  echo '{"hook_event_name":"SessionStart"}' | jevctl hook`,
		// A flag that does not parse would exit 2.
		DisableFlagParsing: true,
		Args:               cobra.ArbitraryArgs,
		Run: func(cmd *cobra.Command, args []string) {
			if slices.Contains(args, "--help") || slices.Contains(args, "-h") || isTerminal(a.in) {
				_ = cmd.Help()
				return
			}
			// So would a crash that cannot be recovered from, unless it ends in a signal.
			debug.SetTraceback("crash")
			h, err := home.Locate()
			if err == nil {
				err = hook.Handler{Home: h, Revive: installer.Revive, Verify: verify.Run}.Handle(cmd.Context(), a.in, a.out)
			}
			if err != nil {
				a.notef("jevctl: %v", err)
			}
		},
	}
}
