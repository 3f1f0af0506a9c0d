package journal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// onBoth runs a test on each engine. Each call of open is like another process.
func onBoth(t *testing.T, test func(t *testing.T, open func() *Store)) {
	t.Run("SQLite", func(t *testing.T) {
		dir := t.TempDir()
		test(t, func() *Store { return open(t, dir) })
	})
	t.Run("Postgres", func(t *testing.T) {
		db := pgtest.New(t)
		test(t, func() *Store { return openPostgres(t, db.Connect(), 0) })
	})
}

func TestDamageIsFoundAndNamed(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		for change, want := range map[string]string{
			`UPDATE bridle_events SET data = '{"text":"forged"}' WHERE seq = 2`: "event 2 of session",
			`UPDATE bridle_events SET time = time + 1 WHERE seq = 3`:            "event 3 of session",
			`UPDATE bridle_events SET type = 'notice' WHERE seq = 2`:            "event 2 of session",
			`DELETE FROM bridle_events WHERE seq = 2`:                           "is missing",
			`DELETE FROM bridle_events WHERE seq = 3`:                           "is missing",
			`UPDATE bridle_sessions SET last_seq = 2 WHERE TRUE`:                "does not match its hash",
		} {
			s := open()
			l := start(t, s, "one", "two")
			must(t, l.Close())
			column := map[bool]string{true: "id", false: "session"}[strings.Contains(change, "sessions")]
			_, err := s.db.Exec(s.engine.dialect(change)+" AND "+column+" = $1", l.ID())
			must(t, err)
			if _, err := count(t, s, l.ID()); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want) {
				t.Errorf("after %s: got %v, want %q", change, err, want)
			}
			if _, err := s.Resume(t.Context(), l.ID(), deaf); !errors.Is(err, ErrDamaged) {
				t.Errorf("after %s: resume got %v", change, err)
			}
		}
	})
}

func TestAWorkspaceWhoseNameIsNotUTF8FindsItsSessions(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		const name = "/caf\xe9\xe9"
		s := open()
		l, err := s.Create(deaf)
		must(t, err)
		must(t, errors.Join(l.Append(event.SessionStart{Workspace: name}), l.Close()))
		if found, err := s.Sessions(t.Context(), Filter{Workspace: name}); len(found) != 1 {
			t.Errorf("got %v, %v", found, err)
		}
	})
}

func TestSessionsWriteSideBySide(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		stores := []*Store{open(), open()}
		var writers sync.WaitGroup
		for i := range 8 {
			l := start(t, stores[i%2], fmt.Sprint("title\n", i))
			for range 2 {
				writers.Go(func() {
					for range 5 {
						if err := l.Sync(event.Notice{}); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		writers.Wait()
		sessions, err := stores[0].Sessions(t.Context(), Filter{Workspace: "/w"})
		if len(sessions) != 8 || err != nil {
			t.Fatalf("got %d sessions, %v", len(sessions), err)
		}
		for _, one := range sessions {
			if n, err := count(t, stores[1], one.ID); n != 12 || err != nil || !strings.HasPrefix(one.Title, "title ") {
				t.Errorf("%+v has %d events, %v", one, n, err)
			}
		}
	})
}

func TestAnEventIsPublishedOnlyOnceStored(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		stored := make(chan int)
		l, err := s.Create(Readers{Fold: deaf.Fold, Publish: func(e event.Event) {
			n, _ := count(t, s, e.Session)
			stored <- n
		}})
		must(t, err)
		defer l.Close()
		must(t, l.Append(event.SessionStart{})) // nobody asks for a sync
		if n := <-stored; n != 1 {
			t.Errorf("%d events were stored when the first was published", n)
		}
	})
}

// awkward is what a database might change or refuse.
const awkward = "a\x00b \\x41 \\000 '\"{,} NULL \u2028 é😀"

func TestTextKeepsItsBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s, text := open(), awkward+strings.Repeat("long ", 300_000)
		l := start(t, s, text)
		must(t, l.Sync(event.AssistantMessage{}))
		e, err := l.Event(t.Context(), 2)
		if must(t, err); e.Data.(event.UserMessage).Text != text {
			t.Errorf("the text has become %.80q", e.Data)
		}
		_, err = s.PutRating(t.Context(), Rating{Session: l.ID(), Message: 3, Note: awkward + "\xff"})
		must(t, err)
		if ratings, err := s.Ratings(t.Context(), l.ID()); err != nil || ratings[0].Note != awkward+"\xff" {
			t.Errorf("the ratings are %+v, %v", ratings, err)
		}
		for _, id := range []string{awkward, "\xff", ""} {
			if _, err := s.Resume(t.Context(), id, deaf); !errors.Is(err, ErrNotFound) {
				t.Errorf("the ID %q gives %v", id, err)
			}
		}
	})
}

func TestASessionHasOneHolderUntilItIsClosed(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s, other := open(), open()
		first := start(t, s, "one")
		for _, rival := range []*Store{s, other} {
			if _, err := rival.Resume(t.Context(), first.ID(), deaf); !errors.Is(err, ErrHeld) {
				t.Fatalf("got %v, want ErrHeld", err)
			}
		}
		must(t, first.Close())
		second, err := other.Resume(t.Context(), first.ID(), deaf)
		must(t, err)
		must(t, errors.Join(second.Append(event.Notice{}), first.Close(), second.Close()))
		if n, err := count(t, s, first.ID()); n != 3 || err != nil {
			t.Errorf("got %d events, %v", n, err)
		}
	})
}

