package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/setupcmd/mcpjson"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
)

func (a *app) initCommand() *cobra.Command {
	var user, importMCP bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter recipe",
		Long: `Write a commented harness.toml at the root of the workspace, and trust it. It
never overwrites a file. If there is a .mcp.json, it offers to import its servers.`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.initialize(cmd.Context(), user, importMCP) },
	}
	cmd.Flags().BoolVar(&user, "user", false, "write your own recipe, which applies in every workspace")
	cmd.Flags().BoolVar(&importMCP, "import-mcp", false, "add the servers of .mcp.json without asking, even to a recipe that exists")
	return cmd
}

func (a *app) initialize(ctx context.Context, user, importMCP bool) error {
	file, err := a.recipeFile(user)
	if err != nil {
		return err
	}
	var servers []mcpjson.Server
	if importMCP {
		if servers, err = a.readServers(file); err != nil {
			return exit.With(exit.Usage, err)
		}
		if _, err := os.Lstat(file.Path); err == nil {
			return a.importServers(file, servers)
		}
	}
	if err := a.writeStarter(file); err != nil {
		return err
	}
	if importMCP {
		err = a.importServers(file, servers)
	} else if !user {
		err = a.offerServers(ctx, file)
	}
	a.showNextSteps(file, user)
	return err
}

func (a *app) writeStarter(file recipefile.File) error {
	path := file.Path
	starter, err := fs.ReadFile(bridle.Files(), recipe.FileName)
	if err != nil {
		return err
	}
	if err := wholefile.Create(path, starter, 0o666); errors.Is(err, fs.ErrExist) {
		return exit.Usagef(`%s exists already, and is left as it is; "bridle check" shows what it comes to`, path)
	} else if err != nil {
		return err
	}
	done := "wrote " + path
	if file.NeedsTrust() {
		if _, err := recipe.Trust(file.Root, file.Own.Trust); err != nil {
			return fmt.Errorf("%s, but cannot trust it: %w", done, err)
		}
		done += ", and trusted it"
	}
	a.stdout.done("%s", done)
	return nil
}

func (a *app) showNextSteps(file recipefile.File, user bool) {
	check, run := "bridle check", "bridle run"
	if file.NeedsTrust() {
		check = "bridle trust"
	} else if !user {
		check, run = check+" --recipe "+a.recipe, run+" --recipe "+a.recipe
	}
	if _, err := file.Load(); err != nil { // the other layer may have one of its guests, with other settings
		a.stderr.warn(err.Error())
	}
	a.stdout.heading("Next")
	a.stdout.line(render.Plain, "  1. Name your model in it, under [model].")
	a.stdout.line(render.Plain, "  2. Run %q, and again after each edit.", check)
	a.stdout.line(render.Plain, `  3. Try: %s "explain this project"`, run)
}
