package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/recipe"
)

// askForTrust shows a workspace's recipe that would keep the host from opening,
// and asks what to do. It reports whether to go on without trusting it.
func (a *app) askForTrust(ctx context.Context, s site, opts host.Options) (untrusted bool, _ error) {
	doubt := a.doubt(ctx, s, opts)
	if doubt == nil {
		return opts.Untrusted, nil
	}
	a.stderr.warn(doubt.Reason())
	edits := doubt.Edits()
	for _, edit := range edits {
		a.showEdit(edit)
	}
	if !doubt.Missing {
		yes, err := a.confirm(ctx, "Trust "+s.recipePath()+", and the files that it names?")
		if err != nil {
			return false, err
		}
		if yes {
			return false, a.trustAsShown(s, edits)
		}
	}
	yes, err := a.confirm(ctx, "Go on without it, this time?")
	if err == nil && !yes {
		err = exit.With(exit.Usage, doubt)
	}
	return yes, err
}

// doubt returns what a host would say against the workspace's recipe, or nil.
// The terminal reports any other fault itself.
func (a *app) doubt(ctx context.Context, s site, opts host.Options) *recipe.UntrustedError {
	if opts.Untrusted {
		return nil
	}
	r, err := a.loadRules(s)
	if err != nil || r.Untrusted == nil {
		return nil
	}
	// A resumed session may have a recipe of its own, which only a host can tell.
	h, err := host.Open(ctx, opts)
	if err == nil {
		_ = h.Close() // it has written nothing
	}
	doubt, _ := errors.AsType[*recipe.UntrustedError](err)
	return doubt
}

// showEdit shows a new file whole, and a changed one as a diff.
func (a *app) showEdit(edit recipe.Edit) {
	a.stderr.heading(render.Line(strings.TrimSpace(edit.Name + " " + edit.Remark)))
	text := edit.After
	if edit.Remark == "" && edit.Before != "" {
		_, text, _ = strings.Cut(udiff.Unified("trusted", "now", edit.Before, edit.After), "+++ now\n")
	}
	for line := range strings.Lines(text) {
		// Every control character is spelt out, so that the file can hide none of itself.
		line = render.Line(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		a.stderr.rows(render.Row{Mark: render.MarkSpeech, Tone: render.Plain, Text: line})
	}
}

// trustAsShown trusts the recipe, unless a file has changed while the person read it.
func (a *app) trustAsShown(s site, shown []recipe.Edit) error {
	r, err := a.loadRules(s)
	if err != nil {
		return err
	}
	if r.Untrusted != nil && !slices.Equal(r.Untrusted.Edits(), shown) {
		return exit.Usagef("%s has changed since it was shown, and is not trusted; start bridle again", recipe.FileName)
	}
	_, err = a.trustWorkspace(s)
	return err
}
