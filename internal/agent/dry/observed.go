package dry

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/text/textfile"
)

// NewWrite returns the observed write of a path that is spelt as in an [event.ChangedFile].
func NewWrite(path string) *gate.Write {
	// Only a worktree's repository lies outside the workspace.
	internal := filepath.IsAbs(path) || strings.Contains("/"+path+"/", "/.git/")
	return &gate.Write{Path: textfile.UnescapeName(path), Internal: internal}
}

// JudgeWrites judges what a call that was let through changed without announcing it.
func (s *Session) JudgeWrites(ctx context.Context, d gate.Decision, writes []*gate.Write) {
	s.gate.JudgeWrites(ctx, d, writes)
}

// AskAbout shows the permission_request hooks those of some judged writes whose
// verdict is ask, or also deny if the change is unclear. If a hook blocks the
// question, each of them gets its finding.
func (s *Session) AskAbout(ctx context.Context, d gate.Decision, writes []*gate.Write, unclear bool) {
	asked := slices.DeleteFunc(slices.Clone(writes), func(w *gate.Write) bool {
		return w.Verdict() == event.Allow || w.Verdict() == event.Deny && !unclear
	})
	if len(asked) == 0 {
		return
	}
	change := event.WorkspaceChange{Unclear: unclear}
	for _, w := range asked {
		change.Files = append(change.Files, event.ChangedFile{Path: textfile.EscapeName(w.Path)})
		for _, f := range w.Findings {
			if !slices.ContainsFunc(change.Findings, func(other event.Finding) bool { return SameJudge(f, other) }) {
				change.Findings = append(change.Findings, f)
			}
		}
	}
	if _, block := s.gate.AskAbout(ctx, d, change); block != nil {
		for _, w := range asked {
			w.Findings = append(w.Findings, *block)
		}
	}
}

// SameJudge reports whether two findings are one verdict by one rule, preset or hook.
func SameJudge(a, b event.Finding) bool {
	return a.Verdict == b.Verdict && a.By == b.By && a.Name == b.Name && a.Origin == b.Origin
}

// Observed is what would come of a change to one file.
type Observed struct {
	Path    string        `json:"path"`
	Verdict event.Verdict `json:"verdict"`
	// Announced says that the call names the file after all, so that Verdict is the call's.
	Announced bool            `json:"announced,omitempty"`
	Findings  []event.Finding `json:"findings,omitempty"`
}

// Why says who found what.
func (o Observed) Why() string {
	switch {
	case o.Announced:
		return "the call announces this write, so it was judged with the call"
	case len(o.Findings) == 0:
		return "no rule or hook objects"
	}
	reasons := make([]string, len(o.Findings))
	for i, f := range o.Findings {
		reasons[i] = f.String()
	}
	return strings.Join(reasons, "; ")
}

// CheckObserved says what is wrong with some paths as the files that a call changed.
func CheckObserved(paths []string) error {
	seen := map[string]bool{}
	for _, path := range paths {
		switch {
		case !fs.ValidPath(path) || path == "." || strings.ContainsRune(path, 0):
			return fmt.Errorf(`%q is not a file's path from the top of the workspace; write one like "vendor/x.go", with no "." or ".." and no slash at either end`, path)
		case seen[path]:
			return fmt.Errorf("%q is listed twice", path)
		}
		seen[path] = true
	}
	return nil
}

// Observe supposes that a call ran and changed some files, and returns what would come of each.
func (s *Session) Observe(ctx context.Context, d gate.Decision, paths []string) ([]Observed, error) {
	all := make([]*gate.Write, len(paths))
	for i, path := range paths {
		all[i] = NewWrite(path)
	}
	unannounced := slices.DeleteFunc(slices.Clone(all), func(w *gate.Write) bool { return d.Announces(w.Path) })
	s.JudgeWrites(ctx, d, unannounced)
	s.AskAbout(ctx, d, unannounced, false)
	observed := make([]Observed, len(paths))
	for i, w := range all {
		observed[i] = Observed{Path: paths[i], Verdict: w.Verdict(), Findings: w.Findings}
		if d.Announces(w.Path) {
			observed[i].Verdict, observed[i].Announced = d.Verdict, true
		}
	}
	return observed, context.Cause(ctx)
}
