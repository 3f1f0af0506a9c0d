package memory

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/context/search"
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
	recall := func(t *tx) (err error) {
		matches, err = t.recall(ctx, text, limit)
		return err
	}
	err = m.read(ctx, recall)
	if errors.Is(err, errStale) { // a write makes the index again
		err = m.write(ctx, recall)
	}
	return matches, err
}

// Lapsed returns the IDs, among those given, that name no active record.
func (m Memory) Lapsed(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	active := map[string]bool{}
	err := m.read(ctx, func(t *tx) error {
		for _, id := range ids {
			r, err := t.record(ctx, id)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
			active[id] = r.State == Active
		}
		return nil
	})
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return active[id] }), err
}

func (t *tx) recall(ctx context.Context, text string, limit int) (matches []Match, err error) {
	scores, err := t.score(ctx, text)
	if err != nil {
		return nil, err
	}
	ranking := search.Ranking[string]{Limit: limit}
	for id, score := range scores {
		ranking.Add(id, score)
	}
	for _, best := range ranking.Best() {
		r, err := t.record(ctx, best.Document)
		if err != nil {
			return nil, err
		}
		if r.State == Active { // it may have changed since the postings were read
			matches = append(matches, Match{r, best.Score})
		}
	}
	return matches, nil
}

// score returns BM25 by record.
func (t *tx) score(ctx context.Context, text string) (map[string]float64, error) {
	all := search.Collection{LengthBias: search.UsualLengthBias}
	var tokenizer int
	err := t.row(ctx, `SELECT records, length, tokenizer FROM bridle_memory_owners WHERE owner = $1`).Scan(&all.Documents, &all.Length, &tokenizer)
	switch {
	case errors.Is(err, sql.ErrNoRows) || err == nil && all.Documents == 0:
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
		holders := map[string]int{}
		for _, p := range postings {
			holders[p.term]++
		}
		for _, p := range postings {
			scores[p.id] += all.Term(holders[p.term]).Score(p.frequency, p.length)
		}
	}
	return scores, nil
}

type posting struct {
	term, id  string
	frequency float64
	length    int
}

// postings are sorted, so that a record's score is always summed in the same order.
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
			rows[i] = fmt.Sprintf("($1, $%d, $2, %d, $3)", i+4, frequency[term])
			args = append(args, term)
		}
		if err := t.exec(ctx, `INSERT INTO bridle_memory_postings VALUES `+strings.Join(rows, ", "), args...); err != nil {
			return err
		}
	}
	return t.addToTotals(ctx, 1, len(all))
}

func (t *tx) unindex(ctx context.Context, r Record) error {
	if err := t.exec(ctx, `DELETE FROM bridle_memory_postings WHERE owner = $1 AND id = $2`, r.ID); err != nil {
		return err
	}
	return t.addToTotals(ctx, -1, -len(terms.Of(r.Text)))
}

func (t *tx) addToTotals(ctx context.Context, records, length int) error {
	return t.exec(ctx, `UPDATE bridle_memory_owners SET records = records + $2, length = length + $3 WHERE owner = $1`, records, length)
}

func (t *tx) reindex(ctx context.Context) error {
	if err := t.exec(ctx, `DELETE FROM bridle_memory_postings WHERE owner = $1`); err != nil {
		return err
	}
	if err := t.exec(ctx, `UPDATE bridle_memory_owners SET records = 0, length = 0, tokenizer = $2 WHERE owner = $1`, terms.Version); err != nil {
		return err
	}
	active, err := t.records(ctx, "state = $2", Active)
	for _, r := range active {
		if err := t.index(ctx, r); err != nil {
			return err
		}
	}
	return err
}
