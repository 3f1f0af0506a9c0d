package app

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/workspace"
)

// lastID stands for the workspace's latest session.
const lastID = "last"

// SessionArgument describes the argument that names a session.
const SessionArgument = `a session's ID, or "last"; "bridle sessions" lists them`

// Archive is the journal, as seen from one workspace. It needs no recipe.
type Archive struct {
	*journal.Store
	Workspace string
}

// OpenArchive opens the journal for a command that runs no session.
func (a *App) OpenArchive(ctx context.Context) (Archive, error) {
	s, err := a.FindSite()
	if err != nil {
		return Archive{}, err
	}
	if a.Database.DB == nil {
		store, err := journal.OpenArchive(ctx, s.Own.Journal)
		return Archive{store, s.Root}, err
	}
	store, err := a.OpenJournal(ctx, s)
	return Archive{store, s.Root}, err
}

// Sessions lists sessions. A workspace's include those from before it was renamed.
func (j Archive) Sessions(ctx context.Context, f journal.Filter) ([]journal.Session, error) {
	return j.SessionsOfFolder(ctx, f, workspace.FolderID(f.Workspace))
}

// Find returns the session that an ID, the start of one or "last" stands for.
func (j Archive) Find(ctx context.Context, id string) (journal.Session, error) {
	const listed = 5
	filter := journal.Filter{Prefix: strings.ToLower(id), Limit: listed}
	if id == lastID {
		filter = journal.Filter{Workspace: j.Workspace, Limit: 1}
	}
	found, err := j.Sessions(ctx, filter)
	switch {
	case err != nil:
	case len(found) == 0 && id == lastID:
		err = exit.Usagef(`the workspace %s has no sessions; "bridle sessions --all" lists those of others`, j.Workspace)
	case len(found) == 0 || id == "":
		err = exit.Usagef(`there is no session %q; "bridle sessions --all" lists them`, id)
	case len(found) > 1:
		var choices strings.Builder
		for _, s := range found {
			choices.WriteString("\n" + s.ID + "  " + render.Line(s.Title))
		}
		err = exit.Usagef("%q is the start of several sessions' IDs; give more of it:%s", id, choices.String())
	default:
		return found[0], nil
	}
	return journal.Session{}, err
}

// ResumeID returns the whole ID that --resume stands for. "last" passes over the
// sessions that are unfit, if there is any other.
func (a *App) ResumeID(ctx context.Context, id string, unfit func(journal.Session) bool) (string, error) {
	j, err := a.OpenArchive(ctx)
	if err != nil {
		return "", err
	}
	defer j.Close()
	s, err := j.Find(ctx, id)
	if err != nil || id != lastID || !unfit(s) {
		return s.ID, err
	}
	sessions, err := j.Sessions(ctx, journal.Filter{Workspace: j.Workspace})
	if fit := slices.DeleteFunc(sessions, unfit); len(fit) > 0 {
		s = fit[0]
	}
	return s.ID, err
}

// CompleteSessions offers the workspace's sessions, the latest first.
func (a *App) CompleteSessions(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	j, err := a.OpenArchive(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer j.Close()
	sessions, err := j.Sessions(cmd.Context(), journal.Filter{Prefix: typed, Workspace: j.Workspace, Limit: 50})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var choices []cobra.Completion
	for _, s := range sessions {
		choices = append(choices, cobra.CompletionWithDesc(s.ID, render.Line(s.Title)))
	}
	if strings.HasPrefix(lastID, typed) {
		choices = slices.Insert(choices, 0, cobra.CompletionWithDesc(lastID, "this workspace's latest session"))
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
