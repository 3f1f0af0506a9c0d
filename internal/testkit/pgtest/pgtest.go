// Package pgtest gives tests a real Postgres on loopback: one cluster for each
// test binary, which goes when that exits, and a database for each test.
package pgtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/bridle/bridle/internal/testkit/testenv"
)

// Database is an empty database of one test's own. Stop, Restart and Freeze
// reach the whole cluster, so a test that uses them must not be parallel; the
// cluster runs again when it ends.
type Database struct {
	*sql.DB
	// URL has a password.
	URL string

	t       testing.TB
	cluster *cluster
	stopped bool
	frozen  []int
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
		if path, err = filepath.EvalSymlinks(path); err == nil {
			return filepath.Dir(path)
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
	d.Thaw()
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

// Freeze suspends the server: its connections stay open, and get no answer.
func (d *Database) Freeze() {
	d.t.Helper()
	ctx := context.Background()
	conn, err := d.Connect().Conn(ctx)
	check(d.t, err)
	defer conn.Close()
	text, err := os.ReadFile(filepath.Join(d.cluster.data(), "postmaster.pid"))
	check(d.t, err)
	d.t.Cleanup(d.Thaw)
	d.suspend(strings.Fields(string(text))[0]) // first, so that it starts no more
	var others string
	check(d.t, conn.QueryRowContext(ctx, `SELECT string_agg(pid::text, ' ') FROM pg_stat_activity`).Scan(&others))
	d.suspend(strings.Fields(others)...)
}

func (d *Database) suspend(pids ...string) {
	for _, text := range pids {
		pid, err := strconv.Atoi(text)
		check(d.t, err)
		if suspend(pid) == nil { // it may have ended
			d.frozen = append(d.frozen, pid)
		}
	}
}

// Thaw undoes Freeze.
func (d *Database) Thaw() {
	var errs []error
	for _, pid := range d.frozen {
		errs = append(errs, wake(pid))
	}
	d.frozen = nil
	check(d.t, errors.Join(errs...))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
