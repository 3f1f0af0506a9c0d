package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/workspace"
)

const (
	maxMatches = 200
	// maxSearched bounds a file that a walk finds, and a line of any file.
	maxSearched = 8 << 20
	maxWorkers  = 8
	// batchSize is how many files of one folder a worker takes at a time.
	batchSize = 32
)

const grepDescription = "Search file contents by regular expression (RE2, line by line; start with (?i) to ignore case). " +
	"Gives path:line:text. Skips binary files and what .gitignore excludes."

type grepArgs struct {
	Pattern string `json:"pattern" minLength:"1"`
	Path    string `json:"path,omitempty" description:"File or folder; default: the working folder"`
	Glob    string `json:"glob,omitempty" description:"Only files like *.go or src/**/*.ts; a leading ! excludes"`
}

func planGrep(rules *rule.Set, args grepArgs) (gate.Plan, error) {
	q, err := compileQuery(args.Pattern)
	if err != nil {
		return gate.Plan{}, err
	}
	t, f, err := scope(rules, args.Path, args.Glob)
	if err != nil {
		return gate.Plan{}, err
	}
	return t.plan(func(ctx context.Context) (string, error) {
		s := search{query: q, top: t, walker: walker{top: t, filter: f}, out: listing{most: maxMatches}}
		return s.run(ctx)
	}, abi.Read), nil
}

// search is one run of grep.
type search struct {
	query  *query
	top    target
	walker walker
	out    listing
	// skipped are the files that were too large, or could not be read.
	skipped []string
}

func (s *search) run(ctx context.Context) (string, error) {
	file, dir, err := s.top.open()
	switch {
	case err != nil:
	case dir != nil:
		defer dir.Close()
		err = s.tree(ctx, dir)
	default:
		defer file.Close()
		var hits []hit
		hits, err = newScanner(s.query).scan(ctx, file, maxMatches+1)
		s.report(outcome{hits: hits})
	}
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		s.out.note("Stopped at a line of over %d MiB.", maxSearched>>20)
	case err != nil:
		return "", err
	case s.out.full:
		s.out.note("Stopped after %d matches. Narrow the pattern, the path or the glob.", s.out.lines)
		return s.out.String(), nil
	case s.out.lines == 0:
		s.out.WriteString("No matches.\n")
	}
	if n := len(s.skipped); n > 0 {
		s.out.note("Skipped %s (unreadable, or over %d MiB), such as %s. To search one, give it as path.",
			count(n, "file"), maxSearched>>20, clip.Bytes(strings.Join(s.skipped[:min(n, 3)], ", "), 600))
	}
	s.walker.remark(&s.out)
	return s.out.String(), nil
}

// batch is some files of one folder, and what came of searching them.
type batch struct {
	dir      *os.Root
	files    []found
	outcomes []outcome
	done     chan struct{}
}

type outcome struct {
	rel     string
	hits    []hit
	skipped bool
}

// tree searches the files under dir side by side, and reports them in the
// order of the walk.
func (s *search) tree(parent context.Context, dir *os.Root) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	// The gate catches a panic only on the call's own goroutine.
	guarded := func(work func()) {
		fault := safecall.Catch(func() error {
			work()
			return nil
		})
		if fault != nil {
			stop(fault)
		}
	}
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	todo, inOrder := make(chan *batch, 4*workers), make(chan *batch, 4*workers)
	var running sync.WaitGroup
	defer running.Wait()
	for range workers {
		running.Go(func() {
			sc := newScanner(s.query)
			for b := range todo {
				guarded(func() { s.searchBatch(ctx, sc, b) })
			}
		})
	}
	s.walker.visit = func(dir *os.Root, files []found) bool {
		for some := range slices.Chunk(files, batchSize) {
			own, err := dir.OpenRoot(".")
			if err != nil {
				s.walker.unreadable++
				break
			}
			b := &batch{dir: own, files: some, done: make(chan struct{})}
			inOrder <- b
			todo <- b
		}
		return true
	}
	running.Go(func() {
		defer close(todo)
		defer close(inOrder)
		guarded(func() { s.walker.walk(ctx, dir) })
	})
	for b := range inOrder {
		<-b.done
		for _, o := range b.outcomes {
			s.report(o)
		}
		if s.out.full {
			stop(nil)
		}
	}
	running.Wait()
	if fault, ok := errors.AsType[*safecall.Fault](context.Cause(ctx)); ok {
		return fault
	}
	return parent.Err()
}

func (s *search) searchBatch(ctx context.Context, sc *scanner, b *batch) {
	defer close(b.done)
	defer b.dir.Close()
	wanted := maxMatches + 1 // one more shows that the result is cut
	for _, f := range b.files {
		if wanted == 0 || ctx.Err() != nil {
			return
		}
		hits, err := s.searchFile(ctx, sc, b.dir, f, wanted)
		if skipped := err != nil && !errors.Is(err, errBinary); skipped || len(hits) > 0 {
			b.outcomes = append(b.outcomes, outcome{f.rel, hits, skipped})
			wanted -= len(hits)
		}
	}
}

func (s *search) searchFile(ctx context.Context, sc *scanner, dir *os.Root, f found, wanted int) (hits []hit, err error) {
	var file *os.File
	w, full := s.top.rules.Workspace, cmp.Or(f.link, s.top.Real+string(filepath.Separator)+filepath.FromSlash(f.rel))
	if _, secret := w.StandIn(full); secret || f.link != "" {
		file, err = w.Open(full)
	} else {
		file, err = workspace.OpenIn(dir, path.Base(f.rel))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxSearched {
		if _, err := asText(ctx, file, &sc.head); err != nil {
			return nil, err
		}
		return nil, bufio.ErrTooLong
	}
	return sc.scan(ctx, file, wanted)
}

func (s *search) report(o outcome) {
	name := s.top.show(o.rel)
	for _, h := range o.hits {
		s.out.add(fmt.Sprintf("%s:%d:%s", name, h.line, h.text))
	}
	if o.skipped {
		s.skipped = append(s.skipped, name)
	}
}
