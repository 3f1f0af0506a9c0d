package rule

import (
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/workspace"
)

// Hiding returns s with all reading and writing of some absolute paths denied.
// Of a folder that holds the workspace, all else is denied.
func (s *Set) Hiding(origin string, paths []string) *Set {
	narrow := *s
	narrow.rules, narrow.enclosures = slices.Clone(s.rules), slices.Clone(s.enclosures)
	for _, path := range paths {
		encloses := path != s.Workspace.Root && workspace.Within(path, s.Workspace.Root)
		if encloses {
			narrow.enclosures = append(narrow.enclosures, path)
		}
		for _, kind := range []abi.EffectKind{abi.Read, abi.Write} {
			b := bound{Rule: Rule{Verdict: event.Deny, Tool: string(kind), Pattern: Literal(s.Workspace.Name(path)), Origin: origin}}
			if glob := (Glob{Base: filepath.ToSlash(path)}); encloses {
				b.match = func(e abi.Effect) match { return sure(outside(e.Path) && glob.Covers(e.Path)) }
			} else {
				b = bind(b.Rule, s.Workspace, new(workspace.Resolver))
			}
			narrow.rules = append(narrow.rules, b)
		}
	}
	return &narrow
}

// Enclosures returns the hidden folders that hold the workspace, which
// [Set.Globs] leaves out. The OS sandbox shows nothing of them but the way to it.
func (s *Set) Enclosures() []string { return s.enclosures }
