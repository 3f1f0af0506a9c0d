package fleet

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/bridle/bridle/cmd/bridle/internal/server/runner"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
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

// maxLosses is how many workers may die during one turn before that turn is failed
// as the likely cause.
const maxLosses = 5

// busySessions have a pending turn, or a message that waits at the time $1.
const busySessions = `
SELECT id FROM bridle_server_sessions WHERE pending > 0
UNION ALL SELECT session FROM bridle_server_messages WHERE message <> '' AND expires > $1`

// orphans are busy, have no live lease, and have no job that waits or has just
// begun. An older job that is still running may be a dead worker's.
const orphans = `
SELECT id FROM (
	SELECT id FROM (` + busySessions + `) busy
	EXCEPT SELECT session COLLATE "default" FROM bridle_leases WHERE expires > now()
	EXCEPT SELECT args->>'session' FROM river_job
	WHERE queue = '` + queue + `' AND (state = 'available' OR state = 'running' AND attempted_at > now() - make_interval(secs => $2))
) orphan ORDER BY random()`

// sweepUntil looks for orphans, since River rescues a job only by its age. Every
// worker does, so that nothing waits for River to replace a frozen leader.
func (w *Worker) sweepUntil(ctx context.Context) {
	repeat(ctx, w.Lease/5, w.Runner.Log, "sessions without a worker cannot be looked for", func() error { return withTimeout(ctx, w.sweep) })
}

// sweep adds a job for each orphan, in random batches. Otherwise one worker would
// fetch them all, and a turn that crashes workers would take the same sessions down each time.
func (w *Worker) sweep(ctx context.Context) error {
	const lots = 10
	if len(w.Runner.Opening) == maxOpening { // its own jobs that wait would pass for orphans
		return nil
	}
	sessions, err := sqlrow.All(ctx, w.Database.Pool, sqlrow.Only[string], orphans, time.Now().UnixMicro(), (w.Lease / 3).Seconds())
	if err != nil {
		return err
	}
	var jobs []river.InsertManyParams
	for _, session := range sessions {
		jobs = append(jobs, river.InsertManyParams{Args: sessionJob{session}})
	}
	for lot := range slices.Chunk(jobs, 1+len(jobs)/lots) {
		if _, err := w.jobs.InsertMany(ctx, lot); err != nil {
			return err
		}
		pause(ctx, 3*cooldown)
	}
	return nil
}

// recordLoss notes a session's lease, if it ran out during a turn. It returns the
// turn, the holder, how many the turn has lost, and whether this loss is new.
const recordLoss = `
WITH lost AS (
	SELECT t.session, t.id, l.epoch, l.holder, l.expires FROM bridle_leases l,
		(SELECT session, id FROM bridle_server_turns WHERE session = $1 AND state <> 'ended' ORDER BY number LIMIT 1) t
	WHERE l.session = $1 AND l.expires < clock_timestamp()
), noted AS (
	INSERT INTO bridle_takeovers SELECT * FROM lost ON CONFLICT DO NOTHING RETURNING epoch
)
SELECT id, holder, 1 + (SELECT count(*) FROM bridle_takeovers WHERE session = $1 AND turn = lost.id AND epoch <> lost.epoch),
	EXISTS (SELECT FROM noted) FROM lost`

// checkLease fails with [host.ErrHeld] if a session has a live lease. It comes
// before anything that could crash this worker.
func (w *Worker) checkLease(ctx context.Context, session string) error {
	var live bool
	switch err := w.Database.Pool.QueryRowContext(ctx, `SELECT expires > now() FROM bridle_leases WHERE session = $1`, session).Scan(&live); {
	case errors.Is(err, sql.ErrNoRows):
		return nil
	case err != nil:
		return err
	case live:
		return host.ErrHeld
	}
	return w.countLoss(ctx, session)
}

// countLoss fails a turn that has lost too many workers.
func (w *Worker) countLoss(ctx context.Context, session string) error {
	var (
		turn, holder string
		losses       int
		news         bool
	)
	err := w.Database.Pool.QueryRowContext(ctx, recordLoss, session).Scan(&turn, &holder, &losses, &news)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	r := w.Runner
	if news {
		r.Counts.Takeovers.Add(1)
		r.Log.Warn("a turn has lost its worker", "session", session, "turn", turn, "worker", holder, "times", losses)
	}
	if losses < maxLosses {
		return nil
	}
	why := fmt.Sprintf("the turn lost its worker %d times, and may be what stops them; tell the operator before you send it again", losses)
	if err := r.Store.End(ctx, session, turn, store.Outcome{Reason: event.Failed, Detail: why}); err != nil {
		return err
	}
	if news {
		r.Counts.End(event.Failed)
	}
	return w.interrupt(ctx, session)
}

// interrupt ends the journal's open turn, and drops what waited for a person.
func (w *Worker) interrupt(ctx context.Context, id string) error {
	r := w.Runner
	s, err := r.Store.Session(ctx, id)
	if err != nil {
		return err
	}
	choice, err := r.Catalog.Choose(s.Tenant, s.Principal, s.Recipe, s.Workspace)
	if err != nil {
		return err
	}
	session, err := choice.Host.Resume(ctx, id, choice.Options)
	if err != nil {
		return err
	}
	defer r.Store.Hub.Wake(store.Topic{Kind: store.Events, Session: id})
	return errors.Join(r.Store.Sweep(ctx, id), session.Close())
}
