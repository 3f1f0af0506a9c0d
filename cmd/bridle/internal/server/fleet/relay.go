package fleet

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/journal/db/postgres"
)

// The channels. A payload is topics, as KIND:SESSION with spaces between.
const (
	toWorkers = "bridle_work"
	toServers = "bridle_news"
)

const (
	// sendInterval is the least time between two statements that send wake-ups.
	sendInterval = 25 * time.Millisecond
	// longestPayload leaves room for one more topic under Postgres's 8,000 bytes.
	longestPayload = 7500
	// poll is how often lost wake-ups are made up for: a process can die between
	// a commit and its wake-up.
	poll = 10 * time.Second
	// dbTimeout bounds a wait for the database, and reconnectDelay follows a failure to listen.
	dbTimeout, reconnectDelay = 5 * time.Second, 250 * time.Millisecond
)

// relay carries a hub's wake-ups between processes, by NOTIFY and LISTEN.
type relay struct {
	db  Database
	hub *store.Hub
	log *slog.Logger
	// channel is the one that is listened to.
	channel string

	mu     sync.Mutex
	unsent map[store.Topic]bool
	// due has a value if something may be unsent.
	due chan struct{}
}

// startRelay sends all of a hub's wake-ups, and delivers those of one channel.
// Stopping it sends the last ones.
func startRelay(db Database, hub *store.Hub, channel string, log *slog.Logger) (stop func()) {
	r := &relay{db: db, hub: hub, log: log, channel: channel, unsent: map[store.Topic]bool{}, due: make(chan struct{}, 1)}
	hub.Relay = r.add
	return background(r.send, r.listen, func(ctx context.Context) {
		for pause(ctx, poll) {
			r.catchUp(ctx)
		}
	})
}

// background runs each loop in a goroutine. Stopping ends their context, and waits for them.
func background(loops ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// repeat calls do at once and then after each interval, until ctx ends. Of
// several failures in a row, it logs only the first.
func repeat(ctx context.Context, interval time.Duration, log *slog.Logger, warning string, do func() error) {
	for failing := false; ; {
		err := do()
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn(warning, "error", err)
		}
		failing = err != nil
		if !pause(ctx, interval) {
			return
		}
	}
}

// pause reports whether the time went by before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *relay) add(topic store.Topic) {
	r.mu.Lock()
	r.unsent[topic] = true
	r.mu.Unlock()
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// send has a statement of its own, because Postgres commits the transactions
// that notify one at a time.
func (r *relay) send(ctx context.Context) {
	for {
		select {
		case <-r.due:
		case <-ctx.Done():
		}
		last := ctx.Err() != nil
		if channels, payloads := r.take(); len(channels) > 0 {
			bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), dbTimeout)
			_ = postgres.Retry(ctx, dbTimeout, func() error { // the poll makes up for a failure
				_, err := r.db.Pool.ExecContext(bounded, `SELECT pg_notify(c, p) FROM unnest($1::text[], $2::text[]) AS n (c, p)`, channels, payloads)
				return err
			})
			cancel()
		}
		if last {
			return
		}
		pause(ctx, sendInterval)
	}
}

// take returns the notifications for what is unsent.
func (r *relay) take() (channels, payloads []string) {
	r.mu.Lock()
	topics := r.unsent
	r.unsent = map[store.Topic]bool{}
	r.mu.Unlock()
	filling := map[string][]byte{}
	flush := func(channel string) {
		channels, payloads = append(channels, channel), append(payloads, string(filling[channel]))
		delete(filling, channel)
	}
	for topic := range topics {
		channel := toServers
		if topic.Kind == store.Work {
			channel = toWorkers
		}
		filling[channel] = append(filling[channel], string(topic.Kind)+":"+topic.Session+" "...)
		if len(filling[channel]) > longestPayload {
			flush(channel)
		}
	}
	for channel := range filling {
		flush(channel)
	}
	return channels, payloads
}

func (r *relay) listen(ctx context.Context) {
	for told := false; ; {
		listened, err := r.listenOnce(ctx)
		if ctx.Err() == nil && (listened || !told) {
			r.log.Warn("wake-ups are polled for, until the database can be listened to", "error", err)
			told = true
		}
		if !pause(ctx, reconnectDelay) {
			return
		}
	}
}

// listenOnce delivers wake-ups for as long as one connection lasts.
func (r *relay) listenOnce(ctx context.Context) (listened bool, _ error) {
	conn, err := pgx.ConnectConfig(ctx, r.db.Config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	if err := withTimeout(ctx, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, "LISTEN "+r.channel)
		return err
	}); err != nil {
		return false, err
	}
	r.catchUp(ctx) // for what was sent until now
	for err == nil {
		err = withTimeout(ctx, func(ctx context.Context) error {
			notice, err := conn.WaitForNotification(ctx)
			if notice != nil {
				r.deliver(notice.Payload)
			}
			return err
		})
		if err != nil && !conn.IsClosed() { // silence, or a server that is gone without a word
			err = withTimeout(ctx, conn.Ping)
		}
	}
	return true, err
}

// pendingWork is a payload for the sessions that have a message, an answer, a
// cancellation, or a turn that could begin.
const pendingWork = `
SELECT coalesce(string_agg('work:' || session, ' '), '') FROM (
	SELECT session FROM bridle_server_messages WHERE message <> ''
	UNION SELECT session FROM bridle_server_waits WHERE answer <> ''
	UNION SELECT id FROM bridle_server_sessions s WHERE pending > 0
		AND NOT EXISTS (SELECT FROM bridle_server_turns WHERE session = s.id AND state = 'running' AND NOT cancelled)
) found`

// catchUp makes up for lost wake-ups. A worker asks once for all its sessions,
// since each that is woken reads the database.
func (r *relay) catchUp(ctx context.Context) {
	if r.channel == toServers {
		r.hub.DeliverAll()
		return
	}
	var payload string
	err := withTimeout(ctx, func(ctx context.Context) error {
		return postgres.Retry(ctx, dbTimeout, func() error { return r.db.Pool.QueryRowContext(ctx, pendingWork).Scan(&payload) })
	})
	if err == nil { // or else the next poll tries again
		r.deliver(payload)
	}
}

func (r *relay) deliver(payload string) {
	for topic := range strings.FieldsSeq(payload) {
		kind, session, _ := strings.Cut(topic, ":")
		r.hub.Deliver(store.Topic{Kind: store.Kind(kind), Session: session})
	}
}

// withTimeout runs something that must not wait long for the database.
func withTimeout(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, dbTimeout)
	defer cancel()
	return do(ctx)
}
