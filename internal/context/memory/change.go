package memory

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
	"github.com/bridle/bridle/internal/recipe"
)

// Propose stores a candidate. If a candidate or an active record already has the
// text, it returns that one.
func (m Memory) Propose(ctx context.Context, by Actor, text string) (r Record, err error) {
	text, err = Clean(text)
	if err != nil {
		return r, err
	}
	err = m.write(ctx, func(t *tx) error {
		same, err := t.records(ctx, "text = $2 AND state IN ($3, $4)", text, Candidate, Active)
		if err != nil {
			return err
		}
		if len(same) > 0 {
			r = same[0]
			return nil
		}
		var waiting int
		if err := t.row(ctx, `SELECT count(*) FROM bridle_memory_records WHERE owner = $1 AND state = $2`, Candidate).Scan(&waiting); err != nil {
			return err
		}
		if waiting >= MaxCandidates && !by.mayReview() {
			return fmt.Errorf("%w the memory: %d candidates already wait for the user's review", ErrInvalid, waiting)
		}
		r, err = t.add(ctx, by, text, "")
		return err
	})
	return r, err
}

// Activate lets a candidate be recalled. For an active record it changes nothing.
func (m Memory) Activate(ctx context.Context, by Actor, id, evidence string) (err error) {
	evidence, err = clean("evidence", evidence)
	if err != nil {
		return err
	}
	return m.review(ctx, by, id, func(t *tx, r Record) error {
		switch r.State {
		case Active:
			return nil
		case Candidate:
			return t.activate(ctx, by, r, evidence)
		}
		return fmt.Errorf("%w %s, so %s cannot be activated; add its text anew", ErrState, r.State, id)
	})
}

// Supersede puts a new, active record in the place of an active one or a candidate.
func (m Memory) Supersede(ctx context.Context, by Actor, id, text, evidence string) (next Record, err error) {
	text, err = Clean(text)
	if err != nil {
		return next, err
	}
	evidence, err = clean("evidence", evidence)
	if err != nil {
		return next, err
	}
	err = m.review(ctx, by, id, func(t *tx, old Record) (err error) {
		if old.State != Active && old.State != Candidate {
			return fmt.Errorf("%w %s, so nothing can supersede %s; add the new text instead", ErrState, old.State, id)
		}
		if err := t.retire(ctx, by, old, Superseded); err != nil {
			return err
		}
		next, err = t.add(ctx, by, text, old.ID)
		if err != nil {
			return err
		}
		next.State = Active
		return t.activate(ctx, by, next, evidence)
	})
	return next, err
}

