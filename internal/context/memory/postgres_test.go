package memory_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/context/memory"
	mt "github.com/bridle/bridle/internal/testkit/memorytest"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

func TestConformanceOnPostgres(t *testing.T) {
	mt.Run(t, func(t *testing.T) memory.Database { return mt.Must(memory.OpenPostgres(t.Context(), pgtest.New(t).DB)) })
}

func TestFormatOneIsReadOnPostgresAndANewerOneRefused(t *testing.T) {
	db := pgtest.New(t).DB
	// The tables are SQLite's, and only the version is kept elsewhere.
	mt.Must(db.Exec(strings.NewReplacer(" WITHOUT ROWID", "", "PRAGMA user_version = 1",
		"CREATE TABLE bridle_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL); INSERT INTO bridle_versions VALUES ('memory', 1)",
	).Replace(string(mt.Must(os.ReadFile("testdata/memory-v1.sql"))))))
	holdsTheFixture(t, memory.Memory{Database: mt.Must(memory.OpenPostgres(t.Context(), db)), Owner: dev})

	mt.Must(db.Exec("UPDATE bridle_versions SET version = version + 1"))
	if _, err := memory.OpenPostgres(t.Context(), db); err == nil || !strings.Contains(err.Error(), "upgrade Bridle") {
		t.Errorf("newer tables give %v", err)
	}
}
