package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/setupcmd/mcpjson"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/recipe"
)

// offerServers asks whether to import the workspace's servers, if it has any.
func (a *app) offerServers(ctx context.Context, file recipefile.File) error {
	if _, err := os.Stat(filepath.Join(file.Root, mcpjson.FileName)); err != nil {
		return nil //nolint:nilerr // there is nothing to offer
	}
	if !render.IsTerminal(a.stdin) {
		a.stderr.note(`to add the MCP servers of %s, read it, then run "bridle init --import-mcp"`, mcpjson.FileName)
		return nil
	}
	servers, err := a.readServers(file)
	if err != nil {
		a.stderr.warn(err.Error())
		return nil
	}
	a.stderr.heading(mcpjson.FileName + " has MCP servers. They run outside the sandbox, with all your rights.")
	for _, server := range servers {
		a.stderr.rows(render.Rows(render.MarkSpeech, render.Plain, recipefile.Server(server.Server))...)
	}
	if agreed, err := a.confirm(ctx, "Add them to the recipe?"); !agreed {
		return err
	}
	return a.importServers(file, servers)
}

// readServers returns the workspace's servers, and warns of those that it leaves out.
func (a *app) readServers(file recipefile.File) ([]mcpjson.Server, error) {
	servers, leftOut, err := mcpjson.Read(filepath.Join(file.Root, mcpjson.FileName))
	a.stderr.warn(leftOut...)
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
func (a *app) importServers(file recipefile.File, servers []mcpjson.Server) error {
	var errs []error
	for _, server := range servers {
		r, err := file.Load()
		if err != nil {
			return exit.With(exit.Usage, err)
		}
		if i := slices.IndexFunc(r.Servers, func(s recipe.Server) bool { return s.Name == server.Name }); i >= 0 {
			a.stderr.note("there is already an MCP server %q, at %s", server.Name, r.Servers[i].Origin)
			continue
		}
		applies, err := file.Add(recipefile.Server(server.Server))
		if err != nil {
			errs = append(errs, fmt.Errorf("the MCP server %q: %w", server.Name, err))
			continue
		}
		a.stdout.done("added the MCP server %s, which runs outside the sandbox: %s", server.Name, cmp.Or(server.URL, strings.Join(server.Command, " ")))
		for _, v := range server.Withheld {
			a.stderr.warn(fmt.Sprintf("set %s to %s in %s; it may be a secret, so it was not copied", v.Variable, v.Place, mcpjson.FileName))
		}
		if !applies {
			a.stderr.warn(`the recipe is not trusted, so that server is left out; read it, then run "bridle trust"`)
		}
	}
	return errors.Join(errs...)
}
