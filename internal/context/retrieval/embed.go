package retrieval

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/internal/context/search"
	"github.com/bridle/bridle/internal/text/clip"
)

const (
	// pieceBytes fits the 512 tokens that small embedding models take.
	pieceBytes = 1000
	// perRequest is how many pieces one request holds.
	perRequest = 32
	// maxFailures in a row end a run. The next turn or search starts another.
	maxFailures = 3
)

// Embed starts to embed what is new, if there are embeddings, and does not wait.
func (s *Searcher) Embed() {
	if s.embedder != nil {
		s.startEmbedding(s.index(s.opts.Rules()))
	}
}

// startEmbedding embeds the files that have no vectors yet, or joins the run that is
// doing so. The channel gets that run's error when it ends.
func (s *Searcher) startEmbedding(x *index) <-chan error {
	done := make(chan error, 1)
	s.work.Go(func() {
		_, err, _ := s.embedding.Do("", func() (any, error) { return nil, s.embedAll(s.life, x) })
		done <- err
	})
	return done
}

func (s *Searcher) embedAll(ctx context.Context, x *index) error {
	defer s.embedStatus.Store(nil)
	if err := x.withLock(ctx, func() error { return x.refresh(ctx) }); err != nil {
		return err
	}
	// One session at a time, or each would pay for the same texts.
	lock := flock.New(filepath.Join(x.dir, fmt.Sprintf("embed-%.6x.lock", digestOf(s.embedder.name))))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	var todo []file
	err := x.withLock(ctx, func() (err error) {
		todo, err = x.disk.unembedded(s.embedder.name)
		return err
	})
	// Shuffle, or a file that always fails would always hold up the same other files.
	rand.Shuffle(len(todo), func(i, j int) { todo[i], todo[j] = todo[j], todo[i] })
	total, failures := len(todo), 0
	for len(todo) > 0 && failures < maxFailures && ctx.Err() == nil {
		s.embedStatus.Store(new(fmt.Sprintf("embedding the workspace: %d of %d files", total-len(todo), total)))
		var failure error
		todo, failure = s.embedSome(ctx, x, todo)
		if failure == nil {
			failures = 0
		} else {
			err = failure
			failures++
		}
	}
	return err
}

var pieceCutter = search.Cutter{Enough: pieceBytes * 9 / 10, Max: pieceBytes}

// piece is a passage of a file as it is sent, after a line with the path.
type piece struct {
	file *file
	line int
	text string
}

