package cli

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/environ"
	"github.com/bridle/bridle/cmd/bridle/internal/server/fleet"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/journal"
)

const databaseVariable = "BRIDLE_DATABASE_URL"

// database is the Postgres that --database or the environment names.
type database struct {
	flag string
	// db is nil if the stores are SQLite's. It connects when it is first used.
	db *sql.DB
	// name has no password.
	name   string
	config *pgx.ConnConfig
	// lease is 0 for the default.
	lease time.Duration
	// tables, if set, is for the server's tables in db's place.
	tables *sql.DB
}

// prepare reads the database's URL, and takes it out of the environment, so that
// no command, server or guest can be given it.
func (d *database) prepare() error {
	address, from := d.flag, "--database"
	if address == "" {
		address, from = os.Getenv(databaseVariable), databaseVariable
	}
	if address == "" {
		return nil
	}
	config, connections, err := parseDatabase(address, from)
	if err != nil {
		return err
	}
	environ.Drop(func(name, value string) bool {
		return name == databaseVariable || value == address || name == "PGPASSWORD" && value == config.Password
	})
	d.name = "the Postgres database " + cmp.Or(config.Database, config.User) + " at " + config.Host + ":" + strconv.Itoa(int(config.Port))
	d.config = config
	d.db = stdlib.OpenDB(*config)
	d.db.SetMaxOpenConns(connections)
	d.db.SetMaxIdleConns(connections)
	return nil
}

// joinFleet gives half of the connections to the fleet, if there is a database.
func (d *database) joinFleet() fleet.Database {
	if d.db == nil {
		return fleet.Database{}
	}
	all := d.db.Stats().MaxOpenConnections
	d.db.SetMaxOpenConns(all - all/2)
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
	if connections, _ = strconv.Atoi(cmp.Or(config.RuntimeParams[poolKey], usual)); connections < fewest {
		return nil, 0, exit.Usagef("%s: %s must be a number, and at least %d", from, poolKey, fewest)
	}
	delete(config.RuntimeParams, poolKey)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "bridle")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	return config, connections, nil
}

// openJournal opens the journal in the database, or else the user's own.
func (a *app) openJournal(ctx context.Context, s site) (*journal.Store, error) {
	if a.database.db != nil {
		return journal.OpenPostgres(ctx, a.database.db, 0)
	}
	return journal.Open(ctx, s.own.Journal)
}

// withMemory calls use with the memory in the database, or else the user's own.
func (a *app) withMemory(ctx context.Context, s site, use func(memory.Database) error) error {
	if a.database.db == nil {
		file := memory.In(s.own.Journal)
		defer file.Close()
		return use(file)
	}
	db, err := memory.OpenPostgres(ctx, a.database.db)
	if err != nil {
		return err
	}
	return use(db)
}
