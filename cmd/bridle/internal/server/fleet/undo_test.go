//go:build unix

package fleet_test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestOnlyAWorkerWithTheCheckpointsUndoesATurn(t *testing.T) {
	s := newSite(t, "model.script = 'replies.toml'\ncontext.instructions = false", 4)
	ht.WriteFiles(t, s.dir, map[string]string{"replies.toml": `reply = [
		{ call = [{ tool = "write", args = { path = "one", content = "x" } }] }, { text = "Done." },
		{ call = [{ tool = "write", args = { path = "two", content = "x" } }] }, { text = "Done." }]`})
	server, first := s.start("serve"), s.start("worker")
	s.ready()
	session := server.NewSession("{}")
	session.Run("first")
	first.signal(syscall.SIGTERM)
	first.drained()

	shared, disk := s.env, t.TempDir()
	ht.ShareCompiled(t, disk)
	s.env = slices.Concat(shared, []string{"BRIDLE_HOME=" + disk})
	other := s.start("worker")
	ht.Contains(t, session.Must(409, session.At("POST /undo"), "{}"), "another worker ran the turn")
	session.Run("second")
	session.Must(409, session.At("GET /diff"), "")
	session.Must(409, session.At("POST /rewind"), `{"turn":1}`)
	ht.Contains(t, session.Must(200, session.At("GET /diff?turns=1"), ""), `"path":"two"`)
	ht.Contains(t, session.Must(200, session.At("POST /undo"), "{}"), `"path":"two"`)
	other.signal(syscall.SIGTERM)
	other.drained()

	s.env = shared
	s.start("worker")
	ht.Contains(t, session.Must(200, session.At("POST /undo"), "{}"), `"path":"one"`)
	if _, err := os.Stat(filepath.Join(s.dir, "one")); err == nil {
		t.Error("the file is still there")
	}
}
