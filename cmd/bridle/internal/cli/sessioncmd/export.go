package sessioncmd

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/journal"
)

type exportOptions struct {
	to    string
	all   bool
	since app.Moment
}

func (a commands) exportCommand() *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export [ID…] --to DIR",
		Short: "Write sessions to files, for a backtest or another machine",
		Long: `Write each named session, or else each of this workspace, to DIR/ID.jsonl, with
its sub-agents and its ratings. A file holds all that the model saw, so only
you can read it.`,
		Example:           "  bridle sessions export --all --since 30d --to exports",
		ValidArgsFunction: a.CompleteSessions,
		RunE:              func(cmd *cobra.Command, ids []string) error { return a.export(cmd.Context(), ids, o) },
	}
	cmd.Flags().StringVar(&o.to, "to", "", "write the files into `DIR`")
	cmd.Flags().BoolVar(&o.all, "all", false, "export the sessions of every workspace")
	cmd.Flags().Var(&o.since, "since", "only sessions that were written to since `TIME`, such as 30d or 2026-01-31")
	_ = cmd.MarkFlagDirname("to") // the flag exists
	return cmd
}

func (a commands) export(ctx context.Context, ids []string, o exportOptions) error {
	if o.to == "" {
		return exit.Usagef("name the folder to write to, as in --to exports")
	}
	j, err := a.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	sessions, err := choose(ctx, j, ids, o.all)
	if err != nil {
		return err
	}
	sessions = slices.DeleteFunc(sessions, func(s journal.Session) bool { return s.Updated.Before(o.since.Time) })
	if len(sessions) == 0 {
		return errors.New(`there are no such sessions to export; "bridle sessions --all" lists them, and --all exports every workspace's`)
	}
	if err := os.MkdirAll(o.to, 0o700); err != nil {
		return err
	}
	written := 0
	for _, s := range sessions {
		path := filepath.Join(o.to, s.ID+journal.ExportSuffix)
		err := wholefile.Replace(path, func(w io.Writer) error { return j.Export(ctx, s.ID, w) })
		switch {
		case errors.Is(err, journal.ErrDamaged):
			a.Stderr.Complain(err)
		case err != nil:
			return err
		default:
			a.Stdout.Line(render.Plain, "%s", path)
			written++
		}
	}
	a.Stderr.Note("exported %s, with every prompt, command and result", render.Count(written, "session"))
	if written < len(sessions) {
		return exit.ErrReported
	}
	return nil
}

// choose returns the sessions that are named, or else those of the workspace, or of all.
func choose(ctx context.Context, j app.Archive, ids []string, all bool) (sessions []journal.Session, _ error) {
	switch {
	case all && len(ids) > 0:
		return nil, exit.Usagef("give IDs or --all, not both")
	case all:
		return j.Sessions(ctx, journal.Filter{})
	case len(ids) == 0:
		return j.Sessions(ctx, journal.Filter{Workspace: j.Workspace})
	}
	for _, id := range ids {
		s, err := j.Find(ctx, id)
		if err != nil {
			return nil, err
		} else if s.Parent != "" {
			return nil, exit.Usagef("%s is a sub-agent's session; export %s, which takes it along", s.ID, s.Parent)
		}
		sessions = append(sessions, s)
	}
	return sessions, nil
}
