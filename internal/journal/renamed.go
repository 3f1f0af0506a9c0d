package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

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
