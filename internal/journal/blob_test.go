package journal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

var picture = event.NewBlob("image/png", []byte("\x89PNG\x00\xff a picture"))

func showing(blobs ...event.Blob) event.ToolResult {
	return event.ToolResult{ID: "c", Tool: "look", Status: event.Ran, Content: "[image]", Blobs: blobs}
}

// withBlobs stores a session whose second event names some blobs.
func withBlobs(t *testing.T, s *Store, blobs ...event.Blob) string {
	t.Helper()
	l := start(t, s)
	must(t, errors.Join(l.Append(showing(blobs...)), l.Close()))
	return l.ID()
}

func wantBlob(t *testing.T, s *Store, id string, blob event.Blob) {
	t.Helper()
	if got, err := s.Blob(t.Context(), id, blob); err != nil || !bytes.Equal(got, blob.Data) {
		t.Errorf("session %s has %.40q, %v; want %.40q", id, got, err, blob.Data)
	}
}

func TestABlobIsStoredWithItsEventAndOnlyOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s, other, empty := open(), open(), event.NewBlob("text/plain", nil)
		l, err := s.Create(Readers{Fold: deaf.Fold, Publish: func(e event.Event) {
			for _, blob := range event.Blobs(e.Data) {
				if _, err := other.Blob(t.Context(), e.Session, blob); err != nil || blob.Data != nil {
					t.Errorf("event %d was published with %+v: %v", e.Seq, blob, err)
				}
			}
		}})
		must(t, err)
		must(t, l.Sync(event.SessionStart{}, showing(picture, picture, empty)))
		must(t, errors.Join(l.Sync(showing(picture)), l.Close(), Replay(t.Context(), other, l.ID())))
		wantBlob(t, other, l.ID(), picture)
		wantBlob(t, other, l.ID(), empty)
		if n := rows(t, s, "blobs"); n != 2 {
			t.Errorf("%d blobs are stored", n)
		}
		if _, err := s.Blob(t.Context(), start(t, s).ID(), picture); err == nil {
			t.Error("another session can read the blob")
		}
	})
}

func TestNoEventNamesABlobThatCannotBeStored(t *testing.T) {
	s := open(t, t.TempDir())
	bare, half := picture, event.NewBlob("image/png", make([]byte, maxBlobBytes/2+1))
	bare.Data = nil
	for _, result := range []event.ToolResult{showing(bare), showing(half, half)} {
		l := start(t, s)
		if l.Sync(result) == nil {
			t.Errorf("%d blobs were taken", len(result.Blobs))
		}
		wantEvents(t, s, l.ID(), 1)
	}
}

func TestARefusedBatchLeavesNoBlob(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		l := start(t, s)
		_, err := s.db.Exec(s.engine.dialect(`UPDATE bridle_sessions SET last_seq = 7`))
		must(t, err)
		if err := l.Sync(showing(picture)); !errors.Is(err, ErrLost) || rows(t, s, "blobs") != 0 {
			t.Errorf("got %v, and %d blobs", err, rows(t, s, "blobs"))
		}
	})
}

func TestADamagedBlobIsFoundAndGoesNoFurther(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		for change, want := range map[string]string{
			`UPDATE bridle_blobs SET data = substr(data, 2)`: "does not match its digest",
			`DELETE FROM bridle_blobs`:                       "is missing",
		} {
			ctx, s := t.Context(), open()
			id := withBlobs(t, s, picture)
			_, err := s.db.Exec(s.engine.dialect(change))
			must(t, err)
			_, reading := s.Blob(ctx, id, picture)
			_, copying := s.Copy(ctx, id, 2)
			for i, err := range []error{reading, copying, Replay(ctx, s, id), s.Export(ctx, id, new(bytes.Buffer))} {
				if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), picture.SHA256+" of session "+id+" "+want) {
					t.Errorf("after %s: call %d got %v", change, i, err)
				}
			}
		}
	})
}

func TestBlobsGoWithAForkAndAnExportAndOutliveTheOriginal(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		ctx, s, large := t.Context(), open(), event.NewBlob("image/gif", bytes.Repeat([]byte{1, 2, 3}, groupBytes/2))
		l := start(t, s)
		must(t, errors.Join(l.Append(showing(picture), showing(large), showing(picture)), l.Close()))
		fork, err := s.Copy(ctx, l.ID(), 2)
		must(t, err)
		export := exported(t, s, l.ID())

		must(t, errors.Join(s.Erase(ctx, l.ID(), nothingElse), s.Scrub(ctx)))
		wantBlob(t, s, fork, picture)
		if _, err := s.Blob(ctx, l.ID(), picture); !errors.Is(err, ErrNotFound) || rows(t, s, "blobs") != 1 {
			t.Errorf("after the erasure: got %v, and %d blobs", err, rows(t, s, "blobs"))
		}

		_, err = imported(t, s, export)
		must(t, err)
		wantBlob(t, s, l.ID(), large)
		if !bytes.Equal(exported(t, s, l.ID()), export) {
			t.Error("the session has changed on its way")
		}
	})
}

