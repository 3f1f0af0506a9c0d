// Package history reads past sessions, from a journal or from exports, and
// groups what happened in them by cause. Backtests and reports stand on it.
package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/rule"
)

// History is some sessions, and the part of them that counts.
type History struct {
	Sources []Source
	Filter
}

// Filter picks events. An empty field matches all.
type Filter struct {
	// Since is the first moment that counts, and Until the first that does not.
	Since, Until time.Time
	// Workspace is a folder at or above a session's workspace, in which * matches anything.
	Workspace string
}

// Counts reports whether a moment lies in the filter's time.
func (f Filter) Counts(t time.Time) bool {
	return !t.Before(f.Since) && (f.Until.IsZero() || t.Before(f.Until))
}

func (f Filter) matchesWorkspace(workspace string) bool {
	slashed := strings.NewReplacer(`\`, "/").Replace // the session may be one from Windows
	return f.Workspace == "" || rule.MatchName(strings.TrimSuffix(slashed(f.Workspace), "/")+"/*", slashed(workspace)+"/")
}

// Coverage says what a result rests on.
type Coverage struct {
	// Sessions leaves out those of sub-agents, which count with their parents.
	Sessions int `json:"sessions"`
	// Unread are the sources of which nothing was counted.
	Unread []Unread `json:"unread"`
}

// Unread is a source that is damaged, or cannot be read.
type Unread struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// Reader takes in one session, with its sub-agents' events in their places.
type Reader interface {
	// Read gets every event, also those outside the filter's time.
	Read(context.Context, event.Event) error
	// Keep is called at the end, if the session is whole and some of it counts.
	Keep()
}

// batch is a run of one source's events.
type batch struct {
	events []event.Event
	// last is set at the source's end, and then err says if it failed.
	last bool
	err  error
}

var errFiltered = errors.New("the session is in another workspace")

// Each gives each session to a reader of its own, one after another. Events are
// read and decoded a little ahead, on another goroutine.
func (h History) Each(ctx context.Context, begin func() Reader) (Coverage, error) {
	ctx, stop := context.WithCancel(ctx)
	batches := make(chan batch, 4)
	go h.send(ctx, batches)
	defer func() {
		stop()
		for open := true; open; { // until the sender has let go of its source
			_, open = <-batches
		}
	}()

	coverage := Coverage{Unread: []Unread{}}
	for _, source := range h.Sources {
		reader, counts := begin(), false
		var b batch
		for !b.last {
			b = <-batches
			if ctx.Err() != nil {
				return coverage, context.Cause(ctx)
			}
			for _, e := range b.events {
				counts = counts || h.Counts(e.Time)
				if err := reader.Read(ctx, e); err != nil {
					return coverage, err
				}
			}
		}
		if b.err == nil && counts {
			coverage.Sessions++
			reader.Keep()
		} else if b.err != nil && !errors.Is(b.err, errFiltered) {
			coverage.Unread = append(coverage.Unread, Unread{source.Name, b.err.Error()})
		}
	}
	return coverage, nil
}

func (h History) send(ctx context.Context, batches chan<- batch) {
	const size = 256
	defer close(batches)
	for _, source := range h.Sources {
		var events []event.Event
		err := source.Walk(ctx, func(e event.Event) error {
			if start, ok := e.Data.(event.SessionStart); ok && !h.matchesWorkspace(start.Workspace) {
				return errFiltered
			}
			events = append(events, e)
			if len(events) == size {
				batches <- batch{events: events}
				events = make([]event.Event, 0, size)
			}
			return ctx.Err()
		})
		batches <- (batch{events, true, err})
		if ctx.Err() != nil {
			return
		}
	}
}

// Source is one session, with those of its sub-agents.
type Source struct {
	// Name is the session's ID, or its file.
	Name string
	Walk func(context.Context, func(event.Event) error) error
}

// Stored lists a journal's sessions that were written to since some time, the latest first.
func Stored(ctx context.Context, store *journal.Store, since time.Time) (sources []Source, _ error) {
	sessions, err := store.Sessions(ctx, journal.Filter{})
	for _, s := range sessions {
		if id := s.ID; !s.Updated.Before(since) {
			sources = append(sources, Source{"session " + id, func(ctx context.Context, yield func(event.Event) error) error {
				return store.Walk(ctx, id, yield)
			}})
		}
	}
	return sources, err
}

// Files returns the paths that name files, and the exports at any depth under
// those that name folders. It fails if there are none.
func Files(paths []string) (files []string, _ error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		} else if !info.IsDir() {
			files = append(files, path)
			continue
		}
		err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			// An archive made on macOS has a "._" file beside each real one.
			if err == nil && !entry.IsDir() && strings.HasSuffix(name, journal.ExportSuffix) && !strings.HasPrefix(entry.Name(), "._") {
				files = append(files, filepath.Join(path, name))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf(`there is no %s file in %s; "bridle sessions export" writes them`, journal.ExportSuffix, strings.Join(paths, ", "))
	}
	return files, nil
}

// WithExport opens an export for as long as use runs.
func WithExport(file string, use func(*journal.ExportReader) error) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	x, err := journal.OpenExport(f)
	if err != nil {
		return err
	}
	return use(x)
}

// Exported lists the sessions in some files. Of several exports of one session,
// it takes the longest. A file that is no export fails when it is walked.
func Exported(files []string) (sources []Source) {
	type longest struct {
		index int
		size  int64
	}
	seen := map[string]longest{}
	for _, file := range files {
		source := Source{file, func(_ context.Context, yield func(event.Event) error) error {
			return WithExport(file, func(x *journal.ExportReader) error { return x.Walk(yield) })
		}}
		var id string
		info, err := os.Stat(file)
		if err != nil || WithExport(file, func(x *journal.ExportReader) error { id = x.Session; return nil }) != nil {
			sources = append(sources, source)
		} else if other, ok := seen[id]; !ok {
			seen[id], sources = longest{len(sources), info.Size()}, append(sources, source)
		} else if info.Size() > other.size {
			seen[id], sources[other.index] = longest{other.index, info.Size()}, source
		}
	}
	return sources
}
