package store_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// enlister is a dispatcher that runs nothing.
type enlister struct{ err error }

func (e enlister) Enqueue(context.Context, *sql.Tx, string) error { return e.err }
func (enlister) Start(string)                                     {}

// database has the fixture's tables.
type database struct {
	*sql.DB
	open func() (*store.Store, error)
	// setVersion is a statement that lacks only the number.
	setVersion string
}

// withFixture runs a test on SQLite and on Postgres. Never write the fixture anew:
// it stands for the tables that operators keep.
func withFixture(t *testing.T, test func(*testing.T, database)) {
	run := func(t *testing.T, db database) {
		must(db.Exec(string(must(os.ReadFile("testdata/server-v1.sql"))) + db.setVersion + "1"))
		test(t, db)
	}
	t.Run("sqlite", func(t *testing.T) {
		dir := t.TempDir()
		db := must(sql.Open("sqlite", filepath.Join(dir, "server.db")))
		defer db.Close()
		must(db.Exec("PRAGMA journal_mode = WAL"))
		run(t, database{db, func() (*store.Store, error) { return store.OnSQLite(t.Context(), dir) }, "PRAGMA user_version = "})
	})
	t.Run("postgres", func(t *testing.T) {
		db := pgtest.New(t).Connect()
		must(db.Exec("CREATE TABLE bridle_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL); INSERT INTO bridle_versions VALUES ('server', 0)"))
		run(t, database{db, func() (*store.Store, error) { return store.OnPostgres(t.Context(), db) }, "UPDATE bridle_versions SET version = "})
	})
}

func TestFormatOneIsReadAndANewerOneRefused(t *testing.T) {
	withFixture(t, func(t *testing.T, db database) {
		ctx, s := t.Context(), must(db.open())
		defer s.Close()
		session := must(s.Owned(ctx, must(s.Authenticate(ctx, "secret")).Owner, "s"))
		first := must(s.Accept(ctx, "s", "key", "first", store.Quota{}))
		next, prompt, err := s.Claim(ctx, "s")
		if session.Workspace != "app" || first.Text != "Done." || first.Usage.Input != 9 || next.ID != "u" || prompt != "second" || err != nil {
			t.Errorf("got %+v, %+v, %+v, %q, %v", session, first, next, prompt, err)
		}
		approval, asked := must(store.Unanswered[store.Approval](ctx, s, "s"))[0], must(store.Unanswered[store.Questions](ctx, s, "s"))[0]
		answer, message := must(s.Withdraw(ctx, "s", "b")), must(s.Inbox(ctx, "s"))[0]
		if approval.Call != "c1" || approval.Findings[0].Verdict != event.Ask || asked.Questions[0].Options[0] != "red" ||
			answer.Approval.Outcome != event.Rejected || message.Steer != "faster" {
			t.Errorf("got %+v, %+v, %+v, %+v", approval, asked, answer, message)
		}
		must(db.Exec(db.setVersion + "1000"))
		if _, err := db.open(); err == nil || !strings.Contains(err.Error(), "upgrade Bridle") {
			t.Errorf("got %v", err)
		}
	})
}

func TestWorkThatNobodyTakesLeavesNothing(t *testing.T) {
	withFixture(t, func(t *testing.T, db database) {
		ctx, s, refused := t.Context(), must(db.open()), errors.New("refused")
		defer s.Close()
		s.Dispatcher = enlister{refused}
		if _, err := s.Accept(ctx, "s", "", "third", store.Quota{Running: 9, Queued: 9}); !errors.Is(err, refused) || must(s.Pending(ctx)) != 1 {
			t.Errorf("a turn that was not enlisted: %v", err)
		}
		s.Dispatcher = enlister{}
		_, err := s.Send(ctx, "s", store.Message{Steer: "left"}, time.Millisecond)
		var left int
		if scanned := db.QueryRow(`SELECT count(*) FROM bridle_server_messages WHERE id <> 'm'`).Scan(&left); !errors.Is(err, store.ErrNotTaken) || scanned != nil || left != 0 {
			t.Errorf("got %v, and %d messages are left (%v)", err, left, scanned)
		}
	})
}
