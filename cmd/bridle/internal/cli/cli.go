// Package cli is the bridle command line. Start at [Main], which lists the commands.
//
// Each family of commands is a package whose name ends in cmd, with a file for each
// command. Package app has what they share. A command reads flags, calls other
// packages, and prints.
//
// A flag means the same on every command that has it. Results go to standard output,
// and all else to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/bundlecmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/foreigncmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/guestcmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/knowledgecmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/memorycmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/policycmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/runcmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/servecmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/sessioncmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/setupcmd"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/bundle/registry"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
)

// Main runs one command, and returns its exit status.
func Main(args []string) int {
	app.BlankEnv()
	ctx, stop := app.Interruptible()
	defer stop()
	bundle.Registries = registry.New(ctx) // so that every command can fetch the bundles that a recipe pins
	a := &app.App{Stdin: os.Stdin, Stdout: render.NewPrinter(os.Stdout), Stderr: render.NewPrinter(os.Stderr)}
	defer a.CloseTelemetry()
	hook := &foreigncmd.Hook{App: a}
	root := Root(a, hook)
	root.SetArgs(args)
	understood := false
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		understood = true
		if err := a.Enter(); err != nil {
			return err
		}
		return a.Database.Prepare()
	}

	cmd, err := root.ExecuteContextC(ctx)
	if cmd.Name() == "hook" {
		return hook.Answer(ctx, err)
	}
	if err == nil {
		err = a.Stdout.Err()
	}
	switch {
	case err == nil:
		return 0
	case !understood:
		err = exit.Usagef("%s\nsee %q", strings.TrimSpace(err.Error()), cmd.CommandPath()+" --help")
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = exit.ErrInterrupted
	}
	if !errors.Is(err, exit.ErrReported) {
		a.Stderr.Complain(err)
	}
	return int(exit.Of(err))
}

// Root returns the command "bridle", with all the others under it.
func Root(a *app.App, hook *foreigncmd.Hook) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "bridle",
		Short: "Bridle runs an LLM agent within your rules, extended by sandboxed guests",
		Example: `  bridle init                          write a recipe, and name your model in it
  bridle                               work with the agent in the terminal
  bridle run "fix the failing test"    run one turn
  bridle log last                      see what happened, and who decided
  bridle undo last                     take the last turn back`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print Bridle's version") // cobra's own would also take -v
	root.SetVersionTemplate("bridle {{.Version}}\n")
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	group("work", "Work:", append(slices.Concat(runcmd.Commands(a), sessioncmd.Commands(a)), memorycmd.Command(a))...)
	group("setup", "Set up:", setupcmd.Commands(a)...)
	group("extend", "Extend:", guestcmd.Command(a), knowledgecmd.Command(a))
	group("govern", "Govern:", policycmd.Command(a), bundlecmd.Command(a), hook.Command(), foreigncmd.MCPCommand(a))
	group("serve", "Serve:", servecmd.Commands(a)...)
	root.AddCommand(versionCommand(a))
	runcmd.WithTerminal(a, root)

	flags := root.PersistentFlags()
	flags.StringVarP(&a.Dir, "directory", "C", "", "work in `DIR`")
	flags.StringVar(&a.Recipe, "recipe", "", "use `FILE` in place of the workspace's harness.toml")
	flags.StringArrayVar(&a.Policies, "policy", nil, "obey the policy `FILE`, beside the machine's")
	flags.StringVar(&a.Overrides.Model, "model", "", "the model's `NAME`")
	flags.StringVar(&a.Overrides.Preset, "preset", "", "`NAME`: "+strings.Join(rule.PresetNames, ", "))
	flags.StringArrayVar(&a.Overrides.Allow, "allow", nil, "add an allow `RULE`, such as 'unconfined(npm ci)'")
	flags.StringArrayVar(&a.Overrides.Deny, "deny", nil, "add a deny `RULE`, such as 'read(.env)'")
	flags.StringArrayVar(&a.Overrides.Budget, "budget", nil, "set a budget as `KEY=VALUE`, such as steps=50")
	flags.StringVar(&a.Overrides.Confine, "confine", "", "`MODE`: auto, or external if a container is the boundary")
	flags.BoolVar(&a.Untrusted, "untrusted", false, "go on with only the restrictions of a workspace's recipe that is not trusted")
	flags.BoolVar(&a.AcceptChanges, "accept-changes", false, "resume under the recipes and policies as they are now, even if they are looser")
	flags.StringArrayVar(&a.SendTo, "send-to", nil, "let a resumed session's past go to the endpoint at `URL`")
	flags.StringVar(&a.Database.Flag, "database", "", "keep sessions and memory in Postgres at `URL`; also "+app.DatabaseVariable)
	app.CompleteWith(root, "preset", rule.PresetNames...)
	app.CompleteWith(root, "confine", "auto", "external")
	_ = root.MarkPersistentFlagDirname("directory")       // the flag exists
	_ = root.MarkPersistentFlagFilename("recipe", "toml") // the flag exists
	_ = root.MarkPersistentFlagFilename("policy", "toml") // the flag exists
	catchTypos(root)
	return root
}

func versionCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print Bridle's version", Args: app.Takes(), ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) { a.Stdout.Line(render.Plain, "bridle %s", version.String()) },
	}
}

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
				return app.NoSubcommand(found, rest)
			}
		case cmd.HasSubCommands() && !cmd.Runnable():
			cmd.Args = app.NoSubcommand
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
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
