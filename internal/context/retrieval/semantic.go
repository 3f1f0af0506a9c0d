package retrieval

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/text/clip"
)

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
