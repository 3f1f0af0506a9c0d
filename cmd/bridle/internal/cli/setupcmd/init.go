// Package setupcmd has the commands that set up a workspace and show the result:
// init, check, tools, trust and doctor.
package setupcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/setupcmd/mcpjson"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
)

type commands struct{ *app.App }

// Commands returns the package's commands.
func Commands(shared *app.App) []*cobra.Command {
	a := commands{shared}
	return []*cobra.Command{a.initCommand(), a.checkCommand(), a.toolsCommand(), a.trustCommand(), a.doctorCommand()}
}

func (a commands) initCommand() *cobra.Command {
	var user, importMCP bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter recipe",
		Long: `Write a commented harness.toml at the root of the workspace, and trust it. It
never overwrites a file. If there is a .mcp.json, it offers to import its servers.`,
		Args:              app.Takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.initialize(cmd.Context(), user, importMCP) },
	}
	cmd.Flags().BoolVar(&user, "user", false, "write your own recipe, which applies in every workspace")
	cmd.Flags().BoolVar(&importMCP, "import-mcp", false, "add the servers of .mcp.json without asking, even to a recipe that exists")
	return cmd
}

func (a commands) initialize(ctx context.Context, user, importMCP bool) error {
	file, err := a.RecipeFile(user)
	if err != nil {
		return err
	}
	var servers []mcpjson.Server
	if importMCP {
		servers, err = a.readServers(file)
		if err != nil {
			return exit.AsUsage(err)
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

func (a commands) writeStarter(file recipefile.File) error {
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
	a.Stdout.Done("%s", done)
	return nil
}

func (a commands) showNextSteps(file recipefile.File, user bool) {
	check, run := "bridle check", "bridle run"
	if file.NeedsTrust() {
		check = "bridle trust"
	} else if !user {
		check, run = check+" --recipe "+a.Recipe, run+" --recipe "+a.Recipe
	}
	if _, err := file.Load(); err != nil { // the other layer may have one of its guests, with other settings
		a.Stderr.Warn(err.Error())
	}
	a.Stdout.Heading("Next")
	a.Stdout.Line(render.Plain, "  1. Name your model in it, under [model].")
	a.Stdout.Line(render.Plain, "  2. Run %q, and again after each edit.", check)
	a.Stdout.Line(render.Plain, `  3. Try: %s "explain this project"`, run)
}

// offerServers asks whether to import the workspace's servers, if it has any.
func (a commands) offerServers(ctx context.Context, file recipefile.File) error {
	if _, err := os.Stat(filepath.Join(file.Root, mcpjson.FileName)); err != nil {
		return nil //nolint:nilerr // there is nothing to offer
	}
	if !render.IsTerminal(a.Stdin) {
		a.Stderr.Note(`to add the MCP servers of %s, read it, then run "bridle init --import-mcp"`, mcpjson.FileName)
		return nil
	}
	servers, err := a.readServers(file)
	if err != nil {
		a.Stderr.Warn(err.Error())
		return nil
	}
	a.Stderr.Heading(mcpjson.FileName + " has MCP servers. Each gets what the model sends it, and one with a command runs here, confined as commands are.")
	for _, server := range servers {
		a.Stderr.Rows(render.Rows(render.MarkSpeech, render.Plain, recipefile.Server(server.Server))...)
	}
	if agreed, err := a.Confirm(ctx, "Add them to the recipe?"); !agreed {
		return err
	}
	return a.importServers(file, servers)
}

// readServers returns the workspace's servers, and warns of those that it leaves out.
func (a commands) readServers(file recipefile.File) ([]mcpjson.Server, error) {
	servers, leftOut, err := mcpjson.Read(filepath.Join(file.Root, mcpjson.FileName))
	a.Stderr.Warn(leftOut...)
	for _, server := range servers {
		if err == nil && server.URL == "" {
			server.Command[0], err = programFrom(file, server.Command[0])
		}
	}
	return servers, err
}

// programFrom makes a program's path, if it is relative to the workspace, relative to the recipe.
func programFrom(file recipefile.File, program string) (string, error) {
	if filepath.IsAbs(program) || filepath.Base(program) == program {
		return program, nil
	}
	program, err := file.Source(filepath.Join(file.Root, program))
	if !filepath.IsAbs(program) {
		program = "./" + program
	}
	return program, err
}

// importServers adds each server that the recipe does not have yet.
func (a commands) importServers(file recipefile.File, servers []mcpjson.Server) error {
	var errs []error
	for _, server := range servers {
		r, err := file.Load()
		if err != nil {
			return exit.AsUsage(err)
		}
		if i := slices.IndexFunc(r.Servers, func(s recipe.Server) bool { return s.Name == server.Name }); i >= 0 {
			a.Stderr.Note("there is already an MCP server %q, at %s", server.Name, r.Servers[i].Origin)
			continue
		}
		applies, err := file.Add(recipefile.Server(server.Server))
		if err != nil {
			errs = append(errs, fmt.Errorf("the MCP server %q: %w", server.Name, err))
			continue
		}
		a.Stdout.Done("added the MCP server %s: %s", server.Name, cmp.Or(server.URL, strings.Join(server.Command, " ")))
		for _, v := range server.Withheld {
			a.Stderr.Warn(fmt.Sprintf("set %s to %s in %s; it may be a secret, so it was not copied", v.Variable, v.Place, mcpjson.FileName))
		}
		if !applies {
			a.Stderr.Warn(`the recipe is not trusted, so that server is left out; read it, then run "bridle trust"`)
		}
	}
	return errors.Join(errs...)
}
