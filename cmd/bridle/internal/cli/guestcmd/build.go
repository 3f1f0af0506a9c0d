package guestcmd

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/guestcmd/scaffold"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

func (a commands) guestBuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "build DIR",
		Short: "Build a guest in Go or Rust to DIR/guest.wasm",
		Long: `Build a guest in Go or Rust to DIR/guest.wasm. One in JavaScript needs no building.

The compiler runs outside any sandbox, and a Rust crate can run code as it builds.`,
		Args:              app.Takes("the guest's folder"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.buildGuest(cmd.Context(), args[0]) },
	}
}

func (a commands) buildGuest(ctx context.Context, dir string) error {
	log := &safeWriter{to: a.Stderr}
	path, err := scaffold.Build(ctx, dir, log)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, scaffold.ErrNoSource), errors.Is(err, fs.ErrNotExist):
		return exit.Usagef(`%w; "bridle guest new" writes a guest`, err)
	case err != nil:
		return err
	}
	g, err := readGuest(path)
	if err != nil {
		return err
	}
	done := render.Row{Mark: render.MarkDone, Tone: render.Good, Title: "built " + path, Text: "· " + sizeOf(g) + " · sha256 " + g.SHA256}
	if g.JS {
		done.Title = path + " needs no building"
	}
	a.Stdout.Rows(done)
	return nil
}

// safeWriter passes on another program's output, without its control characters.
type safeWriter struct {
	to   io.Writer
	safe render.Stream
}

func (w *safeWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.to, w.safe.Next(string(p)))
	return len(p), err
}
