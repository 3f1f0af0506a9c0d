package journal

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/postgres"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// appendGroup stores each batch whose lease has its epoch and whose session ends
// just before it, and returns the epochs of the others. It is one statement with
// a short answer, so it commits without waiting for a client that may have
// frozen. A key-share lock holds off a takeover, and lets a heartbeat pass.
const appendGroup = `
WITH batch AS (
	SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
		$8::bigint[], $9::bigint[], $10::bigint[], $11::bigint[], $12::bytea[])
	AS b (epoch, id, workspace, tenant, principal, parent, title, created, updated, after, last_seq, last_hash)
), held AS (
	SELECT b.* FROM batch b JOIN bridle_leases l ON l.session = b.id AND l.epoch = b.epoch FOR KEY SHARE OF l
), created AS (
	INSERT INTO bridle_sessions
	SELECT id, workspace, tenant, principal, parent, title, created, updated, last_seq, last_hash FROM held WHERE after = 0
	ON CONFLICT DO NOTHING RETURNING id
), advanced AS (
	UPDATE bridle_sessions s SET last_seq = b.last_seq, last_hash = b.last_hash, updated = b.updated,
		title = CASE s.title WHEN '' THEN b.title ELSE s.title END
	FROM held b WHERE s.id = b.id AND s.last_seq = b.after RETURNING b.epoch
), accepted AS (
	SELECT epoch FROM advanced UNION ALL SELECT epoch FROM held WHERE id IN (SELECT id FROM created)
), stored AS (
	INSERT INTO bridle_events
	SELECT session, seq, time, type, data, hash
	FROM unnest($13::bigint[], $14::text[], $15::bigint[], $16::bigint[], $17::text[], $18::bytea[], $19::bytea[])
		AS e (epoch, session, seq, time, type, data, hash)
	WHERE epoch IN (SELECT epoch FROM accepted)
), attached AS (
	INSERT INTO bridle_blobs
	SELECT id, digest, coalesce(data, '') FROM unnest($20::bigint[], $21::text[], $22::bytea[]) AS o (epoch, digest, data)
	JOIN accepted USING (epoch) JOIN batch USING (epoch) ON CONFLICT DO NOTHING
)
SELECT epoch FROM batch EXCEPT SELECT epoch FROM accepted`

// findRefused returns those of some batches that are not stored under a lease
// that still stands. The rest were stored by a try whose answer was lost.
const findRefused = `
SELECT epoch FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bytea[]) AS b (epoch, id, seq, hash)
WHERE NOT EXISTS (SELECT FROM bridle_events e JOIN bridle_leases l USING (session)
	WHERE session = b.id AND e.seq = b.seq AND e.hash = b.hash AND l.epoch = b.epoch)`

// commit keeps trying for as long as a lease might be kept.
func (p pg) commit(group []*batch) error {
	err := postgres.Retry(p.open, 2*p.term, func() error {
		ctx, cancel := context.WithTimeout(p.open, p.term/2)
		defer cancel()
		return store(ctx, p.db, group)
	})
	if err == nil || postgres.Transient(err) || len(group) == 1 {
		return err
	}
	for _, b := range group { // one batch that the server will not take must not fail the others
		err := p.commit([]*batch{b})
		b.err = cmp.Or(b.err, err)
	}
	return nil
}

func (pg) append(tx *sql.Tx, b *batch) error {
	err := store(context.Background(), tx, []*batch{b})
	return errors.Join(err, b.err)
}

// store is one try at a group. It sets the error of each batch that is refused.
func store(ctx context.Context, db sqlrow.Querier, group []*batch) error {
	group = slices.DeleteFunc(slices.Clone(group), func(b *batch) bool {
		b.err = b.hold.check()
		return b.err != nil
	})
	if len(group) == 0 {
		return nil
	}
	refused, err := epochs(ctx, db, appendGroup, appendArguments(group)...)
	if err != nil || len(refused) == 0 {
		return err
	}
	refused, err = epochs(ctx, db, findRefused, column(group, epoch), column(group, sessionID), column(group, lastSeq), column(group, lastHash))
	if err != nil {
		return err
	}
	for _, b := range group {
		if slices.Contains(refused, epoch(b)) {
			b.err = errTaken
			b.hold.(*lease).end(errTaken)
		}
	}
	return nil
}

func epochs(ctx context.Context, db sqlrow.Querier, statement string, args ...any) ([]int64, error) {
	return sqlrow.All(ctx, db, sqlrow.Only[int64], statement, args...)
}

func appendArguments(group []*batch) []any {
	type row struct {
		*batch
		*record
	}
	var rows []row
	var blobs []event.Blob
	var blobEpochs []int64
	for _, b := range group {
		for i := range b.records {
			rows = append(rows, row{b, &b.records[i]})
			for _, blob := range b.records[i].blobs {
				blobs = append(blobs, blob)
				blobEpochs = append(blobEpochs, epoch(b))
			}
		}
	}
	starts := column(group, func(b *batch) event.SessionStart {
		start, _ := b.events[0].Data.(event.SessionStart)
		return start
	})
	return []any{
		column(group, epoch),
		column(group, sessionID),
		column(starts, func(s event.SessionStart) string { return s.Workspace }),
		column(starts, func(s event.SessionStart) string { return s.Tenant }),
		column(starts, func(s event.SessionStart) string { return s.Principal }),
		column(starts, func(s event.SessionStart) string { return s.Parent }),
		column(group, func(b *batch) string { return title(b.events) }),
		column(group, func(b *batch) int64 { return b.records[0].time }),
		column(group, func(b *batch) int64 { return b.last().time }),
		column(group, func(b *batch) int64 { return b.records[0].seq - 1 }),
		column(group, lastSeq),
		column(group, lastHash),

		column(rows, func(r row) int64 { return epoch(r.batch) }),
		column(rows, func(r row) string { return r.session }),
		column(rows, func(r row) int64 { return r.seq }),
		column(rows, func(r row) int64 { return r.time }),
		column(rows, func(r row) string { return r.kind }),
		column(rows, func(r row) []byte { return r.data }),
		column(rows, func(r row) []byte { return r.hash }),

		blobEpochs,
		column(blobs, func(b event.Blob) string { return b.SHA256 }),
		column(blobs, func(b event.Blob) []byte { return b.Data }),
	}
}

func epoch(b *batch) int64      { return b.hold.(*lease).epoch }
func sessionID(b *batch) string { return b.session }
func lastSeq(b *batch) int64    { return b.last().seq }
func lastHash(b *batch) []byte  { return b.last().hash }

func column[Row, Value any](rows []Row, of func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = of(row)
	}
	return values
}
