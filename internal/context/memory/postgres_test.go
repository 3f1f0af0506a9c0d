package memory_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

func TestConformanceOnPostgres(t *testing.T) {
	conforms(t, func(t *testing.T) memory.Database { return must(memory.OpenPostgres(t.Context(), pgtest.New(t).DB)) })
}

func TestFormatOneIsReadOnPostgresAndANewerOneRefused(t *testing.T) {
	db := pgtest.New(t).DB
	// The tables are SQLite's, and only the version is kept elsewhere.
	must(db.Exec(strings.NewReplacer(" WITHOUT ROWID", "", "PRAGMA user_version = 1",
		"CREATE TABLE bridle_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL); INSERT INTO bridle_versions VALUES ('memory', 1)",
	).Replace(string(must(os.ReadFile("testdata/memory-v1.sql"))))))
	holdsTheFixture(t, memory.Memory{Database: must(memory.OpenPostgres(t.Context(), db)), Owner: dev})

	must(db.Exec("UPDATE bridle_versions SET version = version + 1"))
	if _, err := memory.OpenPostgres(t.Context(), db); err == nil || !strings.Contains(err.Error(), "upgrade Bridle") {
		t.Errorf("newer tables give %v", err)
	}
}
