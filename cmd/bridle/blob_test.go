//go:build unix

package main

import (
	"database/sql"
	"path/filepath"
	"testing"
)

func TestReplayVerifiesBlobs(t *testing.T) {
	u, home := newUser(t), t.TempDir()
	export, err := filepath.Abs("../../internal/journal/testdata/export-v2.jsonl")
	u.check(err)
	u.env = append(u.env, "BRIDLE_HOME="+home, "EXPORT="+export)
	u.sh(0, `bridle sessions import "$EXPORT" && bridle replay rlbvzow6evzt --verify`, "verified")

	db, err := sql.Open("sqlite", filepath.Join(home, "journal", "journal.db"))
	u.check(err)
	defer db.Close()
	_, err = db.Exec("UPDATE blobs SET data = zeroblob(length(data))")
	u.check(err)
	u.sh(1, "bridle replay rlbvzow6evzt --verify", "blob 614640a2", "does not match its digest")
}
