package setupcmd

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func (a commands) toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the tools that the model is offered, with their sources and verdicts",
		Long: `List the tools of a new session. The recipe's MCP servers are started, to ask them.

A verdict is the best that a call can get: its paths, commands and the hooks can
make it graver. A tool that is denied is not offered to the model.`,
		Args:              app.Takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.tools(cmd.Context()) },
	}
	a.JSONFlag(cmd, "one JSON object for each tool")
	return cmd
}

func (a commands) tools(ctx context.Context) (err error) {
	opts := a.HostOptions()
	opts.Untrusted = true // it only reports, and a warning says what is left out
	h, err := a.OpenHost(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	tools, warnings, err := h.Tools(ctx, host.SessionOptions{})
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		a.Stderr.Warn(warning.Source + ": " + warning.Text)
	}
	return app.PrintList(a.App, tools, "", render.Headings("TOOL", "FROM", "VERDICT", "BY"), func(tool host.ToolInfo) []render.Cell {
		f := tool.Finding
		verdict := map[event.Verdict]render.Cell{
			event.Allow: render.Good.Of("allow"), event.Ask: render.Warn.Of("ask"), event.Deny: render.Bad.Of("deny, not offered"),
		}[f.Verdict]
		return []render.Cell{render.Plain.Of(tool.Name), render.Plain.Of(tool.Source), verdict, render.Quiet.Of(strings.TrimSpace(string(f.By) + " " + f.Name + " " + f.Origin))}
	})
}
