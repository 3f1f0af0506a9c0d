package memory

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/context/search/terms"
)

// batch bounds the terms of one statement.
const batch = 200

var errStale = errors.New("another version of the tokenizer made the index")

// Match is a record that was recalled.
type Match struct {
	Record
	// Score is BM25, over the owner's active records.
	Score float64
}

// Recall returns up to limit active records that share a term with a text, the best first.
func (m Memory) Recall(ctx context.Context, text string, limit int) (matches []Match, err error) {
	search := func(t *tx) (err error) {
		matches, err = t.search(ctx, text, limit)
		return err
	}
	if err = m.read(ctx, search); errors.Is(err, errStale) {
		err = m.write(ctx, search)
	}
	return matches, err
}

// Lapsed returns those of some IDs that are not those of active records.
func (m Memory) Lapsed(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	lapsed := slices.Clone(ids)
	err := m.read(ctx, func(t *tx) error {
		for _, id := range ids {
			if r, err := t.record(ctx, id); r.State == Active {
				lapsed = slices.DeleteFunc(lapsed, func(other string) bool { return other == id })
			} else if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		return nil
	})
	return lapsed, err
}

func (t *tx) search(ctx context.Context, text string, limit int) (matches []Match, err error) {
	scores, err := t.score(ctx, text)
	if err != nil {
		return nil, err
	}
	best := slices.SortedFunc(maps.Keys(scores), func(a, b string) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	for _, id := range best[:min(len(best), limit)] {
		r, err := t.record(ctx, id)
		if err != nil {
			return nil, err
		}
		if r.State == Active { // it may have changed since the postings were read
			matches = append(matches, Match{r, scores[id]})
		}
	}
	return matches, nil
}

type posting struct {
	term, id          string
	frequency, length float64
}

// score returns BM25 by record.
func (t *tx) score(ctx context.Context, text string) (map[string]float64, error) {
	var records, length float64
	var tokenizer int
	switch err := t.row(ctx, `SELECT records, length, tokenizer FROM bridle_memory_owners WHERE owner = $1`).Scan(&records, &length, &tokenizer); {
	case errors.Is(err, sql.ErrNoRows) || err == nil && records == 0:
		return nil, nil
	case err != nil:
		return nil, err
	case tokenizer != terms.Version:
		return nil, errStale
	}
	scores := map[string]float64{}
	for some := range slices.Chunk(terms.Query(text), batch) {
		postings, err := t.postings(ctx, some)
		if err != nil {
			return nil, err
		}
		holders := map[string]float64{}
		for _, p := range postings {
			holders[p.term]++
		}
		for _, p := range postings {
			scores[p.id] += terms.Rarity(holders[p.term], records) * terms.Worth(p.frequency, p.length*records/length, terms.LengthBias)
		}
	}
	return scores, nil
}

func (t *tx) postings(ctx context.Context, of []string) ([]posting, error) {
	marks, args := make([]string, len(of)), make([]any, len(of))
	for i, term := range of {
		marks[i], args[i] = fmt.Sprint("$", i+2), term
	}
	return query(ctx, t, func(p *posting) []any { return []any{&p.term, &p.id, &p.frequency, &p.length} },
		`SELECT term, id, frequency, length FROM bridle_memory_postings WHERE owner = $1 AND term IN (`+strings.Join(marks, ", ")+`) ORDER BY term, id`, args...)
}

// index adds a record to the postings, which hold the active records alone.
func (t *tx) index(ctx context.Context, r Record) error {
	all, frequency := terms.Of(r.Text), map[string]int{}
	for _, term := range all {
		frequency[term]++
	}
	for some := range slices.Chunk(slices.Sorted(maps.Keys(frequency)), batch) {
		rows, args := make([]string, len(some)), []any{r.ID, len(all)}
		for i, term := range some {
			rows[i], args = fmt.Sprintf("($1, $%d, $2, %d, $3)", i+4, frequency[term]), append(args, term)
		}
		if err := t.exec(ctx, `INSERT INTO bridle_memory_postings VALUES `+strings.Join(rows, ", "), args...); err != nil {
			return err
		}
	}
	return t.count(ctx, 1, len(all))
}

func (t *tx) unindex(ctx context.Context, r Record) error {
	if err := t.exec(ctx, `DELETE FROM bridle_memory_postings WHERE owner = $1 AND id = $2`, r.ID); err != nil {
		return err
	}
	return t.count(ctx, -1, -len(terms.Of(r.Text)))
}

func (t *tx) count(ctx context.Context, records, length int) error {
	return t.exec(ctx, `UPDATE bridle_memory_owners SET records = records + $2, length = length + $3 WHERE owner = $1`, records, length)
}

func (t *tx) reindex(ctx context.Context) error {
	active, err := t.records(ctx, "state = $2", Active)
	if err == nil {
		err = t.exec(ctx, `DELETE FROM bridle_memory_postings WHERE owner = $1`)
	}
	if err == nil {
		err = t.exec(ctx, `UPDATE bridle_memory_owners SET records = 0, length = 0, tokenizer = $2 WHERE owner = $1`, terms.Version)
	}
	for _, r := range active {
		if err == nil {
			err = t.index(ctx, r)
		}
	}
	return err
}
