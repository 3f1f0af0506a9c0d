package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/environ"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/cmd/bridle/internal/telemetry"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/rule"
)

// app is what all commands share: the common flags, and the standard streams.
type app struct {
	dir, recipe string
	policies    []string
	overrides   host.Overrides
	// untrusted, acceptChanges and sendTo are the ways to go on with less.
	untrusted, acceptChanges bool
	sendTo                   []string
	database                 database
	hook                     hookRun

	stdin          *os.File
	stdout, stderr *stream

	telemetry     *telemetry.Telemetry
	telemetryOnce sync.Once
}

// errTold stands for a failure that the command's output has explained.
var errTold = errors.New("see above")

// Main runs one command, and returns its exit status.
func Main(args []string) int {
	environ.Blank()
	ctx, stop := interruptible()
	defer stop()
	reachRegistries(ctx)
	a := &app{stdin: os.Stdin, stdout: newStream(os.Stdout), stderr: newStream(os.Stderr)}
	defer a.closeTelemetry()
	root := a.root()
	root.SetArgs(args)
	understood := false
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		understood = true
		if err := a.enter(); err != nil {
			return err
		}
		return a.database.prepare()
	}

	cmd, err := root.ExecuteContextC(ctx)
	if cmd.Name() == hookName {
		return a.answerHook(ctx, err)
	}
	if err == nil {
		err = a.stdout.failure()
	}
	switch {
	case err == nil:
		return 0
	case !understood:
		err = exit.Usagef("%s\nsee %q", strings.TrimSpace(err.Error()), cmd.CommandPath()+" --help")
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = exit.ErrInterrupted
	}
	if !errors.Is(err, errTold) {
		a.stderr.complain(err)
	}
	return int(exit.Of(err))
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "bridle",
		Short: "Bridle runs an LLM agent within your rules, extended by sandboxed guests",
		Example: `  bridle init                          write a recipe, and name your model in it
  bridle                               work with the agent in the terminal
  bridle run "fix the failing test"    run one turn
  bridle log last                      see what happened, and who decided`,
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
	group("work", "Work:", a.runCommand(), a.acpCommand(), a.sessionsCommand(), a.logCommand(), a.contextCommand(), a.replayCommand(), a.memoryCommand())
	group("setup", "Set up:", a.initCommand(), a.checkCommand(), a.toolsCommand(), a.trustCommand(), a.doctorCommand())
	group("extend", "Extend:", a.guestCommand(), a.knowledgeCommand())
	group("govern", "Govern:", a.policyCommand(), a.bundleCommand(), a.hookCommand(), a.mcpCommand())
	group("serve", "Serve:", a.serveCommand(), a.workerCommand(), a.tokenCommand())
	root.AddCommand(a.versionCommand())
	a.withTerminal(root)

	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", "", "work in `DIR`")
	flags.StringVar(&a.recipe, "recipe", "", "use `FILE` in place of the workspace's harness.toml")
	flags.StringArrayVar(&a.policies, "policy", nil, "obey the policy `FILE`, beside the machine's")
	flags.StringVar(&a.overrides.Model, "model", "", "the model's `NAME`")
	flags.StringVar(&a.overrides.Preset, "preset", "", "`NAME`: "+strings.Join(rule.PresetNames, ", "))
	flags.StringArrayVar(&a.overrides.Allow, "allow", nil, "add an allow `RULE`, such as 'unconfined(npm ci)'")
	flags.StringArrayVar(&a.overrides.Deny, "deny", nil, "add a deny `RULE`, such as 'read(.env)'")
	flags.StringArrayVar(&a.overrides.Budget, "budget", nil, "set a budget as `KEY=VALUE`, such as steps=50")
	flags.StringVar(&a.overrides.Confine, "confine", "", "`MODE`: auto, or external if a container is the boundary")
	flags.BoolVar(&a.untrusted, "untrusted", false, "go on with only the restrictions of a workspace's recipe that is not trusted")
	flags.BoolVar(&a.acceptChanges, "accept-changes", false, "resume under the recipes and policies as they are now, even if they are looser")
	flags.StringArrayVar(&a.sendTo, "send-to", nil, "let a resumed session's past go to the endpoint at `URL`")
	flags.StringVar(&a.database.flag, "database", "", "keep sessions and memory in Postgres at `URL`; also "+databaseVariable)
	completeWith(root, "preset", rule.PresetNames...)
	completeWith(root, "confine", "auto", "external")
	_ = root.MarkPersistentFlagDirname("directory")       // the flag exists
	_ = root.MarkPersistentFlagFilename("recipe", "toml") // the flag exists
	_ = root.MarkPersistentFlagFilename("policy", "toml") // the flag exists
	catchTypos(root)
	return root
}

// enter obeys -C, so that every other path is relative to that folder.
func (a *app) enter() error {
	if a.dir == "" {
		return nil
	}
	if failed, ok := errors.AsType[*fs.PathError](os.Chdir(a.dir)); ok {
		return exit.Usagef("-C %s: %w", a.dir, failed.Err)
	}
	a.dir = ""
	return nil
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print Bridle's version", Args: takes(), ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) { a.stdout.line(render.Plain, "bridle %s", version.String()) },
	}
}
