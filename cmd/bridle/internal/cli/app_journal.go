package cli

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

const sessionArgument = `a session's ID, or "last"; "bridle sessions" lists them`

// archive is the journal, as seen from one workspace. It needs no recipe.
type archive struct {
	*journal.Store
	workspace string
}

func (a *app) openArchive(ctx context.Context) (archive, error) {
	s, err := a.site()
	if err != nil {
		return archive{}, err
	}
	if a.database.db == nil {
		store, err := journal.OpenArchive(ctx, s.own.Journal)
		return archive{store, s.Root}, err
	}
	store, err := a.openJournal(ctx, s)
	return archive{store, s.Root}, err
}

// Sessions counts among a workspace's sessions those from before it was renamed.
func (j archive) Sessions(ctx context.Context, f journal.Filter) ([]journal.Session, error) {
	return j.SessionsOfFolder(ctx, f, workspace.FolderID(f.Workspace))
}

// find returns the session that an ID, the start of one or "last" stands for.
func (j archive) find(ctx context.Context, id string) (journal.Session, error) {
	const listed = 5
	filter := journal.Filter{Prefix: strings.ToLower(id), Limit: listed}
	if id == lastID {
		filter = journal.Filter{Workspace: j.workspace, Limit: 1}
	}
	found, err := j.Sessions(ctx, filter)
	switch {
	case err != nil:
	case len(found) == 0 && id == lastID:
		err = exit.Usagef(`the workspace %s has no sessions; "bridle sessions --all" lists those of others`, j.workspace)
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

// withSession calls use with the session that id stands for.
func (a *app) withSession(ctx context.Context, id string, use func(*journal.Store, journal.Session) error) error {
	j, err := a.openArchive(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	session, err := j.find(ctx, id)
	if err != nil {
		return err
	}
	return use(j.Store, session)
}

// resumeID returns the whole ID that --resume stands for. "last" passes over the
// sessions that are unfit, if there is any other.
func (a *app) resumeID(ctx context.Context, id string, unfit func(journal.Session) bool) (string, error) {
	j, err := a.openArchive(ctx)
	if err != nil {
		return "", err
	}
	defer j.Close()
	s, err := j.find(ctx, id)
	if err != nil || id != lastID || !unfit(s) {
		return s.ID, err
	}
	sessions, err := j.Sessions(ctx, journal.Filter{Workspace: j.workspace})
	if fit := slices.DeleteFunc(sessions, unfit); len(fit) > 0 {
		s = fit[0]
	}
	return s.ID, err
}

// completeSessions offers the workspace's sessions, the latest first.
func (a *app) completeSessions(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	j, err := a.openArchive(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer j.Close()
	sessions, err := j.Sessions(cmd.Context(), journal.Filter{Prefix: typed, Workspace: j.workspace, Limit: 50})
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
