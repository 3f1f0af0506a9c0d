//go:build unix

package fleet_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bridle/bridle/internal/base/dirs"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestASessionIsErasedFromTheWholeFleet(t *testing.T) {
	s := newSite(t, "model.script = 'replies.toml'\ncontext.instructions = false", 4)
	ht.WriteFiles(t, s.dir, map[string]string{"replies.toml": "[[reply]]\ntext = 'zanzibar'"})
	server := s.start("serve")
	// From here on, processes have a disk of their own.
	shared, disk := s.env, t.TempDir()
	ht.ShareCompiled(t, disk)
	own := slices.Concat(shared, []string{"BRIDLE_HOME=" + disk})
	s.env = own
	worker := s.start("worker")
	s.ready()
	places, err := dirs.Under(disk)
	s.check(err)

	byRoute, byCommand, kept := server.NewSession("{}"), server.NewSession("{}"), server.NewSession("{}")
	byRoute.Run("zanzibar")
	for _, id := range []string{byRoute.ID, byCommand.ID, kept.ID} {
		ht.WriteFiles(t, places.Session(id), map[string]string{"tmp/notes": ""})
		_, err = s.db.Exec(`INSERT INTO bridle_takeovers VALUES ($1, 't', 1, 'lost', now())`, id)
		s.check(err)
	}
	byRoute.Must(204, byRoute.At("DELETE "), "") // which the worker still has open
	worker.signal(syscall.SIGTERM)
	worker.drained()

	// With no worker, the turn stays queued.
	byCommand.Start("zanzibar")
	s.env = shared
	out, err := s.command("bridle", "sessions", "delete", byCommand.ID).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "has turns of it to run") {
		t.Errorf("got %v: %s", err, out)
	}
	byCommand.Must(202, byCommand.At("POST /cancel"), "")
	s.bridle("sessions", "delete", byCommand.ID)
	byCommand.Must(404, byCommand.At("GET "), "")

	var rows string
	s.check(s.db.QueryRow(`SELECT string_agg(table_to_xml(oid::regclass, false, false, '')::text, '') FROM pg_class
		WHERE relkind = 'r' AND relname LIKE 'bridle%' AND relname <> 'bridle_erased'`).Scan(&rows))
	ht.Contains(t, rows, kept.ID)
	ht.Lacks(t, rows, byRoute.ID, byCommand.ID, "zanzibar")
	s.check(s.db.QueryRow(`SELECT coalesce(string_agg(args::text, ''), '') FROM river_job`).Scan(&rows))
	ht.Lacks(t, rows, byCommand.ID)

	s.env = own
	s.start("worker")
	s.until("the worker has removed the erased sessions' folders", func() bool {
		left, err := os.ReadDir(filepath.Dir(places.Session(kept.ID)))
		return err == nil && len(left) == 1 && left[0].Name() == kept.ID
	})
}
