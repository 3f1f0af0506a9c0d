package foreigncmd

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/gateway"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

// MCPCommand returns "bridle mcp".
func MCPCommand(a *app.App) *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Govern the tools of any MCP client"}
	cmd.AddCommand(&cobra.Command{
		Use:   "serve",
		Short: "Offer the recipe's guest tools and MCP servers to an MCP client",
		Long: `Speak MCP on standard input and output. The client is offered the tools of the
recipe's guests and MCP servers, and each call passes the gate and is journaled.
Bridle's own file and shell tools are not offered. Logs go to standard error.`,
		Args: app.Takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return serveGateway(cmd.Context(), a) },
	})
	return cmd
}

func serveGateway(ctx context.Context, a *app.App) (err error) {
	file, err := a.RecipeFile(false)
	if err != nil {
		return err
	}
	if err := gateway.Enter(file.Root, file.Own.Recipe, file.Path); err != nil {
		return exit.AsUsage(err)
	}
	h, err := a.OpenHost(ctx, a.HostOptions())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	if render.IsTerminal(a.Stdin) {
		a.Stderr.Note(`waiting for a client's messages; give "bridle mcp serve" to an MCP client as a server's command`)
	}
	app.SurviveBrokenPipe()
	return gateway.Serve(ctx, h, a.Stdin, os.Stdout, a.Stderr)
}
