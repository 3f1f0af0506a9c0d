package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fork"
)

func (a *app) forkCommand() *cobra.Command {
	var request int
	cmd := &cobra.Command{
		Use:   "fork ID",
		Short: "Start a new session from a copy of another",
		Long: `Start a new session from a copy of another, and print its ID. The original is
untouched. Both have the same workspace, and no file is rolled back.`,
		Args:              takes(sessionArgument),
		ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withSession(ctx, args[0], func(store *journal.Store, s journal.Session) error {
				if !cmd.Flags().Changed("request") {
					request = math.MaxInt
				} else if _, err := findRequest(ctx, store, s.ID, request); err != nil {
					return err
				}
				id, requests, err := fork.At(ctx, store, s.ID, request)
				if err != nil {
					return err
				}
				a.stdout.line(render.Plain, "%s", id)
				a.stderr.note(`copied %s of %s; go on with "bridle run --resume %s PROMPT"`, render.Count(requests, "request"), s.ID, id)
				return nil
			})
		},
	}
	cmd.Flags().IntVar(&request, "request", 0, "copy up to request `N`, its reply and its results; \"bridle replay ID\" numbers them")
	return cmd
}
