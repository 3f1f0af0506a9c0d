package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// Session describes a stored session.
type Session struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Tenant    string `json:"tenant,omitempty"`
	Principal string `json:"principal,omitempty"`
	// Parent is the session of which this is a sub-agent.
	Parent string `json:"parent,omitempty"`
	// Title is the start of the first prompt.
	Title   string    `json:"title"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Events  int64     `json:"events"`
	// Head is the hash of the last event, in hex. It stands for them all.
	Head string `json:"head"`
}

// Filter picks sessions. An empty field matches all.
type Filter struct {
	// Prefix is the start of an ID. Only it finds the sessions of sub-agents.
	Prefix    string
	Workspace string
	Limit     int
}

// Sessions lists sessions, the one last written to first.
func (s *Store) Sessions(ctx context.Context, f Filter) ([]Session, error) {
	// A stored name has U+FFFD for each byte that is not UTF-8.
	f.Workspace = string([]rune(f.Workspace))
	if !storable(f.Prefix, f.Workspace) {
		return nil, nil
	}
	return s.list(ctx, `id >= $1 AND id < $1 || '~' AND (workspace = $2 OR $2 = '') AND ($1 <> '' OR parent = '')
		ORDER BY updated DESC LIMIT $3`, f.Prefix, f.Workspace, cmp.Or(max(f.Limit, 0), math.MaxInt32))
}

// Session describes one session.
func (s *Store) Session(ctx context.Context, id string) (Session, error) {
	if storable(id) {
		if found, err := s.list(ctx, `id = $1`, id); err != nil {
			return Session{}, err
		} else if len(found) > 0 {
			return found[0], nil
		}
	}
	return Session{}, fmt.Errorf("%w: %q", ErrNotFound, id)
}

// Page lists a tenant's sessions, the newest first, which is an order that
// writes do not change. It leaves out those of sub-agents, those of other
// principals if one is given, and those up to the session after if one is given.
func (s *Store) Page(ctx context.Context, tenant, principal, after string, limit int) ([]Session, error) {
	if !storable(tenant, principal) {
		return nil, nil
	}
	before := int64(math.MaxInt64)
	if after != "" {
		last, err := s.Session(ctx, after)
		if err != nil {
			return nil, err
		} else if last.Tenant != tenant {
			return nil, fmt.Errorf("%w: %q", ErrNotFound, after)
		}
		before = last.Created.UnixMicro()
	}
	return s.list(ctx, `tenant = $1 AND (principal = $2 OR $2 = '') AND parent = '' AND (created, id) < ($3, $4)
		ORDER BY created DESC, id DESC LIMIT $5`, tenant, principal, before, after, limit)
}

func (s *Store) list(ctx context.Context, where string, args ...any) ([]Session, error) {
	return query(ctx, s, func(r *Session) []any {
		head := sqlrow.Scanner(func(hash any) error {
			r.Head = fmt.Sprintf("%x", hash)
			return nil
		})
		return []any{&r.ID, &r.Workspace, &r.Tenant, &r.Principal, &r.Parent, &r.Title, sqlrow.Time(&r.Created), sqlrow.Time(&r.Updated), &r.Events, head}
	}, `SELECT id, workspace, tenant, principal, parent, title, created, updated, last_seq, last_hash FROM bridle_sessions WHERE `+where, args...)
}

// SessionsOfFolder is [Store.Sessions], and also finds the sessions that began in
// the filter's workspace when that folder had another name. It knows them by the
// folder's ID, and looks only among the latest sessions whose own path is gone.
func (s *Store) SessionsOfFolder(ctx context.Context, f Filter, folderID string) ([]Session, error) {
	const searched = 1000
	found, err := s.Sessions(ctx, f)
	if err != nil || f.Workspace == "" || folderID == "" {
		return found, err
	}
	latest, err := s.Sessions(ctx, Filter{Limit: searched})
	if err != nil {
		return nil, err
	}
	for _, other := range latest {
		if f.Limit > 0 && len(found) >= f.Limit && other.Updated.Before(found[f.Limit-1].Updated) {
			break
		}
		listed := slices.ContainsFunc(found, func(own Session) bool { return own.ID == other.ID })
		if !listed && strings.HasPrefix(other.ID, f.Prefix) && s.leftFolder(ctx, other, folderID) {
			found = append(found, other)
			slices.SortStableFunc(found, func(a, b Session) int { return b.Updated.Compare(a.Updated) })
		}
	}
	if f.Limit > 0 {
		found = found[:min(len(found), f.Limit)]
	}
	return found, nil
}

// leftFolder reports whether a session began in a folder that has since been renamed.
func (s *Store) leftFolder(ctx context.Context, session Session, folderID string) bool {
	if _, err := os.Stat(session.Workspace); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	start, err := s.Start(ctx, session.ID)
	return err == nil && start.Terms != nil && start.Terms.FolderID == folderID
}
