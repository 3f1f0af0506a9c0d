package erase_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/base/dirs"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/pgtest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const secret = "zanzibar"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onBoth runs a test with a host, and with an eraser as another process would have.
func onBoth(t *testing.T, setup ht.Setup, test func(*testing.T, *ht.World, erase.Eraser)) {
	for _, engine := range []string{"sqlite", "postgres"} {
		t.Run(engine, func(t *testing.T) {
			w := ht.Prepare(t, setup)
			if engine == "postgres" {
				w.Options.Database = pgtest.New(t).DB
			}
			w.Reopen()
			places, err := dirs.Under(w.Options.DataDir)
			check(t, err)
			e, err := erase.Open(t.Context(), places, w.Options.Database)
			check(t, err)
			defer e.Close()
			test(t, w, e)
		})
	}
}

func texts(t *testing.T, m *host.Memory) (all []string) {
	records, err := m.List(t.Context())
	check(t, err)
	for _, r := range records {
		all = append(all, r.Text)
	}
	return all
}

func TestASessionGoesWithAllThatIsOnlyItsOwn(t *testing.T) {
	setup := ht.Setup{
		Recipe: "[[agent]]\nname = 'helper'\ndescription = 'helps'\nrecipe = 'helper.toml'",
		Beside: map[string]string{"helper.toml": "extends = ['base.toml']"},
		Replies: []modeltest.Reply{
			ht.Use("remember", `{"text":"worth keeping"}`, "task", `{"agent":"helper","prompt":"`+secret+`"}`),
			ht.Use("remember", `{"text":"unreviewed `+secret+`"}`), ht.Say(secret), ht.Say(secret),
		},
	}
	onBoth(t, setup, func(t *testing.T, w *ht.World, e erase.Eraser) {
		ctx, s := t.Context(), w.Run(secret)
		child := ht.All[event.AgentStart](w, s)[0].Session
		activated, err := s.Memory().Propose(ctx, "worth keeping")
		check(t, errors.Join(err, s.Memory().Activate(ctx, activated.ID, "checked")))
		_, err = s.Memory().Propose(ctx, "the application's own")
		check(t, err)
		for _, id := range []string{s.ID(), child} {
			ht.WriteFiles(t, e.Dirs.Session(id), map[string]string{"tmp/notes": secret})
		}

		if err := w.DeleteSessions(ctx, s.ID(), "none"); !errors.Is(err, host.ErrHeld) || !errors.Is(err, host.ErrNotFound) {
			t.Errorf("an open session and an unknown one give %v", err)
		}
		check(t, s.Close())
		if _, err := e.Session(ctx, child, time.Time{}); !errors.Is(err, erase.ErrSubAgent) {
			t.Errorf("a sub-agent's session gives %v", err)
		}
		if _, err := e.Session(ctx, s.ID(), time.Now().Add(-time.Hour)); !errors.Is(err, erase.ErrRecent) {
			t.Errorf("a session in recent use gives %v", err)
		}
		if got := texts(t, s.Memory()); len(got) != 3 || len(testenv.FilesWith(t, e.Dirs.Cache, secret)) != 2 {
			t.Fatalf("a refusal has erased something; the memories are %q", got)
		}

		report, err := e.Session(ctx, s.ID(), time.Now())
		check(t, errors.Join(err, e.Scrub(ctx)))
		if report.SubAgents != 1 || report.Memories != 1 || len(report.Kept) != 2 || report.Kept[0].ID != activated.ID {
			t.Errorf("got %+v", report)
		}
		if got := texts(t, s.Memory()); !slices.Equal(got, []string{"worth keeping", "the application's own"}) {
			t.Errorf("the memories are %q", got)
		}
		if _, err := w.SessionInfo(ctx, child); !errors.Is(err, host.ErrNotFound) {
			t.Errorf("the sub-agent's session gives %v", err)
		}
		if found := testenv.FilesWith(t, w.Options.DataDir, secret); len(found) > 0 {
			t.Errorf("the text is still in %s", found)
		}
	})
}

func TestAnIsolatedSessionTakesItsMemoryWithIt(t *testing.T) {
	onBoth(t, ht.Setup{Recipe: "[context]\nisolated = true"}, func(t *testing.T, w *ht.World, _ erase.Eraser) {
		s, other := w.Session(host.SessionOptions{}), w.Session(host.SessionOptions{})
		r, err := s.Memory().Propose(t.Context(), secret)
		check(t, errors.Join(err, s.Memory().Activate(t.Context(), r.ID, "it is "+secret)))
		_, err = other.Memory().Propose(t.Context(), "another's")
		check(t, errors.Join(err, s.Close(), w.DeleteSessions(t.Context(), s.ID())))
		if own, others := texts(t, s.Memory()), texts(t, other.Memory()); len(own) != 0 || len(others) != 1 {
			t.Errorf("the memories are %q and %q", own, others)
		}
		if found := testenv.FilesWith(t, w.Options.DataDir, secret); len(found) > 0 {
			t.Errorf("the text is still in %s", found)
		}
	})
}

// Permissions bind only a user who is not root.
func TestAFolderGoesThoughItIsReadOnlyAndNoLinkIsFollowed(t *testing.T) {
	places, err := dirs.Under(t.TempDir())
	check(t, err)
	outside, folder := t.TempDir(), places.Session("s")
	ht.WriteFiles(t, outside, map[string]string{"kept": ""})
	ht.WriteFiles(t, folder, map[string]string{"tmp/mod/pkg/a.go": "", "tmp/shut/in/b": ""})
	if os.Symlink(outside, filepath.Join(folder, "tmp/mod/link")) != nil {
		t.Skip("this system has no links")
	}
	check(t, errors.Join(
		os.Chmod(filepath.Join(folder, "tmp/mod/pkg"), 0o555), os.Chmod(filepath.Join(folder, "tmp/mod"), 0o555),
		os.Chmod(filepath.Join(folder, "tmp/shut/in"), 0), os.Chmod(filepath.Join(folder, "tmp/shut"), 0), os.Chmod(outside, 0o755),
	))
	before, err := os.Stat(outside)
	check(t, errors.Join(err, erase.Folder(places, "s"), erase.Folder(places, "s")))
	if _, err := os.Lstat(folder); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the folder gives %v", err)
	}
	_, kept := os.Stat(filepath.Join(outside, "kept"))
	if after, err := os.Stat(outside); err != nil || kept != nil || after.Mode() != before.Mode() {
		t.Errorf("what the link led to has changed: %v, %v", err, kept)
	}
	for _, id := range []string{"", ".", "..", "a/b"} {
		if erase.Folder(places, id) == nil {
			t.Errorf("%q was taken for an ID", id)
		}
	}
}
