package history

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
)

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
