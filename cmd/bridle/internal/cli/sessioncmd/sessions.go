// Package sessioncmd has the commands on stored sessions: sessions, log, context,
// replay, and diff, undo, redo and rewind.
package sessioncmd

import (
	"context"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
)

type commands struct{ *app.App }

// Commands returns the package's commands.
func Commands(shared *app.App) []*cobra.Command {
	a := commands{shared}
	return []*cobra.Command{
		a.diffCommand(), a.undoCommand(), a.redoCommand(), a.rewindCommand(),
		a.sessionsCommand(), a.logCommand(), a.contextCommand(), a.replayCommand(),
	}
}

func (a commands) sessionsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "sessions", Short: "List this workspace's sessions, the latest first", Args: app.NoSubcommand, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.sessions(cmd.Context(), all) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the sessions of every workspace")
	a.JSONFlag(cmd, "one JSON object for each session")
	cmd.AddCommand(a.forkCommand(), a.exportCommand(), a.importCommand(), a.deleteCommand(), a.pruneCommand())
	return cmd
}

func (a commands) sessions(ctx context.Context, all bool) error {
	j, err := a.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	sessions, others, err := listSessions(ctx, j, all, func(journal.Session) bool { return false })
	if err != nil {
		return err
	}

	switch {
	case a.JSON:
		err = render.PrintEach(a.Stdout, sessions)
	case len(sessions) == 0:
		a.Stderr.Note(`no sessions here yet; "bridle run PROMPT" starts one`)
	default:
		a.Stdout.Table("", sessionTable(sessions, all)...)
	}
	if others > 0 {
		a.Stderr.Note("%s in other workspaces; add --all to list them", render.Count(others, "session"))
	}
	return err
}

func sessionTable(sessions []journal.Session, withWorkspace bool) render.Table {
	const workspaceColumn = 3
	rows := render.Table{render.Headings("ID", "UPDATED", "EVENTS", "WORKSPACE", "PROMPT")}
	for _, s := range sessions {
		rows = append(rows, []render.Cell{
			render.Active.Of(s.ID), render.Plain.Of(humanize.Time(s.Updated)), render.Plain.Of(strconv.FormatInt(s.Events, 10)), render.Plain.Of(s.Workspace), render.Plain.Of(s.Title),
		})
	}
	for i := range rows {
		if !withWorkspace {
			rows[i] = slices.Delete(rows[i], workspaceColumn, workspaceColumn+1)
		}
	}
	return rows
}

// onSession makes cmd take a session's ID as its one argument, and run on that session.
func (a commands) onSession(cmd *cobra.Command, run func(context.Context, *journal.Store, journal.Session) error) {
	cmd.Args, cmd.ValidArgsFunction = app.Takes(app.SessionArgument), a.CompleteSessions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := a.OpenArchive(cmd.Context())
		if err != nil {
			return err
		}
		defer j.Close()
		session, err := j.Find(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), j.Store, session)
	}
}

// listSessions returns the sessions of the workspace, or of all, and how many more
// other workspaces have. Neither includes those that skip picks.
func listSessions(ctx context.Context, j app.Archive, all bool, skip func(journal.Session) bool) (_ []journal.Session, others int, _ error) {
	every, err := j.Sessions(ctx, journal.Filter{})
	every = slices.DeleteFunc(every, skip)
	if err != nil || all {
		return every, 0, err
	}
	own, err := j.Sessions(ctx, journal.Filter{Workspace: j.Workspace})
	own = slices.DeleteFunc(own, skip)
	return own, len(every) - len(own), err
}
