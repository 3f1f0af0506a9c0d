package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
)

func (a *app) sessionsCommand() *cobra.Command {
	var all, asJSON bool
	cmd := &cobra.Command{
		Use: "sessions", Short: "List this workspace's sessions, the latest first", Args: noSubcommand, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.sessions(cmd.Context(), all, asJSON) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the sessions of every workspace")
	jsonFlag(cmd, &asJSON, "one JSON object for each session")
	cmd.AddCommand(a.forkCommand(), a.exportCommand(), a.importCommand(), a.deleteCommand(), a.pruneCommand())
	return cmd
}

func (a *app) sessions(ctx context.Context, all, asJSON bool) error {
	j, err := a.openArchive(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	sessions, err := j.Sessions(ctx, journal.Filter{})
	if err != nil {
		return err
	}
	total := len(sessions)
	if !all {
		if sessions, err = j.Sessions(ctx, journal.Filter{Workspace: j.workspace}); err != nil {
			return err
		}
	}

	switch {
	case asJSON:
		err = printEach(a.stdout, sessions)
	case len(sessions) == 0:
		a.stderr.note(`no sessions here yet; "bridle run PROMPT" starts one`)
	default:
		a.stdout.table("", sessionTable(sessions, all)...)
	}
	if others := total - len(sessions); others > 0 {
		a.stderr.note("%s in other workspaces; add --all to list them", render.Count(others, "session"))
	}
	return err
}

func sessionTable(sessions []journal.Session, withWorkspace bool) [][]cell {
	const workspaceColumn = 3
	rows := [][]cell{{quiet("ID"), quiet("UPDATED"), quiet("EVENTS"), quiet("WORKSPACE"), quiet("PROMPT")}}
	for _, s := range sessions {
		rows = append(rows, []cell{
			{render.Active, s.ID}, plain(humanize.Time(s.Updated)), plain(strconv.FormatInt(s.Events, 10)), plain(s.Workspace), plain(s.Title),
		})
	}
	for i := range rows {
		if !withWorkspace {
			rows[i] = slices.Delete(rows[i], workspaceColumn, workspaceColumn+1)
		}
	}
	return rows
}
