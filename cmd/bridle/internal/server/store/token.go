package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// Owner is who calls, and whose a session is. The zero value is the operator.
type Owner struct {
	Tenant    string `json:"tenant,omitempty"`
	Principal string `json:"principal,omitempty"`
}

// Token describes a token, which is itself not stored.
type Token struct {
	ID string `json:"id"`
	Owner
	Created time.Time `json:"created"`
}

const selectTokens = `SELECT id, tenant, principal, created FROM bridle_server_tokens `

func (t *Token) fields() []any { return []any{&t.ID, &t.Tenant, &t.Principal, sqlrow.Time(&t.Created)} }

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// NewToken makes a token, and returns its secret this once.
func (s *Store) NewToken(ctx context.Context, owner Owner) (t Token, secret string, err error) {
	t = Token{ID: newID()[:8], Owner: owner, Created: sqlrow.Now()}
	secret = "bridle_" + t.ID + "_" + rand.Text()
	err = s.exec(ctx, `INSERT INTO bridle_server_tokens VALUES ($1, $2, $3, $4, $5)`,
		digest(secret), t.ID, t.Tenant, t.Principal, t.Created.UnixMicro())
	return t, secret, err
}

// Authenticate returns the token that has a secret.
func (s *Store) Authenticate(ctx context.Context, secret string) (Token, error) {
	return one(ctx, s.reads, (*Token).fields, selectTokens+`WHERE hash = $1`, digest(secret))
}

// Tokens lists the tokens, the oldest first.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return sqlrow.All(ctx, s.reads, (*Token).fields, selectTokens+`ORDER BY created, id`)
}

// Revoke ends a token.
func (s *Store) Revoke(ctx context.Context, id string) error {
	return s.update(ctx, `DELETE FROM bridle_server_tokens WHERE id = $1`, id)
}