func TestASubAgentsBlobIsExported(t *testing.T) {
	from, to := open(t, t.TempDir()), open(t, t.TempDir())
	parent := start(t, from)
	child, err := from.Create(deaf)
	must(t, err)
	must(t, errors.Join(child.Append(event.SessionStart{Parent: parent.ID()}, showing(picture)), child.Close()))
	must(t, parent.Sync(event.AgentStart{Session: child.ID()}))
	export := exported(t, from, parent.ID())
	if !bytes.HasPrefix(export, []byte(`{"format":"bridle-session","version":2,`)) {
		t.Errorf("an older release would not refuse %.60s", export)
	}
	_, err = imported(t, to, export)
	must(t, err)
	wantBlob(t, to, child.ID(), picture)
}

func TestAnExportWithAWrongBlobIsRefusedAtThatLine(t *testing.T) {
	export := fixture(t, "export-v2.jsonl")
	for _, wrong := range []string{"", `,"blobs":["AAAA"]`, `,"blobs":[$1,$1]`} {
		_, err := imported(t, open(t, t.TempDir()), regexp.MustCompile(`,"blobs":\[("[^"]*")\]`).ReplaceAll(export, []byte(wrong)))
		if err == nil || !strings.Contains(err.Error(), "line 3: a blob of event 2") {
			t.Errorf("with %q: got %v", wrong, err)
		}
	}
}

func TestAnErasedBlobIsInNoFile(t *testing.T) {
	const text = "bytes to erase"
	dir := t.TempDir()
	s := open(t, dir)
	id := withBlobs(t, s, event.NewBlob("image/png", []byte(text)), event.NewBlob("image/png", bytes.Repeat([]byte(text), 1<<14)))
	kept := withBlobs(t, s, picture)
	if len(testenv.FilesWith(t, dir, text)) == 0 {
		t.Fatal("it is not there to begin with")
	}
	must(t, errors.Join(s.Erase(t.Context(), id, nothingElse), s.Scrub(t.Context())))
	if found := testenv.FilesWith(t, dir, text); len(found) > 0 {
		t.Errorf("it is still in %s", found)
	}
	wantBlob(t, s, kept, picture)
}

func TestAJournalOfVersionOneIsReadWhereItCannotBeUpgraded(t *testing.T) {
	dir := sqliteFixture(t, "sqlite-v1.sql")
	must(t, os.WriteFile(filepath.Join(dir, "locks"), nil, 0o600)) // so that it cannot be opened for writing
	s, err := OpenArchive(t.Context(), dir)
	must(t, err)
	defer s.Close()
	must(t, Replay(t.Context(), s, "5ewbmhzxrvxe"))
	if got := exported(t, s, "5ewbmhzxrvxe"); !bytes.Equal(got, fixture(t, "export-v1.jsonl")) {
		t.Errorf("the session has become\n%s", got)
	}
}

// A process that opened the journal before it had blobs erases with these statements.
func TestAnOlderProcessErasesBlobsToo(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		id, kept := withBlobs(t, s, picture), withBlobs(t, s, picture)
		for _, statement := range []string{`DELETE FROM bridle_sessions WHERE id = $1`, `DELETE FROM bridle_events WHERE session = $1`} {
			_, err := s.db.Exec(s.engine.dialect(statement), id)
			must(t, err)
		}
		if n := rows(t, s, "blobs"); n != 1 {
			t.Errorf("%d blobs are left", n)
		}
		wantBlob(t, s, kept, picture)
	})
}

// onFirstWrite runs a function before it takes its first bytes.
type onFirstWrite struct {
	bytes.Buffer
	run func()
}

func (w *onFirstWrite) Write(p []byte) (int, error) {
	if w.Len() == 0 {
		w.run()
	}
	return w.Buffer.Write(p)
}

func TestAnExportOfVersionOneLeavesOutABlobThatComesMeanwhile(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		parent := start(t, s, strings.Repeat("more than is buffered ", 1000))
		child, err := s.Create(deaf)
		must(t, err)
		defer child.Close()
		must(t, child.Sync(event.SessionStart{Parent: parent.ID()}))
		must(t, parent.Sync(event.AgentStart{Session: child.ID()}))
		before := exported(t, s, parent.ID())
		during := &onFirstWrite{run: func() { must(t, child.Sync(showing(picture))) }}
		must(t, s.Export(t.Context(), parent.ID(), during))
		if !bytes.Equal(during.Bytes(), before) {
			t.Errorf("the export ends in %s", during.Bytes()[during.Len()-500:])
		}
	})
}

// Replay is fold.Replay. That package imports this one, so replay_test.go sets it.
var Replay func(ctx context.Context, s *Store, id string) error
