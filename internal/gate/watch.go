package gate

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/safecall"
)

// Watcher keeps checkpoints, and sees what calls really change.
type Watcher interface {
	// Checkpoint makes the workspace's present state durable. Its error says why
	// a call with that plan could not be undone.
	Checkpoint(context.Context, Plan) error
	// Whole reports whether checkpoints cover all that matters in the workspace, or with onlyTracked all that git tracks.
	Whole(ctx context.Context, onlyTracked bool) bool
	// Around calls run, has what changed meanwhile judged, and journals that. It returns
	// the event, which is empty if nothing changed. An error says that run was not called.
	Around(ctx context.Context, g *Gate, d Decision, plan Plan, run func()) (event.WorkspaceChange, error)
}

// watches reports whether the call itself can change files. One that only makes
// other calls, as a script does, is covered by their checkpoints.
func (p *pending) watches() bool {
	return p.Watcher != nil && (p.plan.Opaque || slices.ContainsFunc(p.plan.Effects, func(e abi.Effect) bool { return e.Kind == abi.Write }))
}

// covered reports whether hooks may take it that the call can be undone. If it plainly
// cannot, step 6 asks. But a word that is not yet known may name any file, and git may
// overwrite any that it tracks.
func (p *pending) covered(ctx context.Context) bool {
	if !p.plan.Opaque || p.Watcher == nil {
		return false
	}
	unknown := slices.ContainsFunc(p.plan.Effects, func(e abi.Effect) bool { return len(e.Unknown) > 0 })
	git := slices.ContainsFunc(p.plan.Effects, func(e abi.Effect) bool { return len(e.Argv) > 0 && path.Base(e.Argv[0]) == "git" })
	return !unknown && !git || p.Watcher.Whole(ctx, !unknown)
}

func (p *pending) checkpoint(ctx context.Context) error {
	if !p.watches() {
		return nil
	}
	if err := p.Watcher.Checkpoint(ctx, p.plan); err != nil && ctx.Err() == nil {
		p.checkpointed = false
		p.addFinding(event.Finding{Verdict: event.Ask, By: event.ByHost, Name: Checkpoint, Reason: err.Error()})
	}
	return nil
}

// Checkpoint is the name of the finding with which the host asks about a call that could not be undone.
const Checkpoint = "checkpoint"

// run is the one place where a tool runs. It does so between checkpoints, and adds to its result which files changed.
func (p *pending) run(ctx context.Context) (result abi.ToolResult) {
	ctx = enter(ctx, p.Gate, p.call)
	running := Current(ctx)
	run := func() {
		fault := safecall.Catch(func() error {
			result = p.plan.Run(ctx)
			if p.plan.Blobs != nil {
				p.result.Blobs = p.plan.Blobs()
			}
			return nil
		})
		if fault != nil {
			result = abi.ToolResult{Content: crashed(fault), IsError: true}
		}
	}
	var change event.WorkspaceChange
	if p.watches() {
		var err error
		change, err = p.Watcher.Around(ctx, p.Gate, p.decided(), p.plan, run)
		if err != nil {
			return abi.ToolResult{Content: "Not run: " + err.Error(), IsError: true}
		}
	} else {
		run()
	}
	// A script may parse what its calls return, so their changes are told with its own result.
	var notes []string
	running.outer.noteChanges(change)
	if p.plan.Opaque {
		running.changed.add(change)
	}
	if p.call.Caller == "" {
		notes = append(notes, running.changed.note())
	}
	if refusal := PutBack(change); refusal != "" {
		notes = append(notes, "["+refusal+"]")
		result.IsError = true
	}
	for _, note := range append(notes, discardedNote(change)) {
		if note != "" {
			result.Content = strings.TrimRight(result.Content, "\n") + "\n" + note
		}
	}
	return result
}

// noteChanges tells a call, and those around it, what a call within it changed.
func (r *Running) noteChanges(change event.WorkspaceChange) {
	for ; r != nil; r = r.outer {
		r.changed.add(change)
	}
}

// changedFiles collects the changes that stay, for a note to the model.
type changedFiles struct {
	mu    sync.Mutex
	named []string
	more  int
}

// maxNamed is how many files a note names.
const maxNamed = 20

func (c *changedFiles) add(change event.WorkspaceChange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.more += change.More
	for _, f := range change.Files {
		text := string(f.Kind) + " " + f.Path
		if f.From != "" {
			text = "renamed " + f.From + " to " + f.Path
		}
		switch {
		case f.PutBack || slices.Contains(c.named, text):
		case len(c.named) < maxNamed:
			c.named = append(c.named, text)
		default:
			c.more++
		}
	}
}

func (c *changedFiles) note() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.named) == 0 {
		return ""
	}
	return "[Files changed: " + andMore(c.named, c.more) + ".]"
}

func andMore(names []string, more int) string {
	if more == 0 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(names, ", "), more)
}

// Paths names those of some files that fit, briefly. It returns "" if there are none.
func Paths(files []event.ChangedFile, fits func(event.ChangedFile) bool) string {
	var names []string
	for _, f := range files {
		if fits(f) {
			names = append(names, f.Path)
		}
	}
	shown := min(len(names), maxNamed)
	return andMore(names[:shown], len(names)-shown)
}

// PutBack says which changes were refused, and why. It returns "" if none were.
func PutBack(change event.WorkspaceChange) string {
	var sentences []string
	back := Paths(change.Files, func(f event.ChangedFile) bool { return f.PutBack })
	switch {
	case change.Reversed != "":
		sentences = append(sentences, "All that this call changed was put back, because "+change.Reversed+".")
	case back != "":
		sentences = append(sentences, "Put back as it was: "+back+".")
	case len(change.Left) == 0:
		return ""
	}
	for _, left := range change.Left[:min(len(change.Left), maxNamed)] {
		sentences = append(sentences, "Could not put back "+left.Path+": "+left.Reason+".")
	}
	allowed := change.Approval != nil && change.Approval.Outcome == event.AllowedOnce
	var why []string
	for _, f := range change.Findings {
		if !f.Audit && (f.Verdict == event.Deny || f.Verdict == event.Ask && !allowed) {
			why = append(why, f.String())
		}
	}
	if len(why) > 0 {
		sentences = append(sentences, "Why: "+strings.Join(why, "; ")+".")
	}
	if change.Approval != nil && !allowed {
		sentences = append(sentences, unapproved(change.Approval))
	} else if len(why) > 0 {
		sentences = append(sentences, sameForEveryTool)
	}
	return strings.Join(sentences, " ")
}

func discardedNote(change event.WorkspaceChange) string {
	lost := Paths(change.Files, func(f event.ChangedFile) bool { return f.Discarded })
	if lost == "" {
		return ""
	}
	return "[This discarded uncommitted work of the user's in " + lost + ". Tell the user, who can bring it back with /undo.]"
}
