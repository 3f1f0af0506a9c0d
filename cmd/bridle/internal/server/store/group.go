package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// group is a group commit: the changes that arrive during one of SQLite's syncs
// share the next transaction.
type group struct {
	mu      sync.Mutex
	waiting []*member
	busy    bool
}

type member struct {
	change change
	err    error
	done   chan struct{}
}

func (g *group) join(ctx context.Context, db *sql.DB, c change) error {
	m := &member{change: c, done: make(chan struct{})}
	g.mu.Lock()
	g.waiting = append(g.waiting, m)
	if !g.busy {
		g.busy = true
		go g.run(ctx, db)
	}
	g.mu.Unlock()
	<-m.done
	return m.err
}

func (g *group) run(ctx context.Context, db *sql.DB) {
	for members := g.take(); len(members) > 0; members = g.take() {
		err := commit(ctx, db, func(ctx context.Context, tx *sql.Tx) error {
			for _, m := range members {
				if err := m.apply(ctx, tx); err != nil {
					return err
				}
			}
			return nil
		})
		for _, m := range members {
			if err != nil { // even a refusal may rest on another member's change
				m.err = err
			}
			close(m.done)
		}
	}
}

func (g *group) take() []*member {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := g.waiting
	g.waiting, g.busy = nil, len(members) > 0
	return members
}

// apply undoes a change that fails. It fails itself only if the transaction is lost.
func (m *member) apply(ctx context.Context, tx *sql.Tx) error {
	if _, err := tx.ExecContext(ctx, `SAVEPOINT member`); err != nil {
		return err
	}
	end := `RELEASE member`
	m.err = m.change(ctx, tx)
	if m.err != nil {
		end = `ROLLBACK TO member; RELEASE member`
	}
	_, err := tx.ExecContext(ctx, end)
	if err != nil {
		return errors.Join(m.err, err)
	}
	return nil
}
