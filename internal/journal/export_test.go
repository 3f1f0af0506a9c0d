package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
)

// family stores a session with a sub-agent and a rating, and leaves it open.
func family(t *testing.T, s *Store) *Log {
	quiet := Readers{Fold: func(event.Event) {}}
	parent, err := s.Create(quiet)
	must(t, err)
	t.Cleanup(func() { parent.Close() })
	child, err := s.Create(quiet)
	must(t, err)
	must(t, parent.Sync(
		event.SessionStart{Workspace: "/app", Dir: "/app"}, event.UserMessage{Text: "a <b> & \u2028 \xff é"},
		event.AgentStart{Session: "neverbegan"}, event.AgentStart{Session: child.ID()}, event.AssistantMessage{Text: "Done."},
	))
	must(t, child.Append(event.SessionStart{Workspace: "/app", Dir: "/app", Parent: parent.ID()}, event.UserMessage{Text: "help"}))
	must(t, child.Close())
	_, err = s.PutRating(t.Context(), Rating{Session: parent.ID(), Message: 5, Score: 1, Note: "good"})
	must(t, err)
	return parent
}

func exported(t *testing.T, s *Store, id string) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, s.Export(t.Context(), id, &out))
	return out.Bytes()
}

func imported(t *testing.T, s *Store, export []byte) (int, error) {
	x, err := OpenExport(bytes.NewReader(export))
	if err != nil {
		return 0, err
	}
	return s.Import(t.Context(), x)
}

func TestASessionMovesWholeAndOnlyOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) { movesWholeAndOnlyOnce(t, open()) })
}

func movesWholeAndOnlyOnce(t *testing.T, to *Store) {
	from := open(t, t.TempDir())
	l := family(t, from)
	move := func(export []byte, want int) {
		t.Helper()
		if added, err := imported(t, to, export); added != want || err != nil {
			t.Fatalf("the import added %d, want %d: %v", added, want, err)
		}
	}
	first := exported(t, from, l.ID())
	move(first, 8)
	move(bytes.ReplaceAll(first, []byte("\n"), []byte("\r\n")), 0)
	must(t, l.Sync(event.UserMessage{Text: "more"}))
	second := exported(t, from, l.ID())
	move(second, 1)
	move(first, 0)
	if again := exported(t, to, l.ID()); !bytes.Equal(again, second) {
		t.Errorf("the session has become\n%s\nfrom\n%s", again, second)
	}

	here, err := to.Resume(t.Context(), l.ID(), Readers{Fold: func(event.Event) {}})
	must(t, err)
	defer here.Close()
	must(t, l.Sync(event.UserMessage{Text: "there"}))
	if _, err := imported(t, to, exported(t, from, l.ID())); !errors.Is(err, ErrHeld) {
		t.Errorf("an import into a session in use gives %v", err)
	}
	must(t, here.Sync(event.UserMessage{Text: "here"}))
	if _, err := imported(t, to, exported(t, from, l.ID())); !errors.Is(err, errClash) {
		t.Errorf("a clash gives %v", err)
	}
}

func TestAnyChangedOrMissingByteIsRefused(t *testing.T) {
	export, err := os.ReadFile("testdata/export-v1.jsonl")
	must(t, err)
	for i := range len(export) - 1 {
		changed := bytes.Clone(export)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, export[:i]} {
			if x, err := OpenExport(bytes.NewReader(bad)); err == nil && x.Walk(func(event.Event) error { return nil }) == nil {
				t.Fatalf("damage at byte %d passes:\n%s", i, bad)
			}
		}
	}
	s := open(t, t.TempDir())
	if _, err := imported(t, s, bytes.Replace(export, []byte("good"), []byte("poor"), 1)); err == nil {
		t.Error("a changed rating was imported")
	}
	if added, err := imported(t, s, export); added != 8 || err != nil {
		t.Errorf("after a refusal, the whole file adds %d: %v", added, err)
	}
	_, err = imported(t, s, bytes.Replace(export, []byte(`"version":1`), fmt.Append(nil, `"version":`, exportVersion+1), 1))
	if err == nil || !strings.Contains(err.Error(), "upgrade Bridle") {
		t.Errorf("a newer version gives %v", err)
	}
}

func TestAnExportCannotNameAFileElsewhere(t *testing.T) {
	s, r := open(t, t.TempDir()), record{}
	r, err := newRecord("../x", r, time.Now(), event.SessionStart{})
	must(t, err)
	must(t, s.writer.write(&batch{session: "../x", hold: lock{}, records: []record{r}, events: []event.Event{{Data: event.SessionStart{}}}}))
	if _, err := imported(t, open(t, t.TempDir()), exported(t, s, "../x")); err == nil {
		t.Error("the ID ../x was imported")
	}
}

func TestASessionThatIsItsOwnSubAgentIsWalkedOnce(t *testing.T) {
	s := open(t, t.TempDir())
	l, err := s.Create(deaf)
	must(t, err)
	must(t, errors.Join(l.Append(event.SessionStart{Parent: l.ID()}, event.AgentStart{Session: l.ID()}), l.Close()))
	seen := 0
	must(t, s.Walk(t.Context(), l.ID(), func(event.Event) error {
		if seen++; seen > 2 {
			return errors.New("the walk goes in a circle")
		}
		return nil
	}))
}

func FuzzExport(f *testing.F) {
	export, err := os.ReadFile("testdata/export-v1.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(export)
	f.Fuzz(func(t *testing.T, data []byte) {
		last := map[string]int64{}
		if x, err := OpenExport(bytes.NewReader(data)); err == nil {
			_ = x.Walk(func(e event.Event) error { // most inputs are damaged
				if last[e.Session]++; e.Seq != last[e.Session] {
					t.Errorf("event %d came as number %d", e.Seq, last[e.Session])
				}
				return nil
			})
		}
	})
}
