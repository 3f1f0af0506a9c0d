package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/pgtest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func nothingElse([]Session) error { return nil }

// rated stores a session that has a text in its title, in a message and in a rating.
func rated(t *testing.T, s *Store, parent, text string) string {
	t.Helper()
	l, err := s.Create(deaf)
	must(t, err)
	must(t, l.Append(event.SessionStart{Workspace: "/w", Parent: parent}, event.UserMessage{Text: text}, event.AssistantMessage{Text: text}))
	must(t, l.Close())
	_, err = s.PutRating(t.Context(), Rating{Session: l.ID(), Message: 3, Score: 1, Note: text})
	must(t, err)
	return l.ID()
}

func rows(t *testing.T, s *Store, table string) (n int) {
	t.Helper()
	must(t, s.db.QueryRow(s.engine.dialect("SELECT count(*) FROM bridle_"+table)).Scan(&n))
	return n
}

func TestASessionIsErasedWithItsSubAgentsOrNotAtAll(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		ctx, s, other := t.Context(), open(), open()
		top := rated(t, s, "", "top")
		grandchild := rated(t, s, rated(t, s, top, "child"), "grandchild")
		fork, err := s.Copy(ctx, top, 3, event.SessionFork{From: top})
		must(t, err)
		bystander := rated(t, s, "", "bystander")
		before := exported(t, s, bystander)

		for _, held := range []string{top, grandchild} {
			l, err := other.Resume(ctx, held, deaf)
			must(t, err)
			if err := s.Erase(ctx, top, nothingElse); !errors.Is(err, ErrHeld) {
				t.Errorf("with a session in use: got %v", err)
			}
			must(t, l.Close())
		}
		refusal := errors.New("refused")
		if err := s.Erase(ctx, top, func([]Session) error { return refusal }); !errors.Is(err, refusal) || rows(t, s, "sessions") != 5 {
			t.Errorf("after a refusal: got %v, and %d sessions", err, rows(t, s, "sessions"))
		}

		var family []Session
		must(t, s.Erase(ctx, top, func(held []Session) error {
			family = held
			if _, err := other.Resume(ctx, top, deaf); !errors.Is(err, ErrHeld) {
				t.Errorf("a resume during the erasure got %v", err)
			}
			return nil
		}))
		must(t, s.Scrub(ctx))
		if len(family) != 3 || family[0].ID != top || rows(t, s, "sessions") != 2 || rows(t, s, "events") != 7 || rows(t, s, "ratings") != 1 {
			t.Errorf("erased %+v, which left %d sessions, %d events and %d ratings", family, rows(t, s, "sessions"), rows(t, s, "events"), rows(t, s, "ratings"))
		}
		if relatives, err := s.Relatives(ctx, family[0]); err != nil || len(relatives) != 1 || relatives[0].ID != fork {
			t.Errorf("its relatives are %+v, %v", relatives, err)
		}
		wantEvents(t, other, fork, 4)
		if !bytes.Equal(exported(t, other, bystander), before) {
			t.Error("another session has changed")
		}
		for _, id := range []string{top, "../escape", ""} {
			if err := s.Erase(ctx, id, nothingElse); !errors.Is(err, ErrNotFound) {
				t.Errorf("erasing %q got %v", id, err)
			}
		}
	})
}

