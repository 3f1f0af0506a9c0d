// Package fleet spreads the server over machines that share a Postgres. Servers
// store work, each piece with a River job; a worker that gets a job holds its
// session until there is no more to do.
//
// A job only says that a session may have work. The turns and their order are in
// the server's tables, and the journal's lease lets one worker at a time act on
// them. So jobs are not unique, and one too many does no harm.
//
// Start at [JoinAsServer], the servers' side, and [Worker.Run]. relay.go carries wake-ups
// between processes, and delete.go clears up after erased sessions.
package fleet

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/journal/db/postgres"
)

const (
	queue = "bridle"
	// cooldown is the least time between two notices of jobs, and between two fetches.
	cooldown = 20 * time.Millisecond
)

// Database is the Postgres of a fleet.
type Database struct {
	// Pool is for the server's tables and River. It is not the journal's, whose
	// heartbeat must not queue behind a statement for each session.
	Pool *sql.DB
	// Config is for the connections that listen.
	Config *pgx.ConnConfig
}

// NewDatabase connects when it is first used. Postgres ends a connection whose
// process stands still in a transaction or in the middle of an answer, since it
// would keep its locks.
func NewDatabase(config *pgx.ConnConfig, connections int) Database {
	pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '10s'; SET tcp_user_timeout = '10s'`)
		return err
	}))
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return Database{pool, config}
}

// sessionJob is the arguments of the one kind of job.
type sessionJob struct {
	Session string `json:"session"`
}

func (sessionJob) Kind() string { return "bridle_session_v1" }

// InsertOpts allows no second attempt: the sweep finds whatever is left undone.
func (sessionJob) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queue, MaxAttempts: 1}
}

// dispatcher is the [store.Dispatcher] of a fleet.
type dispatcher struct{ jobs *river.Client[*sql.Tx] }

func (d dispatcher) Enqueue(ctx context.Context, tx *sql.Tx, session string) error {
	_, err := d.jobs.InsertTx(ctx, tx, sessionJob{session}, nil)
	return err
}

func (dispatcher) Start(string) {}

// JoinAsServer makes a server's store leave its sessions to the workers, until leave is called.
func JoinAsServer(ctx context.Context, db Database, tables *store.Store, log *slog.Logger) (leave func(), _ error) {
	if err := migrate(ctx, db.Pool); err != nil {
		return nil, err
	}
	jobs, err := river.NewClient(riverdatabasesql.New(db.Pool), &river.Config{FetchCooldown: cooldown, Logger: quiet(log)})
	if err != nil {
		return nil, fmt.Errorf("set River up: %w", err)
	}
	places, err := dirs.User()
	if err != nil {
		return nil, err
	}
	tables.Dispatcher, tables.OnDelete = dispatcher{jobs}, deleteRows
	stopRelay, stopClearing := startRelay(db, &tables.Hub, toServers, log), startClearing(db.Pool, places, log)
	return func() {
		stopRelay()
		stopClearing()
	}, nil
}

// quiet leaves out what River says when all is well.
func quiet(log *slog.Logger) *slog.Logger { return slog.New(warnings{log.Handler()}) }

type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

// migrations make the fleet's own tables: a row for each lease that ran out during
// a turn, and one for each session that has been erased.
var migrations = []string{
	`
CREATE TABLE bridle_takeovers (
	session TEXT NOT NULL,
	turn    TEXT NOT NULL,
	epoch   BIGINT NOT NULL,
	holder  TEXT NOT NULL,
	expired TIMESTAMPTZ NOT NULL,
	PRIMARY KEY (session, turn, epoch)
);`,
	`
CREATE TABLE bridle_erased (
	session TEXT COLLATE "C" PRIMARY KEY,
	time    TIMESTAMPTZ NOT NULL
);
CREATE INDEX bridle_erased_by_time ON bridle_erased (time);`,
}

// migrate may run in any number of processes at once.
func migrate(ctx context.Context, db *sql.DB) error {
	if err := postgres.Migrate(ctx, db, "fleet", migrations); err != nil {
		return fmt.Errorf("open the fleet's tables: %w", err)
	}
	if err := migrateRiver(ctx, db); err != nil {
		return fmt.Errorf("open River's tables: %w", err)
	}
	return nil
}

// migrateRiver adds the lock that River's migrator lacks. Its steps cannot share
// a transaction, so the lock has one of its own.
func migrateRiver(ctx context.Context, db *sql.DB) error {
	migrator, err := rivermigrate.New(riverdatabasesql.New(db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	lock, err := postgres.Begin(ctx, db)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }() // it has changed nothing
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('river_migration'))`); err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	// The migrator passes over versions that it does not know.
	var found int
	if err := lock.QueryRowContext(ctx, `SELECT max(version) FROM river_migration WHERE line = 'main'`).Scan(&found); err != nil {
		return err
	}
	if known := migrator.AllVersions(); found > known[len(known)-1].Version {
		return fmt.Errorf("they have version %d, and this version of Bridle knows only up to %d: upgrade Bridle", found, known[len(known)-1].Version)
	}
	return nil
}
