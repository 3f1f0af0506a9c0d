package fleet

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// Never write the fixture anew: it stands for the tables that operators keep.
func TestFormatOneIsReadAndNewerRiverTablesRefused(t *testing.T) {
	ctx, db := t.Context(), pgtest.New(t).DB
	check := func(_ any, err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	fixture, err := os.ReadFile("testdata/fleet-v1.sql")
	check(nil, err)
	check(db.Exec(string(fixture)))
	check(nil, migrate(ctx, db))
	check(store.OnPostgres(ctx, db))
	events, err := journal.OpenPostgres(ctx, db, 0)
	check(nil, err)
	defer events.Close()

	// The turn loses another worker, and the fixture's loss still counts.
	check(db.Exec(`INSERT INTO bridle_leases VALUES ('s', 8, 'next', '2000-01-01');
		INSERT INTO bridle_server_turns VALUES ('s', 1, 't', '', '', 'running', FALSE, '', 0)`))
	var losses int
	check(nil, db.QueryRow(recordLoss, "s").Scan(new(string), new(string), &losses, new(bool)))
	if losses != 2 {
		t.Errorf("the turn has lost %d workers", losses)
	}

	check(db.Exec(`INSERT INTO river_migration (line, version) VALUES ('main', 1000)`))
	if err := migrate(ctx, db); err == nil || !strings.Contains(err.Error(), "version 1000") {
		t.Errorf("newer tables give %v", err)
	}
}

// A job may wait in the queue across an upgrade.
func TestAJobOfVersionOneIsRead(t *testing.T) {
	var job sessionJob
	if err := json.Unmarshal([]byte(`{"session": "s"}`), &job); err != nil || job.Session != "s" || job.Kind() != "bridle_session_v1" || job.InsertOpts().Queue != "bridle" {
		t.Errorf("got %+v of the kind %s, %v", job, job.Kind(), err)
	}
}