func TestAReaderOfASessionThatIsErasedFindsNoDamage(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		l := start(t, s, strings.Repeat("x", pageBytes), "on the second page")
		must(t, l.Close())
		erase := sync.OnceValue(func() error { return s.Erase(t.Context(), l.ID(), nothingElse) })
		if err := s.Read(t.Context(), l.ID(), func(event.Event) error { return erase() }); !errors.Is(err, ErrNotFound) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnErasedTextIsInNoFile(t *testing.T) {
	dir := t.TempDir()
	// The earlier release wrote without secure_delete, and left copies of the rows that SQLite moved.
	earlier := open(t, dir)
	earlier.db.SetMaxOpenConns(1)
	_, err := earlier.db.Exec("PRAGMA secure_delete = OFF; PRAGMA synchronous = OFF")
	must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	word := func(i int) string { return fmt.Sprintf("Q%03dZ", i) }
	var ids []string
	for i := range 120 {
		ids = append(ids, rated(t, earlier, "", strings.Repeat(word(i)+" ", 1+random.IntN(1<<random.IntN(12)))))
	}
	working, s := start(t, earlier), open(t, dir)
	for _, i := range random.Perm(len(ids))[:20] {
		if len(testenv.FilesWith(t, dir, word(i))) == 0 {
			t.Fatalf("%s is not there to begin with", word(i))
		}
		must(t, earlier.DeleteRating(t.Context(), Rating{Session: ids[i], Message: 3, Version: 1}))
		must(t, s.Erase(t.Context(), ids[i], nothingElse))
		must(t, s.Scrub(t.Context()))
		if found := testenv.FilesWith(t, dir, word(i)); len(found) > 0 {
			t.Errorf("%s is still in %s", word(i), found)
		}
		must(t, working.Sync(event.Notice{}))
	}
	wantEvents(t, s, working.ID(), 21)
	if locks, err := os.ReadDir(filepath.Join(dir, "locks")); len(locks) != 1 {
		t.Errorf("the lock files are %v, %v", locks, err)
	}
}

func TestASessionOfVersionOneIsErased(t *testing.T) {
	const id, text = "5ewbmhzxrvxe", "a <b> &"
	dir := sqliteFixture(t, "sqlite-v1.sql")
	if len(testenv.FilesWith(t, dir, text)) == 0 {
		t.Fatal("the text is not there to begin with")
	}
	s := open(t, dir)
	must(t, errors.Join(s.Erase(t.Context(), id, nothingElse), s.Scrub(t.Context())))
	if found := append(testenv.FilesWith(t, dir, text), testenv.FilesWith(t, dir, id)...); len(found) > 0 {
		t.Errorf("it is still in %s", found)
	}
}

func TestAScrubThatAReaderHoldsUpFailsAndAnotherProcessFinishesIt(t *testing.T) {
	const text = "a text to erase"
	dir := t.TempDir()
	s := open(t, dir)
	id := rated(t, s, "", text)
	reading, err := open(t, dir).db.Query("SELECT seq FROM events")
	must(t, err)
	defer reading.Close()
	reading.Next()
	must(t, reading.Err())
	must(t, s.Erase(t.Context(), id, nothingElse))
	impatient, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if err := s.Scrub(impatient); err == nil || !strings.Contains(err.Error(), "still holds traces") {
		t.Errorf("got %v", err)
	}
	must(t, errors.Join(reading.Close(), open(t, dir).Scrub(t.Context())))
	if found := testenv.FilesWith(t, dir, text); len(found) > 0 {
		t.Errorf("it is still in %s", found)
	}
}

func TestAWriterOutwaitsAScrubOfAnyLength(t *testing.T) {
	dir := t.TempDir()
	s, hasty := open(t, dir), open(t, dir)
	l := start(t, hasty, strings.Repeat("ballast ", 1<<18))
	// With no patience at all, every scrub lasts longer than this writer would wait.
	hasty.db.SetMaxOpenConns(1)
	_, err := hasty.db.Exec("PRAGMA busy_timeout = 0")
	must(t, err)
	must(t, s.engine.markErased())
	scrubbed := make(chan error, 1)
	go func() { scrubbed <- s.Scrub(t.Context()) }()
	for len(scrubbed) == 0 {
		must(t, l.Sync(event.Notice{}))
	}
	must(t, <-scrubbed)
}

// This is what the manual tells an operator to do.
func TestVacuumFullTakesAnErasedTextOutOfPostgresTables(t *testing.T) {
	const text = "a text to erase"
	db := pgtest.New(t)
	s := openPostgres(t, db.DB, 0)
	id := rated(t, s, "", text)
	rated(t, s, "", "another")
	files := func() (n int) {
		execute(t, db, "CHECKPOINT")
		must(t, db.QueryRow(`SELECT count(*) FROM pg_class WHERE relname LIKE 'bridle%' AND relkind = 'r'
			AND position(convert_to($1, 'UTF8') IN pg_read_binary_file(pg_relation_filepath(oid))) > 0`, text).Scan(&n))
		return n
	}
	samples := func() (n int) {
		must(t, db.QueryRow(`SELECT count(*) FROM pg_stats WHERE attname = 'title' AND strpos(histogram_bounds::text, $1) > 0`, text).Scan(&n))
		return n
	}
	execute(t, db, "ANALYZE")
	if files() != 3 || samples() != 1 {
		t.Fatalf("to begin with, it is in %d files and %d samples", files(), samples())
	}
	must(t, errors.Join(s.Erase(t.Context(), id, nothingElse), s.Scrub(t.Context())))
	if samples() > 0 || rows(t, s, "leases") > 0 {
		t.Errorf("%d samples have the text, and %d leases are left", samples(), rows(t, s, "leases"))
	}
	execute(t, db, "VACUUM FULL")
	if files() > 0 {
		t.Errorf("it is still in %d files", files())
	}
}
