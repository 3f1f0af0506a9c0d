package rule

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
)

// OpensSecret reports whether the rules let the model read the secret file at an
// absolute path. That takes an allow rule which names the file, as read(.env)
// does. One that merely covers its folder is not enough.
func (s *Set) OpensSecret(file string) bool {
	e := abi.Effect{Kind: abi.Read, Path: s.Workspace.Name(file)}
	return slices.ContainsFunc(s.rules, func(r bound) bool {
		name := path.Base(r.Pattern)
		names := strings.Contains(strings.ToLower(name), ".env") || name == filepath.Base(file)
		return names && r.Verdict == event.Allow && r.Tool == string(abi.Read) && r.match(e) == yes
	}) && s.JudgeEffect(e).Verdict == event.Allow
}

// changesSecret reports whether an effect writes a file of which the model sees only a stand-in.
func (s *Set) changesSecret(e abi.Effect) bool {
	if e.Kind != abi.Write || s.Workspace.Secrets == nil {
		return false
	}
	_, secret := s.Workspace.StandIn(filepath.FromSlash(absolute(e.Path, s.Workspace)))
	return secret
}