// Forget erases the text and the evidence of a record, and of those that it
// superseded, which are its earlier wordings. If it fails, it can be repeated.
func (m Memory) Forget(ctx context.Context, by Actor, id string) error {
	err := m.review(ctx, by, id, func(t *tx, r Record) (err error) {
		for r.State != Forgotten {
			if err := t.erase(ctx, by, r); err != nil || r.Supersedes == "" {
				return err
			}
			r, err = t.record(ctx, r.Supersedes)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.Database.Scrub(ctx)
}

// Given notes in the audit that a session was given some records.
func (m Memory) Given(ctx context.Context, session string, ids []string) error {
	return m.write(ctx, func(t *tx) error {
		for _, id := range ids {
			if err := t.audit(ctx, Actor{Session: session}, "recalled", id, ""); err != nil {
				return err
			}
		}
		return nil
	})
}

// review makes a change that only a person or the application may make.
func (m Memory) review(ctx context.Context, by Actor, id string, change func(*tx, Record) error) error {
	if !by.mayReview() {
		return fmt.Errorf("%s can only propose a memory", by.By)
	}
	return m.write(ctx, func(t *tx) error {
		r, err := t.record(ctx, id)
		if err != nil {
			return err
		}
		return change(t, r)
	})
}

func (t *tx) record(ctx context.Context, id string) (Record, error) {
	if isID(id) {
		found, err := t.records(ctx, "id = $2", id)
		if err != nil {
			return Record{}, err
		}
		if len(found) > 0 {
			return found[0], nil
		}
	}
	return Record{}, fmt.Errorf("%w %.40q", ErrNotFound, id)
}

const idLength = 8

// isID is checked before a query, since Postgres refuses some text, such as a NUL.
func isID(id string) bool {
	return len(id) == idLength && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

func (t *tx) add(ctx context.Context, by Actor, text, supersedes string) (Record, error) {
	r := Record{
		ID: strings.ToLower(rand.Text()[:idLength]), State: Candidate, Text: text,
		By: by.By, Session: by.Session, Supersedes: supersedes, Created: sqlrow.Now(),
	}
	if err := t.audit(ctx, by, "proposed", r.ID, ""); err != nil {
		return r, err
	}
	return r, t.exec(ctx, `INSERT INTO bridle_memory_records VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		r.ID, t.seq, r.State, r.Text, r.By, r.Session, r.Supersedes, r.Created.UnixMicro())
}

func (t *tx) activate(ctx context.Context, by Actor, r Record, evidence string) error {
	if err := t.setState(ctx, r.ID, Active); err != nil {
		return err
	}
	if err := t.index(ctx, r); err != nil {
		return err
	}
	return t.audit(ctx, by, "activated", r.ID, evidence)
}

// retire moves a record to a state in which it is not recalled.
func (t *tx) retire(ctx context.Context, by Actor, r Record, state string) error {
	if r.State == Active {
		if err := t.unindex(ctx, r); err != nil {
			return err
		}
	}
	if err := t.setState(ctx, r.ID, state); err != nil {
		return err
	}
	return t.audit(ctx, by, state, r.ID, "")
}

// erase also clears the evidence, which may quote the text.
func (t *tx) erase(ctx context.Context, by Actor, r Record) error {
	if err := t.retire(ctx, by, r, Forgotten); err != nil {
		return err
	}
	if err := t.exec(ctx, `UPDATE bridle_memory_records SET text = '' WHERE owner = $1 AND id = $2`, r.ID); err != nil {
		return err
	}
	return t.exec(ctx, `UPDATE bridle_memory_audit SET evidence = '' WHERE owner = $1 AND id = $2`, r.ID)
}

func (t *tx) setState(ctx context.Context, id, state string) error {
	return t.exec(ctx, `UPDATE bridle_memory_records SET state = $3 WHERE owner = $1 AND id = $2`, id, state)
}

func (t *tx) audit(ctx context.Context, by Actor, action, id, evidence string) error {
	t.seq++
	return t.exec(ctx, `INSERT INTO bridle_memory_audit VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		t.seq, time.Now().UnixMicro(), action, id, by.By, by.Session, evidence)
}

// Owned names a record and its owner.
type Owned struct {
	event.Owner
	ID string
}

// ForgetSession forgets what is only there because of a session: all of its own
// memory if it was isolated, and the candidates that its model and guests proposed.
// It returns how many those were, and the records from the session that stay
// because a person or the application wrote or activated them.
func ForgetSession(ctx context.Context, db Database, session string) (forgotten int, kept []Owned, _ error) {
	found, err := fromSession(ctx, db, session)
	if err != nil {
		return 0, nil, err
	}
	scrub := false
	for _, f := range found {
		err := Memory{db, f.Owner}.review(ctx, Actor{By: Application}, f.ID, func(t *tx, r Record) error {
			unreviewed := r.State == Candidate && !Actor{By: r.By}.mayReview()
			switch {
			case r.State == Forgotten: // perhaps by an earlier try, whose scrub failed
				scrub = true
			case unreviewed || f.Scope == recipe.SessionScope+session:
				forgotten++
				scrub = true
				return t.erase(ctx, Actor{By: Application}, r)
			default:
				kept = append(kept, f)
			}
			return nil
		})
		if err != nil {
			return 0, nil, err
		}
	}
	if scrub {
		err = db.Scrub(ctx)
	}
	return forgotten, kept, err
}

// fromSession is the one query that crosses owners. It reads no text.
func fromSession(ctx context.Context, db Database, session string) ([]Owned, error) {
	begun, err := db.Begin(ctx, false)
	if begun == nil {
		return nil, err
	}
	defer func() { _ = begun.Rollback() }() // it has changed nothing
	return sqlrow.All(ctx, begun, func(o *Owned) []any { return []any{&o.Tenant, &o.Principal, &o.Scope, &o.ID} },
		`SELECT o.tenant, o.principal, o.scope, r.id FROM bridle_memory_records r JOIN bridle_memory_owners o ON o.owner = r.owner
		WHERE r.session = $1 OR o.scope = $2 ORDER BY r.created`, session, recipe.SessionScope+session)
}