func TestReadingBeginsAnywhere(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		const last = 2*page + 1
		s := open()
		l := start(t, s, make([]string, last-1)...)
		for _, after := range []int64{0, 1, page - 1, page, page + 1, last - 1, last, last + 9} {
			at := after
			must(t, s.ReadAfter(t.Context(), l.ID(), after, func(e event.Event) error {
				if at++; e.Seq != at {
					return fmt.Errorf("after %d, event %d came as %d", after, e.Seq, at)
				}
				return nil
			}))
			if at != max(after, last) {
				t.Errorf("after %d, reading ended at %d", after, at)
			}
		}
		at := int64(last + 1)
		for e, err := range l.Back(t.Context(), 5, event.UserMessage{}, event.Notice{}) {
			if at--; e.Seq != at || err != nil {
				t.Fatalf("backwards, event %d came as %d: %v", e.Seq, at, err)
			}
		}
		if _, err := l.Event(t.Context(), last+1); at != 6 || !errors.Is(err, ErrNoEvent) {
			t.Errorf("backwards ended at %d, and past the end is %v", at, err)
		}
	})
}

func TestPagesHoldEachSessionOnceWhileTheyAreWritten(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		var logs []*Log
		for _, start := range []event.SessionStart{
			{Tenant: "a", Principal: "p"},
			{Tenant: "a", Principal: "q"},
			{Tenant: "a", Principal: "p"},
			{Tenant: "b", Principal: "p"},
			{Tenant: "a", Principal: "p", Parent: "x"},
			{},
		} {
			l, err := s.Create(deaf)
			must(t, err)
			defer l.Close()
			must(t, l.Sync(start))
			logs = append(logs, l)
		}
		for owner, want := range map[[2]string][]int{{"a"}: {2, 1, 0}, {"a", "p"}: {2, 0}, {}: {5}, {"\x00"}: nil} {
			var got []int
			for after := ""; len(got) <= len(logs); {
				found, err := s.Page(t.Context(), owner[0], owner[1], after, 1)
				if must(t, err); len(found) == 0 {
					break
				}
				after = found[0].ID
				got = append(got, slices.IndexFunc(logs, func(l *Log) bool { return l.ID() == after }))
				must(t, logs[0].Sync(event.Notice{}))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%q has %v, want %v", owner, got, want)
			}
		}
		if _, err := s.Page(t.Context(), "a", "", logs[3].ID(), 1); !errors.Is(err, ErrNotFound) {
			t.Errorf("paging from another tenant's session gives %v", err)
		}
		if found, err := s.Sessions(t.Context(), Filter{Prefix: logs[4].ID()[:8]}); len(found) != 1 {
			t.Errorf("a prefix finds %v, %v", found, err)
		}
	})
}

func TestARatingChangesOnlyFromTheVersionThatWasRead(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		zero := Rating{Session: family(t, s).ID(), Message: 5}
		ratings, err := s.Ratings(t.Context(), zero.Session)
		must(t, err)
		second, err := s.PutRating(t.Context(), ratings[0])
		must(t, err)
		for _, stale := range []Rating{zero, ratings[0]} {
			if _, err := s.PutRating(t.Context(), stale); !errors.Is(err, ErrConflict) || !errors.Is(s.DeleteRating(t.Context(), stale), ErrConflict) {
				t.Errorf("version %d gives %v", stale.Version, err)
			}
		}
		must(t, s.DeleteRating(t.Context(), second))
		if third, err := s.PutRating(t.Context(), zero); third.Version != 3 {
			t.Errorf("after a deletion: %+v, %v", third, err)
		}
	})
}

func TestACopyCanBeResumed(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		id, err := s.Copy(t.Context(), start(t, s, "one", "two").ID(), 2, event.SessionFork{})
		must(t, err)
		l, err := s.Resume(t.Context(), id, deaf)
		must(t, err)
		if err := l.Close(); l.Len() != 3 || err != nil {
			t.Errorf("the copy has %d events, %v", l.Len(), err)
		}
	})
}

func TestASessionMovesToPostgresAndBack(t *testing.T) {
	from, between, to := open(t, t.TempDir()), openPostgres(t, pgtest.New(t).DB, 0), open(t, t.TempDir())
	l := family(t, from)
	for range page + 1 {
		must(t, l.Append(event.UserMessage{Text: awkward}))
	}
	must(t, l.Sync())
	export := exported(t, from, l.ID())
	if _, err := imported(t, between, export[:len(export)-9]); err == nil {
		t.Error("a cut export was imported")
	}
	if left, err := between.Sessions(t.Context(), Filter{}); len(left) > 0 || err != nil {
		t.Errorf("a refused import left %v, %v", left, err)
	}
	for _, s := range []*Store{between, between, to} {
		_, err := imported(t, s, export)
		if must(t, err); !bytes.Equal(exported(t, s, l.ID()), export) {
			t.Fatalf("the session has changed in %s", s.name)
		}
	}
}
