package memory

import (
	"context"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"

	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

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
