package sessioncmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/process"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/cmd/bridle/internal/server/fleet"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/db/postgres"
)

func (a commands) deleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete ID...",
		Short: "Erase sessions for good",
		Long: `Erase sessions for good, each with its sub-agents' sessions, its ratings, its /tmp,
and the memories that it proposed and nobody has reviewed. A fork is a session of
its own, and stays. A session that is in use is refused.`,
		Args:              app.TakesAtLeast(app.SessionArgument),
		ValidArgsFunction: a.CompleteSessions,
		RunE: func(cmd *cobra.Command, ids []string) error {
			return a.withErasure(cmd.Context(), func(e *erasure) error { return e.delete(cmd.Context(), ids) })
		},
	}
}

func (a commands) pruneCommand() *cobra.Command {
	var (
		before      cutoff
		all, dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Erase this workspace's sessions that have long been unused",
		Long: `Erase this workspace's sessions that nothing has been written to for some time, as
"bridle sessions delete" would. Those that are in use are passed over.`,
		Example: "  bridle sessions prune --older-than 30d --dry-run",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && before.IsZero() {
				return errors.New("missing --older-than, such as --older-than 30d")
			}
			return app.Takes()(cmd, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withErasure(cmd.Context(), func(e *erasure) error { return e.prune(cmd.Context(), before.Time, all, dryRun) })
		},
	}
	cmd.Flags().Var(&before, "older-than", "erase what has been unused for `AGE`, such as 30d, or since a date")
	cmd.Flags().BoolVar(&all, "all", false, "prune the sessions of every workspace")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be erased, and erase nothing")
	return cmd
}

// cutoff is an [app.Moment] that refuses the typos that would prune everything.
type cutoff struct{ app.Moment }

func (c *cutoff) Set(text string) error {
	if ambiguous, _ := regexp.MatchString(`^[\d.]+m$`, text); ambiguous {
		return fmt.Errorf("m could be minutes or months; write days, such as 180d, or %s0s for minutes", text)
	}
	if err := c.Moment.Set(text); err != nil {
		return err
	}
	if c.After(time.Now()) {
		return errors.New("that is in the future; to erase every session, write 0d")
	}
	return nil
}

// erasure is one command's erasing of sessions.
type erasure struct {
	*app.App
	eraser  erase.Eraser
	archive app.Archive
	erased  []journal.Session
	kept    []memory.Owned
}

// withErasure calls use with every store that may hold something of a session.
func (a commands) withErasure(ctx context.Context, use func(*erasure) error) error {
	if os.Getenv(process.AgentVariable) != "" {
		return errors.New("an agent's command cannot erase sessions; leave that to the user")
	}
	s, err := a.FindSite()
	if err != nil {
		return err
	}
	eraser, err := erase.Open(ctx, s.Own, a.Database.DB)
	if err != nil {
		return err
	}
	defer eraser.Close()
	tables, err := a.usedServerStore(ctx, s)
	if err != nil {
		return err
	}
	if tables != nil {
		defer tables.Close()
		eraser.Server = tables
	}
	return use(&erasure{App: a.App, eraser: eraser, archive: app.Archive{Store: eraser.Journal, Workspace: s.Root}})
}

// usedServerStore opens the server's tables, or returns nil if no server has made any.
func (a commands) usedServerStore(ctx context.Context, s app.Site) (*store.Store, error) {
	db := a.Database.DB
	if db == nil {
		if _, err := os.Stat(store.FileIn(s.Own.Journal)); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return a.OpenServerStore(ctx)
	}
	used, err := postgres.HasTable(ctx, db, "bridle_server_sessions")
	if err != nil || !used {
		return nil, err
	}
	tables, err := a.OpenServerStore(ctx)
	if err != nil {
		return nil, err
	}
	return tables, fleet.DeleteFleetRows(ctx, db, tables)
}

// delete erases nothing unless each ID stands for a session.
func (e *erasure) delete(ctx context.Context, ids []string) error {
	var sessions []journal.Session
	for _, id := range ids {
		s, err := e.archive.Find(ctx, id)
		if err == nil {
			err = e.eraser.CheckWhole(ctx, s.ID)
		}
		if errors.Is(err, erase.ErrSubAgent) {
			return exit.AsUsage(err)
		} else if err != nil {
			return err
		}
		if !slices.ContainsFunc(sessions, func(other journal.Session) bool { return other.ID == s.ID }) {
			sessions = append(sessions, s)
		}
	}
	var failure error
	for _, s := range sessions {
		err := e.erase(ctx, s, time.Time{})
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			e.Stderr.Complain(explainRefusal(s.ID, err))
			failure = exit.ErrReported
		}
	}
	return cmp.Or(e.finish(ctx), failure)
}

