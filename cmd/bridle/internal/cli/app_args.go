package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/internal/text/suggest"
)

// catchTypos makes a misspelt flag or command an error with a suggestion.
// Left alone, cobra answers an unknown subcommand with help and success.
func catchTypos(root *cobra.Command) {
	root.SetFlagErrorFunc(suggestFlag)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch {
		case cmd.Name() == "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				found, rest, _ := root.Find(args) // it fails only for what it leaves in rest
				return noSubcommand(found, rest)
			}
		case cmd.HasSubCommands() && !cmd.Runnable():
			cmd.Args = noSubcommand
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// noSubcommand refuses the arguments of a command that takes none, and has others under it.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("unknown command %q%s", args[0], suggest.Hint(args[0], names))
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return fmt.Errorf("%w%s", err, suggest.Hint("--"+unknown.GetSpecifiedName(), names))
}

// takes checks that there is one argument for each description.
func takes(descriptions ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if n := len(descriptions); len(args) > n {
			return fmt.Errorf("unexpected argument %q", args[n])
		} else if len(args) < n {
			return fmt.Errorf("missing %s", descriptions[len(args)])
		}
		return nil
	}
}

// takesUpTo checks that there are at most n arguments.
func takesUpTo(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error { return takes()(cmd, args[min(n, len(args)):]) }
}
