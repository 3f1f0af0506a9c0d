package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// target is the file or folder that a call names.
type target struct {
	workspace.Path
	rules *rule.Set
}

func resolve(rules *rule.Set, path string) (target, error) {
	p, err := confine.Resolve(rules, path)
	return target{p, rules}, err
}

// plan is the plan of a call that has the given kinds of effect on t.
func (t target) plan(run func(context.Context) (string, error), kinds ...abi.EffectKind) gate.Plan {
	var effects []abi.Effect
	for _, kind := range kinds {
		effects = append(effects, t.Effects(kind)...)
	}
	// A file named .git tells git where to find its configuration, so to write
	// one is to set that. No rule could name it without covering every .git folder.
	if slices.Contains(kinds, abi.Write) && strings.EqualFold(filepath.Base(t.Real), ".git") {
		effects = append(effects, abi.Effect{Kind: abi.Write, Path: t.rules.Workspace.Name(filepath.Join(t.Real, "config"))})
	}
	return gate.Plan{Effects: effects, Run: func(ctx context.Context) abi.ToolResult {
		var text string
		err := ctx.Err()
		if err == nil {
			text, err = run(ctx)
		}
		if err != nil {
			text = t.explain(err)
		}
		return abi.ToolResult{Content: strings.ToValidUTF8(text, "\ufffd"), IsError: err != nil}
	}}
}

// explain says what went wrong, in the terms of the call.
func (t target) explain(err error) string {
	var errno syscall.Errno
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return "The call was cancelled."
	case errors.Is(err, fs.ErrNotExist):
		return t.String() + " does not exist." + t.hint()
	case errors.Is(err, syscall.ENOTDIR):
		return t.String() + ": a part of the path is a file, not a folder."
	case errors.Is(err, workspace.ErrNotRegular):
		return t.String() + " is a folder, pipe, socket or device, not a file."
	case errors.Is(err, workspace.ErrChanged):
		err = workspace.ErrChanged
	case errors.As(err, &errno):
		err = errno
	}
	return fmt.Sprintf("%s: %v", t, err)
}

// String returns the path as the model should spell it.
func (t target) String() string { return t.show("") }

// show spells a path under t: relative to the working folder, unless it lies
// outside the workspace.
func (t target) show(rel string) string {
	w := t.rules.Workspace
	name := filepath.FromSlash(path.Join(t.Effects(abi.Read)[0].Path, rel))
	if w.Temp != "" && workspace.Within(workspace.TempName, name) {
		name = confine.TempInSandbox(w) + strings.TrimPrefix(name, workspace.TempName)
	} else if !filepath.IsAbs(name) {
		name, _ = filepath.Rel(w.Dir, filepath.Join(w.Root, name)) // both lie under the root
	}
	return textfile.EscapeName(filepath.ToSlash(name))
}

// entered returns t with the rules that hold inside it, once the gate has let
// a read of it through.
func (t target) entered() target {
	return target{t.Path, t.rules.Approved(t.Effects(abi.Read))}
}

// readable reports whether the rules allow reading a path under t, both as it
// is spelt and where it lies.
func (t target) readable(rel string) bool {
	reads := t.Effects(abi.Read)
	for i := range reads {
		reads[i].Path = path.Join(reads[i].Path, rel)
	}
	reads[len(reads)-1].Path = t.rules.Workspace.Name(filepath.Join(t.Real, rel))
	return allowed(t.rules, reads)
}

func allowed(rules *rule.Set, effects []abi.Effect) bool {
	return !slices.ContainsFunc(effects, func(e abi.Effect) bool { return rules.JudgeEffect(e).Verdict != event.Allow })
}

// open opens t, which is either a file or a folder.
func (t target) open() (file *os.File, dir *os.Root, err error) {
	dir, err = t.rules.Workspace.OpenDir(t.Real, false)
	if !errors.Is(err, syscall.ENOTDIR) {
		return nil, dir, err
	}
	const tries = 5 // a save may replace the file just as it is opened
	for range tries {
		file, err = t.rules.Workspace.Open(t.Real)
		if !errors.Is(err, workspace.ErrChanged) {
			break
		}
	}
	return file, nil, err
}

// hint suggests a path that exists, and that the rules allow reading, for one
// that does not exist. It returns a sentence with a space before it, or "".
func (t target) hint() string {
	w := t.rules.Workspace
	candidates := []string{t.respell(t.Real)}
	if rel, err := filepath.Rel(w.Dir, t.Real); err == nil {
		candidates = append(candidates, filepath.Join(w.Root, rel))
	}
	for _, candidate := range candidates {
		near, err := resolve(t.rules, candidate)
		if candidate == "" || err != nil || !allowed(t.rules, near.Effects(abi.Read)) {
			continue
		}
		if file, dir, err := near.open(); err == nil {
			if dir != nil {
				dir.Close()
			} else {
				file.Close()
			}
			return fmt.Sprintf(" Did you mean %s?", near)
		}
	}
	return ""
}

// respell replaces each missing part of a real path with the nearest readable
// name in its folder. It returns "" if a part has none.
func (t target) respell(path string) string {
	w := t.rules.Workspace
	if path == w.Root || path == filepath.Dir(path) {
		return path
	}
	parent, name := t.respell(filepath.Dir(path)), filepath.Base(path)
	if parent == "" {
		return ""
	}
	dir, err := w.OpenDir(parent, false)
	if err != nil {
		return ""
	}
	defer dir.Close()
	if _, err := dir.Lstat(name); err == nil {
		return filepath.Join(parent, name)
	}
	entries, _ := fs.ReadDir(dir.FS(), ".") // a folder that cannot be listed gives no hint
	var names []string
	for _, entry := range entries {
		if allowed(t.rules, []abi.Effect{{Kind: abi.Read, Path: w.Name(filepath.Join(parent, entry.Name()))}}) {
			names = append(names, entry.Name())
		}
	}
	if near := suggest.Nearest(name, names); near != "" {
		return filepath.Join(parent, near)
	}
	if i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(stem(other), stem(name)) }); i >= 0 {
		return filepath.Join(parent, names[i])
	}
	return ""
}

// stem is a name without its extension.
func stem(name string) string {
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		return name[:dot]
	}
	return name
}