func (e *erasure) prune(ctx context.Context, before time.Time, all, dryRun bool) error {
	sessions, others, err := listSessions(ctx, e.archive, all, func(s journal.Session) bool { return s.Updated.After(before) })
	if err != nil {
		return err
	}
	if others > 0 {
		defer e.Stderr.Note("other workspaces have %s of that age; add --all to prune those too", render.Count(others, "session"))
	}
	since := before.Local().Format("2006-01-02 15:04")
	if dryRun {
		if len(sessions) > 0 {
			e.Stdout.Table("", sessionTable(sessions, all)...)
		}
		e.Stderr.Note("would erase %s, unused since %s", render.Count(len(sessions), "session"), since)
		return nil
	}
	var failure error
	for _, s := range sessions {
		err := e.erase(ctx, s, before)
		if ctx.Err() != nil {
			break
		}
		switch {
		case errors.Is(err, journal.ErrHeld), errors.Is(err, erase.ErrRecent):
			e.Stderr.Note("%s is in use, and stays", s.ID)
		case err != nil && !errors.Is(err, journal.ErrNotFound): // which says that another prune came first
			e.Stderr.Complain(explainRefusal(s.ID, err))
			failure = exit.ErrReported
		}
	}
	e.Stderr.Note("erased %s, unused since %s", render.Count(len(e.erased), "session"), since)
	return cmp.Or(e.finish(ctx), failure)
}

func explainRefusal(id string, err error) error {
	if errors.Is(err, journal.ErrHeld) && !errors.Is(err, store.ErrPending) {
		err = errors.New("it is in use; close it where it is open, and try again")
	}
	return fmt.Errorf("%s is not erased: %w", id, err)
}

// erase erases one session, and says so.
func (e *erasure) erase(ctx context.Context, s journal.Session, unusedSince time.Time) error {
	report, err := e.eraser.Session(ctx, s.ID, unusedSince)
	if err != nil {
		return err
	}
	e.erased, e.kept = append(e.erased, s), append(e.kept, report.Kept...)
	parts := []string{render.Count(int(s.Events), "event")}
	if report.SubAgents > 0 {
		parts = append(parts, render.Count(report.SubAgents, "sub-agent"))
	}
	if report.Memories > 0 {
		parts = append(parts, render.Count(report.Memories, "memory record"))
	}
	e.Stdout.Line(render.Plain, "%s", strings.TrimSpace(fmt.Sprintf("erased %s (%s)  %.60s", s.ID, strings.Join(parts, ", "), s.Title)))
	return nil
}

// finish clears the files, and says where text of the erased sessions stays.
func (e *erasure) finish(ctx context.Context) error {
	if err := e.eraser.Scrub(ctx); err != nil {
		e.Stderr.Complain(err)
		e.Stderr.Note(`the next "bridle sessions delete" or "prune" removes the traces, even if it erases nothing`)
		return exit.ErrReported
	}
	for _, s := range e.erased {
		relatives, err := e.eraser.Journal.Relatives(ctx, s)
		if err != nil {
			return err
		}
		for _, other := range relatives {
			e.Stderr.Warn(fmt.Sprintf(`%s keeps what it shares with %s by a fork; "bridle sessions delete %[1]s" erases it`, other.ID, s.ID))
		}
	}
	for _, m := range e.kept {
		e.Stderr.Warn(fmt.Sprintf(`the memory %s stays, since somebody chose to keep it; "bridle memory forget %[1]s%s" erases it`, m.ID, e.ownerFlags(m.Owner)))
	}
	if e.Database.DB != nil && len(e.erased) > 0 {
		e.Stderr.Note("Postgres keeps the bytes of deleted rows in its tables' files until VACUUM FULL, and in its log and backups")
	}
	return ctx.Err()
}

// ownerFlags point bridle memory at a memory that is not this workspace's.
func (e *erasure) ownerFlags(o event.Owner) (flags string) {
	if o.Tenant != "" {
		flags += " --tenant " + o.Tenant
	}
	if o.Principal != "" {
		flags += " --principal " + o.Principal
	}
	if o.Scope != e.archive.Workspace {
		flags += " --scope " + strconv.Quote(o.Scope)
	}
	return flags
}
