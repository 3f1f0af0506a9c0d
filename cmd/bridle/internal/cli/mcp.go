package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/gateway"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Govern the tools of any MCP client"}
	cmd.AddCommand(&cobra.Command{
		Use:   "serve",
		Short: "Offer the recipe's guest tools and MCP servers to an MCP client",
		Long: `Speak MCP on standard input and output. The client is offered the tools of the
recipe's guests and MCP servers, and each call passes the gate and is journaled.
Bridle's own file and shell tools are not offered. Logs go to standard error.`,
		Args: takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serveGateway(cmd.Context()) },
	})
	return cmd
}

func (a *app) serveGateway(ctx context.Context) (err error) {
	s, err := a.site()
	if err != nil {
		return err
	}
	named := s.recipePath()
	if a.recipe != "" {
		if named, err = filepath.Abs(a.recipe); err != nil {
			return err
		}
	}
	if err := gateway.Enter(s.Root, s.own.Recipe, named); err != nil {
		return exit.With(exit.Usage, err)
	}
	h, err := a.openHost(ctx, a.hostOptions())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	if render.IsTerminal(a.stdin) {
		a.stderr.note(`waiting for a client's messages; give "bridle mcp serve" to an MCP client as a server's command`)
	}
	surviveBrokenPipe()
	return gateway.Serve(ctx, h, a.stdin, os.Stdout, gateway.Options{
		OnStart:   func(id string) { a.stderr.note("session %s", id) },
		OnWarning: func(text string) { a.stderr.warn(text) },
		OnLog:     func(guest, text string) { a.stderr.note("%s: %s", guest, text) },
	})
}
