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
