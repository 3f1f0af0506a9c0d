package sessioncmd

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fork"
)

func (a commands) forkCommand() *cobra.Command {
	var request int
	cmd := &cobra.Command{
		Use:   "fork ID",
		Short: "Start a new session from a copy of another",
		Long: `Start a new session from a copy of another, and print its ID. The original is
untouched. Both have the same workspace, and no file is rolled back.`,
	}
	a.onSession(cmd, func(ctx context.Context, store *journal.Store, s journal.Session) error {
		if !cmd.Flags().Changed("request") {
			request = math.MaxInt
		} else if _, err := findRequest(ctx, store, s.ID, request); err != nil {
			return err
		}
		id, requests, err := fork.At(ctx, store, s.ID, request)
		if err != nil {
			return err
		}
		a.Stdout.Line(render.Plain, "%s", id)
		a.Stderr.Note(`copied %s of %s; go on with "bridle run --resume %s PROMPT"`, render.Count(requests, "request"), s.ID, id)
		return nil
	})
	cmd.Flags().IntVar(&request, "request", 0, "copy up to request `N`, its reply and its results; \"bridle replay ID\" numbers them")
	return cmd
}