// embedSome embeds about a request's worth of files, and returns those that are left.
func (s *Searcher) embedSome(ctx context.Context, x *index, todo []file) ([]file, error) {
	var pieces []piece
	data := map[*file][]byte{}
	for len(todo) > 0 && len(pieces) < perRequest {
		f := &todo[0]
		todo = todo[1:]
		if !readable(s.opts.Rules(), f.path) {
			continue
		}
		text, err := x.text(f.path)
		if err != nil || digestOf(text) != f.digest {
			continue // the next refresh indexes it
		}
		// The hooks see the whole file, since a cut could split a secret.
		text, err = s.opts.Screen(ctx, f.path+"\n"+text)
		if err != nil {
			return todo, err
		}
		data[f] = []byte{}
		title, text, _ := strings.Cut(text, "\n")
		for p := range pieceCutter.Passages(text) {
			pieces = append(pieces, piece{f, p.FirstLine, title + "\n" + p.Text})
		}
	}
	for some := range slices.Chunk(pieces, perRequest) {
		// Another session may have excluded a file since the last request.
		excluded, err := x.withAgents.publish(x.dir)
		if err != nil {
			return todo, err
		}
		some = slices.DeleteFunc(slices.Clone(some), func(p piece) bool { return excluded.covers(p.file.path) })
		if len(some) == 0 {
			continue
		}
		texts := make([]string, len(some))
		for i, p := range some {
			texts[i] = p.text
		}
		vectors, err := s.embedder.embed(ctx, texts)
		if err != nil {
			return todo, err
		}
		for i, p := range some {
			data[p.file] = appendVector(data[p.file], p.line, vectors[i])
		}
	}
	return todo, x.withLock(ctx, func() error {
		for f, vectors := range data {
			if now := x.disk.byID[f.id]; now != nil && now.digest == f.digest && now.path == f.path {
				if _, err := x.disk.db.Exec("INSERT OR REPLACE INTO vectors VALUES (?, ?, coalesce(?, x''))", f.id, s.embedder.name, vectors); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// appendVector adds to a file's stored vectors: each follows its line and its length.
func appendVector(data []byte, line int, v vector) []byte {
	data = binary.LittleEndian.AppendUint32(data, uint32(line))
	return append(binary.LittleEndian.AppendUint32(data, uint32(len(v))), v...)
}

// unembedded returns the files with text of which a model has made no vectors.
func (s *store) unembedded(model string) (todo []file, err error) {
	const query = "SELECT id FROM files WHERE length > 0 AND NOT EXISTS (SELECT 1 FROM vectors WHERE file = id AND model = ?)"
	err = s.each(query, []any{model}, func(rows *sql.Rows) error {
		var id int64
		if rows.Scan(&id) != nil || s.byID[id] == nil {
			return errUnusable
		}
		todo = append(todo, *s.byID[id])
		return nil
	})
	return todo, err
}

// embedWait is how long a search waits for the embeddings of new files.
const embedWait = 10 * time.Second

// semantic ranks files by the likeness of their pieces to the query. The note
// says if some have no embeddings yet.
func (s *Searcher) semantic(ctx context.Context, x *index, r Request) (near []candidate, note string, err error) {
	text, err := s.opts.Screen(ctx, r.Query)
	if err != nil {
		return nil, "", err
	}
	if strings.TrimSpace(text) == "" {
		return nil, "", errors.New("a hook withheld the query")
	}
	patience := cmp.Or(r.Patience, embedWait)
	soon, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	asked, err := s.embedder.embed(soon, []string{clip.Head(text, pieceBytes)})
	if err != nil {
		return nil, "", err
	}

	// A run that was under way may have listed its files before the latest change.
	var missing []file
	var failure error
	for range 2 {
		select {
		case failure = <-s.startEmbedding(x):
		case <-soon.Done():
		}
		err = x.withLock(ctx, func() (err error) {
			near, err = x.disk.nearest(s.embedder.name, asked[0])
			if err == nil {
				missing, err = x.disk.unembedded(s.embedder.name)
			}
			return err
		})
		if err != nil || len(missing) == 0 {
			return near, "", err
		}
		if failure != nil || soon.Err() != nil {
			break
		}
	}
	note = fmt.Sprintf("Not every file has embeddings yet (%d to go), so some match by words alone", len(missing))
	if failure != nil {
		note += ": " + failure.Error()
	}
	return near, note + ".", nil
}

// nearest ranks the files that have vectors. It drops vectors of another
// length, which the endpoint made when the name meant another model.
func (s *store) nearest(model string, asked vector) (near []candidate, err error) {
	var outdated []int64
	err = s.each("SELECT file, data FROM vectors WHERE model = ?", []any{model}, func(rows *sql.Rows) error {
		var id int64
		var data sql.RawBytes
		if rows.Scan(&id, &data) != nil || s.byID[id] == nil {
			return errUnusable
		}
		c := candidate{path: s.byID[id].path, digest: s.byID[id].digest, prior: 1}
		for size := 8 + len(asked); len(data) > 0; data = data[size:] {
			if len(data) < size || int(binary.LittleEndian.Uint32(data[4:])) != len(asked) {
				outdated = append(outdated, id)
				return nil
			}
			if likeness := asked.likeness(vector(data[8:size])); likeness > c.score {
				c.score, c.line = likeness, max(int(binary.LittleEndian.Uint32(data)), 1)
			}
		}
		if c.line > 0 {
			near = append(near, c)
		}
		return nil
	})
	for _, id := range outdated {
		if err == nil {
			_, err = s.db.Exec("DELETE FROM vectors WHERE file = ? AND model = ?", id, model)
		}
	}
	slices.SortFunc(near, byScore)
	return near, err
}
