package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"jevctl/agent/util/hint"
)

// noSuchCommand refuses a word that names none of cmd's commands, and says what was probably meant.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	err := fmt.Errorf("there is no command %q", args[0])
	if meant := meantBy(cmd, args[0]); meant != "" {
		return hint.With(err, "did you mean `%s`?", meant)
	}
	return hint.With(err, "run `%s --help`", cmd.CommandPath())
}

// meantBy puts meaning before spelling: "uninstall" is spelled most like its opposite.
func meantBy(cmd *cobra.Command, word string) string {
	if word == "version" && !cmd.HasParent() {
		return cmd.Name() + " --version"
	}
	candidates := slices.Clone(cmd.Commands())
	for _, child := range cmd.Commands() {
		candidates = append(candidates, child.Commands()...)
	}
	for _, c := range candidates {
		if !c.Hidden && (c.Name() == word || slices.Contains(c.SuggestFor, word)) {
			return c.CommandPath()
		}
	}
	// At a distance of 0, cobra suggests only the commands that start with the word.
	for distance := range 3 {
		cmd.SuggestionsMinimumDistance = distance
		if near := cmd.SuggestionsFor(word); len(near) > 0 {
			return cmd.CommandPath() + " " + near[0]
		}
	}
	return ""
}

// exactly accepts n arguments, and otherwise says what they are.
func exactly(n int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("`%s` takes %s", cmd.CommandPath(), what)
		}
		return nil
	}
}
