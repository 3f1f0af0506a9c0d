// Package pgtest gives tests a real Postgres on loopback: one cluster for each
// test binary, which goes when that exits, and a database for each test.
package pgtest

import (
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/bridle/bridle/internal/testkit/testenv"
)

// Database is an empty database of one test's own. Stop and Restart
// reach the whole cluster, so a test that uses them must not be parallel; the
// cluster runs again when it ends.
type Database struct {
	*sql.DB
	// URL has a password.
	URL string

	t       testing.TB
	cluster *cluster
	stopped bool
}

var (
	shared    = sync.OnceValues(startCluster)
	databases atomic.Int64
)

// New makes a database, or calls [testenv.Missing] if Postgres is not installed.
func New(t testing.TB) *Database {
	t.Helper()
	if programs() == "" || runtime.GOOS == "windows" {
		testenv.Missing(t, "Postgres (initdb and pg_ctl)")
	}
	c, err := shared()
	check(t, err)
	name := fmt.Sprint("test", databases.Add(1))
	admin, err := sql.Open("pgx", c.url("postgres"))
	check(t, err)
	defer admin.Close()
	_, err = admin.ExecContext(t.Context(), "CREATE DATABASE "+name)
	check(t, err)
	d := &Database{URL: c.url(name), t: t, cluster: c}
	d.DB = d.Connect()
	return d
}

// programs returns the folder of Postgres's programs, which Debian keeps off the PATH.
func programs() string {
	if path, err := exec.LookPath("initdb"); err == nil {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Dir(target)
		}
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	return ""
}

// Connect opens another pool, as another process would. It is closed when the test ends.
func (d *Database) Connect() *sql.DB {
	d.t.Helper()
	const connections = 8
	db, err := sql.Open("pgx", d.URL)
	check(d.t, err)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	d.t.Cleanup(func() { db.Close() })
	return db
}

// Stop ends the server as a crash would.
func (d *Database) Stop() {
	d.t.Helper()
	check(d.t, d.cluster.control("stop", "--mode=immediate"))
	d.stopped = true
	d.t.Cleanup(d.Start)
}

// Start returns once a server that was stopped takes connections again.
func (d *Database) Start() {
	d.t.Helper()
	if d.stopped {
		check(d.t, d.cluster.start())
		d.stopped = false
	}
}

// Restart is Stop and then Start.
func (d *Database) Restart() {
	d.t.Helper()
	d.Stop()
	d.Start()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
