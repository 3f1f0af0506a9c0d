package host

import (
	"path/filepath"

	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/confine/dotenv"
	"github.com/bridle/bridle/internal/workspace"
)

// furnish gives a session that has its ID a /tmp, and stand-ins for secret files.
// A sub-agent has its parent's.
func (s *Session) furnish() {
	if s.parent != nil {
		return
	}
	places, w := s.host.places, &s.workspace
	erase.Idle(places, s.ID())
	w.Temp, _ = workspace.Real(filepath.Join(places.Session(s.ID()), "tmp")) // without it, each command has its own
	w.DotFiles = new(workspace.DotFiles)
	secrets := dotenv.NewKeeper(*w, filepath.Join(places.Cache, "secret-files"), func(path string) bool { return s.rules().OpensSecret(path) })
	w.Secrets, s.hooks.Mask = secrets, secrets.Mask
	s.permissions.unbind()
}
