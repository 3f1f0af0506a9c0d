package sessioncmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
)

func (a commands) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import PATH…",
		Short: "Store exported sessions here, whole and verified",
		Long: `Store the sessions in the given files and folders, with their hashes unchanged.
Importing twice is harmless. A file that is damaged, or whose session has gone
another way here, is refused whole.`,
		Args: app.TakesAtLeast(`a file or folder that "bridle sessions export" wrote`),
		RunE: func(cmd *cobra.Command, paths []string) error { return a.importSessions(cmd.Context(), paths) },
	}
}

func (a commands) importSessions(ctx context.Context, paths []string) (refused error) {
	files, err := history.Files(paths)
	if err != nil {
		return exit.AsUsage(err)
	}
	j, err := a.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	for _, file := range files {
		err := history.WithExport(file, func(x *journal.ExportReader) error {
			switch added, err := j.Import(ctx, x); {
			case err != nil:
				return err
			case added == 0:
				a.Stdout.Table("", []render.Cell{render.Active.Of(x.Session), render.Quiet.Of("already here")})
			default:
				a.Stdout.Table("", []render.Cell{render.Active.Of(x.Session), render.Plain.Of("imported")})
			}
			return nil
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			a.Stderr.Complain(fmt.Errorf("%s was not imported: %w", file, err))
			refused = exit.ErrReported
		}
	}
	return refused
}
