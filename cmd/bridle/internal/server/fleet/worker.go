package fleet

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/bridle/bridle/cmd/bridle/internal/server/runner"
	"github.com/bridle/bridle/host"
)

// MaxSessions is the most that one worker can be told to hold.
const MaxSessions = river.QueueNumWorkersMax

// maxOpening keeps a burst of new sessions from crowding the heartbeat out of
// the journal's connections.
const maxOpening = 32

// longestJob limits a job, whose session is then handed over. Without a limit,
// River would never clear away the jobs of dead workers.
const longestJob = 24 * time.Hour

// Worker runs the sessions that River gives it.
type Worker struct {
	Database Database
	Runner   *runner.Runner
	// Sessions is how many it holds at once, and Lease that of the runner's hosts.
	Sessions int
	Lease    time.Duration

	jobs *river.Client[*sql.Tx]
}

// Run calls ready once the worker takes jobs, and works until ctx ends. Then it
// drains: each turn is handed over after the step under way.
func (w *Worker) Run(ctx context.Context, ready func()) error {
	r := w.Runner
	r.MaxIdle = int64(min(runner.MaxIdleSessions, w.Sessions/2)) // an idle session takes a place too
	r.Opening = make(chan struct{}, maxOpening)
	if err := migrate(ctx, w.Database.Pool); err != nil {
		return err
	}
	listening, err := listenerPool(ctx, w.Database)
	if err != nil {
		return err
	}
	defer listening.Close()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(w.work))
	w.jobs, err = river.NewClient(riverdatabasesql.NewWithPgxListener(w.Database.Pool, listening), &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{queue: {MaxWorkers: w.Sessions}}, FetchOnlyKnownKinds: true,
		FetchCooldown: cooldown, FetchPollInterval: 200 * time.Millisecond,
		JobTimeout: longestJob, CompletedJobRetentionPeriod: time.Hour, DiscardedJobRetentionPeriod: 24 * time.Hour,
		Logger: quiet(r.Log),
	})
	if err != nil {
		return fmt.Errorf("set River up: %w", err)
	}
	r.Store.Dispatcher = dispatcher{w.jobs}
	defer startRelay(w.Database, &r.Store.Hub, toWorkers, r.Log)()
	defer startClearing(w.Database.Pool, r.Catalog.Eraser.Dirs, r.Log)()
	if err := w.jobs.Start(ctx); err != nil {
		return fmt.Errorf("start River: %w", err)
	}
	ready()
	w.sweepUntil(ctx)

	drain := r.Catalog.Limits.Drain
	r.Log.Info("draining", "turns", r.Counts.Running.Load(), "within", drain)
	select {
	case <-w.jobs.Stopped():
		return nil
	case <-time.After(drain + dbTimeout):
		return errors.New("the drain did not end in time; other workers take this one's sessions when their leases run out")
	}
}

// listenerPool is where River takes its one connection that listens.
func listenerPool(ctx context.Context, db Database) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(db.Config.ConnString())
	if err != nil {
		return nil, errors.New("the database's URL has a pool_ setting that cannot be used") // err may quote the password
	}
	config.ConnConfig, config.MinConns, config.MaxConns = db.Config, 0, 1
	return pgxpool.NewWithConfig(ctx, config)
}

// work holds a session, unless somebody else does. Whoever lets go of a session
// looks for work afterwards, so a job that finds it held leaves nothing undone.
func (w *Worker) work(ctx context.Context, job *river.Job[sessionJob]) error {
	session := job.Args.Session
	err := w.checkLease(ctx, session)
	if err == nil {
		err = w.Runner.Run(ctx, session)
	}
	switch {
	case errors.Is(err, host.ErrHeld):
		return nil
	case err == nil || ctx.Err() != nil:
		err = withTimeout(context.WithoutCancel(ctx), func(ctx context.Context) error { return w.passOn(ctx, session) })
	}
	if err != nil {
		w.Runner.Log.Warn("a session will be tried again", "session", session, "error", err)
	}
	return err
}

// passOn adds a job for a session, if it has work.
func (w *Worker) passOn(ctx context.Context, session string) error {
	var busy bool
	err := w.Database.Pool.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM (`+busySessions+`) busy WHERE id = $2)`, time.Now().UnixMicro(), session).Scan(&busy)
	if err == nil && busy {
		_, err = w.jobs.Insert(ctx, sessionJob{session}, nil)
	}
	return err
}
