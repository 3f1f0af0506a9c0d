//go:build unix

package fleet_test

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

var sessions = flag.Int("sessions", 1000, "how many sessions each benchmark runs")

// BenchmarkTargetServer puts the load on one server with SQLite, which is the fleet's baseline.
func BenchmarkTargetServer(b *testing.B) {
	load := newLoad(b, *sessions, 30)
	s := newSQLiteSite(b, load.recipe)
	ht.WriteFiles(b, s.dir, load.files)
	s.bridle("--recipe", "recipe.toml", "check") // compiling the guests would count as the peak
	server := s.start("serve")
	s.ready()
	load.measure(b, []int{server.pid()}, server.Client)
}

// BenchmarkTargetFleet puts the load of BenchmarkTargetServer on two servers and
// three workers. The figures that begin with pg- are Postgres's, and include the
// making of the sessions; the others leave Postgres out.
func BenchmarkTargetFleet(b *testing.B) {
	load := newLoad(b, *sessions, 30)
	s := newSite(b, load.recipe, 12)
	ht.WriteFiles(b, s.dir, load.files)
	s.bridle("--recipe", "recipe.toml", "check") // compiling the guests would count as the peak
	s.exec(`ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements`)
	s.db.Restart()
	s.db.DB = s.db.Connect()
	s.exec(`CREATE EXTENSION pg_stat_statements`)

	var processes []int
	for _, role := range []string{"serve", "serve", "worker", "worker", "worker"} {
		processes = append(processes, s.start(role).pid())
	}
	s.ready()
	before := s.costs()
	load.measure(b, processes, s.started[0].Client, s.started[1].Client)
	for unit, after := range s.costs() {
		b.ReportMetric((after-before[unit])/float64(load.sessions*load.steps), unit)
	}
	for _, p := range s.started {
		p.signal(syscall.SIGTERM)
		p.drained()
	}
}

func (s *site) exec(statement string) {
	_, err := s.db.ExecContext(s.t.Context(), statement)
	s.check(err)
}

// costs returns what Postgres has done so far, by unit.
func (s *site) costs() map[string]float64 {
	var statements, wal, size, commits float64
	var pids string
	s.check(s.db.QueryRowContext(s.t.Context(), `SELECT sum(calls), pg_current_wal_insert_lsn() - '0/0', pg_database_size(current_database()),
		pg_snapshot_xmax(pg_current_snapshot())::text::bigint, (SELECT string_agg(pid::text, ' ') FROM pg_stat_activity) FROM pg_stat_statements`,
	).Scan(&statements, &wal, &size, &commits, &pids))
	var cpu float64
	for pid := range strings.FieldsSeq(pids) {
		if text, err := os.ReadFile(fmt.Sprintf("/proc/%s/schedstat", pid)); err == nil { // it may have ended
			nanoseconds, err := strconv.ParseFloat(strings.Fields(string(text))[0], 64)
			s.check(err)
			cpu += nanoseconds / 1e6
		}
	}
	return map[string]float64{
		"pg-statements/step": statements, "pg-commits/step": commits, "pg-wal-B/step": wal, "pg-disk-B/step": size, "pg-cpu-ms/step": cpu,
	}
}
