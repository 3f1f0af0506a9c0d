package app

import (
	"cmp"
	"context"
	"database/sql"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/cmd/bridle/internal/server/fleet"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/workspace"
)

// DatabaseVariable can take the place of --database.
const DatabaseVariable = "BRIDLE_DATABASE_URL"

// Database is the Postgres that --database or the environment names.
type Database struct {
	Flag string
	// DB is nil if the stores are SQLite's. It connects when it is first used.
	DB *sql.DB
	// Name has no password.
	Name   string
	config *pgx.ConnConfig
	// Lease is 0 for the default.
	Lease time.Duration
	// tables, if set, is the pool for the server's tables, in place of DB.
	tables *sql.DB
}

// Prepare reads the database's URL, and takes it out of the environment, so that
// no command, server or guest can be given it.
func (d *Database) Prepare() error {
	address, from := d.Flag, "--database"
	if address == "" {
		address, from = os.Getenv(DatabaseVariable), DatabaseVariable
	}
	if address == "" {
		return nil
	}
	config, connections, err := parseDatabase(address, from)
	if err != nil {
		return err
	}
	DropEnv(func(name, value string) bool {
		return name == DatabaseVariable || value == address || name == "PGPASSWORD" && value == config.Password
	})
	d.Name = "the Postgres database " + cmp.Or(config.Database, config.User) + " at " + config.Host + ":" + strconv.Itoa(int(config.Port))
	d.config = config
	d.DB = stdlib.OpenDB(*config)
	d.DB.SetMaxOpenConns(connections)
	d.DB.SetMaxIdleConns(connections)
	return nil
}

// addresses returns a URL, with no login, for each server of the database.
func (d *Database) addresses() (all []string) {
	if d.config == nil {
		return nil
	}
	add := func(host string, port uint16) {
		all = append(all, "postgres://"+net.JoinHostPort(host, strconv.Itoa(int(port))))
	}
	add(d.config.Host, d.config.Port)
	for _, other := range d.config.Fallbacks {
		add(other.Host, other.Port)
	}
	return all
}

// JoinFleet gives half of the connections to the fleet, if there is a database.
func (d *Database) JoinFleet() fleet.Database {
	if d.DB == nil {
		return fleet.Database{}
	}
	all := d.DB.Stats().MaxOpenConnections
	d.DB.SetMaxOpenConns(all - all/2)
	joined := fleet.NewDatabase(d.config, all/2)
	d.tables = joined.Pool
	return joined
}

// parseDatabase quotes nothing of a bad URL, since any part may be the password.
func parseDatabase(address, from string) (_ *pgx.ConnConfig, connections int, _ error) {
	const poolKey, usual, fewest = "pool_max_conns", "16", 4
	u, err := url.Parse(address)
	// The driver ends the password at the first @, and would take the rest for the host.
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.Opaque != "" ||
		strings.Count(address, "@") > 1 || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return nil, 0, exit.Usagef("%s must look like postgres://USER:PASSWORD@HOST:5432/NAME, with any / ? # @ or %% in a part percent-encoded", from)
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, 0, exit.Usagef("%s has a setting that cannot be used; check its port, its sslmode and the files that it names", from)
	}
	connections, _ = strconv.Atoi(cmp.Or(config.RuntimeParams[poolKey], usual))
	if connections < fewest {
		return nil, 0, exit.Usagef("%s: %s must be a number, and at least %d", from, poolKey, fewest)
	}
	delete(config.RuntimeParams, poolKey)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "bridle")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	return config, connections, nil
}

// OpenJournal opens the journal in the database, or else the user's own.
func (a *App) OpenJournal(ctx context.Context, s Site) (*journal.Store, error) {
	if a.Database.DB != nil {
		return journal.OpenPostgres(ctx, a.Database.DB, 0)
	}
	return journal.Open(ctx, s.Own.Journal)
}

// OpenServerStore opens the server's tables in the database, or else beside the user's journal.
func (a *App) OpenServerStore(ctx context.Context) (*store.Store, error) {
	if a.Database.DB != nil {
		return store.OnPostgres(ctx, cmp.Or(a.Database.tables, a.Database.DB))
	}
	own, err := dirs.User()
	if err != nil {
		return nil, err
	}
	return store.OnSQLite(ctx, own.Journal)
}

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
