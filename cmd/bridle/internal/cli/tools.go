package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func (a *app) toolsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the tools that the model is offered, with their sources and verdicts",
		Long: `List the tools of a new session. The recipe's MCP servers are started, to ask them.

A verdict is the best that a call can get: its paths, commands and the hooks can
make it graver. A tool that is denied is not offered to the model.`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.tools(cmd.Context(), asJSON) },
	}
	jsonFlag(cmd, &asJSON, "one JSON object for each tool")
	return cmd
}

func (a *app) tools(ctx context.Context, asJSON bool) (err error) {
	opts := a.hostOptions()
	opts.Untrusted = true // it only reports, and a warning says what is left out
	h, err := a.openHost(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	tools, warnings, err := h.Tools(ctx, host.SessionOptions{})
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		a.stderr.warn(warning.Source + ": " + warning.Text)
	}
	if asJSON {
		return printEach(a.stdout, tools)
	}
	rows := [][]cell{{quiet("TOOL"), quiet("FROM"), quiet("VERDICT"), quiet("BY")}}
	for _, tool := range tools {
		f := tool.Finding
		verdict := map[event.Verdict]cell{
			event.Allow: {render.Good, "allow"}, event.Ask: {render.Warn, "ask"}, event.Deny: {render.Bad, "deny, not offered"},
		}[f.Verdict]
		rows = append(rows, []cell{plain(tool.Name), plain(tool.Source), verdict, quiet(strings.TrimSpace(string(f.By) + " " + f.Name + " " + f.Origin))})
	}
	a.stdout.table("", rows...)
	return nil
}
