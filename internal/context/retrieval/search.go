package retrieval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/rule"
)

const (
	maxHits = 10
	// maxRead is how many files of a ranking are read, to find and to weigh their passages.
	maxRead       = 25
	progressEvery = time.Second
)

// Request is one search.
type Request struct {
	Query string
	Rules *rule.Set
	// Patience, if not 0, bounds the wait for the index, and again that for embeddings.
	Patience time.Duration
	// Progress, if set, hears what a slow search is waiting for.
	Progress func(text string)
}

// Result is what a search found.
type Result struct {
	Hits []Hit
	// Notes say what the search may have missed.
	Notes []string
}

// Search indexes what has changed, and returns the best files that the rules
// allow reading. Each passage is cut from text that has the digest in the index.
func (s *Searcher) Search(ctx context.Context, r Request) (Result, error) {
	x := s.index(r.Rules)
	defer watchProgress(r.Progress, func() *string { return cmp.Or(x.status.Load(), s.embedStatus.Load()) })()

	q, result, err := s.lexical(ctx, x, r)
	if err != nil || s.embedder == nil {
		return result.best(), err
	}
	near, note, err := s.semantic(ctx, x, r)
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	if err != nil {
		note = fmt.Sprintf("Embeddings failed, so these results match by words alone: %v.", err)
	}
	if note != "" {
		result.Notes = append(result.Notes, note)
	}
	hits, _ := x.read(r.Rules, q, near, maxRead)
	result.Hits = fuse(result.Hits, hits)
	return result.best(), nil
}

func (r Result) best() Result { return Result{r.Hits[:min(len(r.Hits), maxHits)], r.Notes} }

func (s *Searcher) lexical(ctx context.Context, x *index, r Request) (q query, result Result, err error) {
	wait := ctx
	if r.Patience > 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, r.Patience)
		defer cancel()
	}
	var stale []string
	// A file that has changed unnoticed is indexed, and the search made once more.
	for range 2 {
		var ranked []candidate
		err = x.withLock(wait, func() (err error) {
			x.markStale(stale)
			if err := x.refresh(wait); err != nil {
				return err
			}
			q, ranked, err = x.rank(r.Query)
			result.Notes = x.omissionNotes(len(ranked))
			return err
		})
		if err != nil && ctx.Err() == nil && wait.Err() != nil {
			s.Start()
			return q, result, fmt.Errorf("the index is not ready yet (%s)", *cmp.Or(x.status.Load(), new("indexing the workspace")))
		} else if err != nil {
			return q, result, fmt.Errorf("the index in %s: %w", x.dir, err)
		}
		most := maxRead
		if len(q.terms) == 1 { // with one term, passages do not change the order
			most = maxHits
		}
		result.Hits, stale = x.read(r.Rules, q, ranked, most)
		if len(stale) == 0 {
			break
		}
	}
	slices.SortStableFunc(result.Hits, func(a, b Hit) int { return cmp.Compare(b.score, a.score) })
	return q, result, nil
}

// read returns the hits of the first candidates that the rules allow, and the
// paths of those that no longer have the text that was indexed.
func (x *index) read(rules *rule.Set, q query, ranked []candidate, most int) (hits []Hit, stale []string) {
	for _, c := range ranked {
		if len(hits) == most {
			break
		}
		if !readable(rules, c.path) {
			continue
		}
		if text, err := x.text(c.path); err != nil || digestOf(text) != c.digest {
			stale = append(stale, c.path)
		} else {
			hits = append(hits, q.hit(c, text))
		}
	}
	return hits, stale
}

// omissionNotes says what the index leaves out, where that could mislead.
func (x *index) omissionNotes(matches int) (notes []string) {
	if x.leftOut.tooMany {
		notes = append(notes, fmt.Sprintf("Only the first %d files are indexed (retrieval.max_files); grep searches all.", x.limits.MaxFiles))
	}
	if matches == 0 && x.leftOut.tooLarge > 0 {
		notes = append(notes, fmt.Sprintf("Files over %d KiB are not indexed, and there are %d; grep searches those.", x.limits.MaxFileSize>>10, x.leftOut.tooLarge))
	}
	if matches == 0 && x.leftOut.hidden {
		notes = append(notes, "What the rules deny or ask about is not indexed.")
	}
	return notes
}

// watchProgress tells of each new status, until it is stopped.
func watchProgress(tell func(string), status func() *string) (stop func()) {
	if tell == nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		tick, last := time.Tick(progressEvery), ""
		for {
			select {
			case <-done:
				return
			case <-tick:
				if now := status(); now != nil && *now != last {
					last = *now
					tell(last)
				}
			}
		}
	}()
	return func() { done <- struct{}{} }
}
