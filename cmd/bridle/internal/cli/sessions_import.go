package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
)

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import PATH…",
		Short: "Store exported sessions here, whole and verified",
		Long: `Store the sessions in the given files and folders, with their hashes unchanged.
Importing twice is harmless. A file that is damaged, or whose session has gone
another way here, is refused whole.`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New(`missing a file or folder that "bridle sessions export" wrote`)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error { return a.importSessions(cmd.Context(), paths) },
	}
}

func (a *app) importSessions(ctx context.Context, paths []string) (refused error) {
	files, err := exportsIn(paths)
	if err != nil {
		return err
	}
	j, err := a.openArchive(ctx)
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
				a.stdout.table("", []cell{{render.Active, x.Session}, quiet("already here")})
			default:
				a.stdout.table("", []cell{{render.Active, x.Session}, plain("imported")})
			}
			return nil
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			a.stderr.complain(fmt.Errorf("%s was not imported: %w", file, err))
			refused = errTold
		}
	}
	return refused
}

// exportsIn lists the exports in some files and folders, of which there must be one.
func exportsIn(paths []string) ([]string, error) {
	files, err := history.Files(paths)
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	} else if len(files) == 0 {
		return nil, exit.Usagef(`there is no %s file in %s; "bridle sessions export" writes them`, journal.ExportSuffix, strings.Join(paths, ", "))
	}
	return files, nil
}
