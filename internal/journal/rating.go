package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// ErrConflict says that a rating has changed since it was read.
var ErrConflict = errors.New("the rating has changed since it was read; list it again")

// Rating is a person's opinion of one of the model's messages. Ratings stand
// beside the events, since one can be changed and taken back. An export holds this JSON.
type Rating struct {
	Session string    `json:"session"`
	Message int64     `json:"message"`
	Score   int       `json:"score"`
	Note    string    `json:"note,omitempty"`
	Version int64     `json:"version"`
	Updated time.Time `json:"updated"`
}

// Ratings lists a session's ratings in the order of their messages.
func (s *Store) Ratings(ctx context.Context, session string) ([]Rating, error) {
	if _, err := s.Start(ctx, session); err != nil {
		return nil, err
	}
	return query(ctx, s, func(r *Rating) []any {
		return []any{&r.Session, &r.Message, &r.Score, &r.Note, &r.Version, sqlrow.Time(&r.Updated)}
	}, `SELECT session, message, score, note, version, updated FROM bridle_ratings WHERE session = $1 AND NOT deleted ORDER BY message`, session)
}

// PutRating stores a rating if the stored one has r.Version, or if there is none
// and that is 0. It returns the rating with its new version.
func (s *Store) PutRating(ctx context.Context, r Rating) (_ Rating, err error) {
	var kinds []string
	if storable(r.Session) {
		kinds, err = query(ctx, s, sqlrow.Only[string], `SELECT type FROM bridle_events WHERE session = $1 AND seq = $2`, r.Session, r.Message)
	}
	if err != nil {
		return r, err
	}
	if len(kinds) == 0 || kinds[0] != (event.AssistantMessage{}).Type() {
		return r, fmt.Errorf("event %d of session %q is not a message of the model's", r.Message, r.Session)
	}
	r.Updated = sqlrow.Now()
	statement := `UPDATE bridle_ratings SET score = $4, note = $5, updated = $6, version = version + 1
		WHERE session = $1 AND message = $2 AND version = $3 AND NOT deleted RETURNING version`
	if r.Version == 0 {
		// The session may have been erased since the check above.
		statement = `INSERT INTO bridle_ratings AS r SELECT id, $2, $4, $5, $3 + 1, $6, FALSE FROM bridle_sessions WHERE id = $1
			ON CONFLICT (session, message) DO UPDATE SET score = $4, note = $5, updated = $6, version = r.version + 1, deleted = FALSE WHERE r.deleted RETURNING version`
	}
	r.Version, err = s.changeRating(ctx, r, statement, r.Score, s.engine.exact(r.Note), r.Updated.UnixMicro())
	return r, err
}

// DeleteRating removes a rating if the stored one has r.Version.
func (s *Store) DeleteRating(ctx context.Context, r Rating) error {
	_, err := s.changeRating(ctx, r, `UPDATE bridle_ratings SET score = 0, note = '', deleted = TRUE
		WHERE session = $1 AND message = $2 AND version = $3 AND NOT deleted RETURNING version`)
	return err
}

// changeRating runs a statement that begins with a rating's session, message and
// version as arguments, and returns the version that it leaves.
func (s *Store) changeRating(ctx context.Context, r Rating, statement string, more ...any) (int64, error) {
	if !storable(r.Session) {
		return r.Version, ErrConflict
	}
	versions, err := query(ctx, s, sqlrow.Only[int64], statement, append([]any{r.Session, r.Message, r.Version}, more...)...)
	if len(versions) == 0 {
		return r.Version, cmp.Or(err, ErrConflict)
	}
	return versions[0], nil
}
