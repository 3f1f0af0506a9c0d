// Package changes keeps the promise that every change to the workspace is judged, and
// can be undone, whichever program made it. Package confine/checkpoint finds the changes
// and restores files. docs/reference/checkpoints.md describes both.
//
// [Watcher.Around] runs each call between checkpoints, and judge.go decides what stays.
// history.go takes turns back, and commands.go offers that to people.
package changes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/confine/dotenv"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// Watcher is the [gate.Watcher] of one session, or of one sub-agent.
type Watcher struct {
	feature.Parts
	// Checkpoints are those of the topmost session.
	Checkpoints *checkpoint.Session
	// Agent is the ID of the sub-agent's session, or "".
	Agent string
	// NewGate returns a gate with the session's rules and hooks.
	NewGate func() gate.Gate
	// Protects says whether the built-in asks are lifted for a change, or gives the
	// reason for one that no pattern makes. The text of each version is read on demand.
	Protects func(c checkpoint.Change, text func(checkpoint.Version) string) (harmless bool, ask string)

	mu sync.Mutex
	// untold is what the model is to hear at its next step.
	untold []string
}

// Feature judges the changes that belong to no call. It must be closed after the
// features that run jobs and servers.
func (w *Watcher) Feature() feature.Feature {
	f := feature.Feature{Commands: commands(w)}
	if w.Checkpoints == nil {
		return f
	}
	f.BeforeStep = func(ctx context.Context, turn *feature.Turn) error {
		return cmp.Or(w.settle(ctx, turn.Gate, asking), w.tell(ctx))
	}
	f.BeforeRequest = func(context.Context, *feature.Turn) error {
		if w.Rules().Preset > rule.ReadOnly {
			w.Checkpoints.Prepare()
		}
		return nil
	}
	f.MayEnd = func(ctx context.Context, turn *feature.Turn) (string, error) {
		return "", w.settle(ctx, turn.Gate, asking)
	}
	f.Close = func() error {
		g := w.NewGate()
		_ = w.settle(context.Background(), &g, closing) // what is not recorded stays marked, for the next process
		return nil
	}
	return f
}

// announced returns the paths in the workspace that some effects write.
func announced(effects []abi.Effect) (paths []string) {
	for _, e := range effects {
		if e.Kind == abi.Write && !rule.Leaves(e) && !strings.HasPrefix(e.Path, workspace.TempName+"/") {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// Checkpoint implements [gate.Watcher].
func (w *Watcher) Checkpoint(ctx context.Context, plan gate.Plan) error {
	paths := announced(plan.Effects)
	if !plan.Opaque && paths == nil {
		return nil
	}
	if err := w.Checkpoints.Checkpoint(ctx, paths); err != nil {
		return err
	}
	if n := w.Checkpoints.LeftOut(); n > 0 {
		w.Warn(event.Notice{Source: gate.Checkpoint, Text: "A checkpoint copies at most 1 GiB, so the largest files here are not covered, and changes to them cannot be undone."})
	}
	exposed := w.Checkpoints.Exposed(ctx, plan.Destroys, plan.Cleans)
	if len(exposed) == 0 {
		return nil
	}
	what := textfile.EscapeName(exposed[0])
	if len(exposed) > 1 {
		what += fmt.Sprintf(" and %d more files", len(exposed)-1)
	}
	return fmt.Errorf("this would destroy %s, which no checkpoint covers, so it could not be undone", what)
}

// Whole implements [gate.Watcher].
func (w *Watcher) Whole(ctx context.Context, onlyTracked bool) bool {
	if w.Checkpoints.Checkpoint(ctx, nil) != nil {
		return false
	}
	if onlyTracked {
		return w.Checkpoints.CoversTracked(ctx)
	}
	return len(w.Checkpoints.Exposed(ctx, []string{w.Workspace.Root}, nil)) == 0
}

// Around implements [gate.Watcher].
func (w *Watcher) Around(ctx context.Context, g *gate.Gate, d gate.Decision, plan gate.Plan, run func()) (event.WorkspaceChange, error) {
	call := checkpoint.Call{ID: d.ID, Tool: d.Tool, Announced: announced(plan.Effects), Opaque: plan.Opaque, Shields: plan.Shields}
	if call.Opaque {
		call.Args = d.Final
	} else if call.Announced == nil {
		run()
		return event.WorkspaceChange{}, nil
	}
	// While somebody was asked, the person may have gone on working.
	window, err := w.Checkpoints.Open(ctx, call, d.Approval == nil)
	if window == nil {
		return event.WorkspaceChange{}, err
	}
	if slices.ContainsFunc(d.Findings, func(f event.Finding) bool { return f.By == event.ByHost && f.Name == gate.Checkpoint }) {
		err = nil // it has been approved without one
	}
	if err == nil {
		run()
	}
	// What a call has done is judged even if the turn has been stopped.
	if failure := window.Close(context.WithoutCancel(ctx)); failure != nil {
		w.Warn(event.Notice{Source: gate.Checkpoint, Text: "What a call changed could not be found, so it was not judged: " + failure.Error()})
	}
	j := w.newJudgement(ctx, g, d, window)
	j.ofCall(ctx)
	return j.finish(), err
}

// Lasting tells the watcher of a job or a server, whose end is to be reported.
func (w *Watcher) Lasting(id, tool string, args json.RawMessage, shields func(path string) bool) (ended func()) {
	if w.Checkpoints == nil {
		return func() {}
	}
	return w.Checkpoints.Lasting(checkpoint.Call{ID: id, Tool: tool, Args: args, Agent: w.Agent, Shields: shields})
}

// occasion is when the changes that belong to no call are judged.
type occasion int

const (
	// asking is during a turn, when an approver can be asked.
	asking occasion = iota
	// undoing is before an undo. The person is there, and only hears of them.
	undoing
	closing
)

// settle judges the changes that belong to no running call. Its error ends the turn.
func (w *Watcher) settle(ctx context.Context, g *gate.Gate, when occasion) error {
	pending, err := w.Checkpoints.Pending(ctx, w.Agent)
	for _, window := range pending {
		d := gate.Decision{GateDecision: event.GateDecision{ID: window.ID, Tool: window.Tool}, Final: window.Args}
		if d.Final == nil {
			d.Final = json.RawMessage("{}")
		}
		if !window.Opaque {
			for _, path := range window.Announced {
				d.Effects = append(d.Effects, abi.Effect{Kind: abi.Write, Path: path})
			}
		}
		j := w.newJudgement(ctx, g, d, window)
		switch {
		case window.Unclear():
			err = cmp.Or(err, j.ofUnclear(ctx, when))
		case when == asking:
			j.ofCall(ctx)
		default:
			nobody := *g
			nobody.Approvers = nil
			j.gate = &nobody
			j.ofCall(ctx)
		}
		if text := gate.PutBack(j.finish()); text != "" {
			w.mu.Lock()
			w.untold = append(w.untold, text)
			w.mu.Unlock()
		}
	}
	if errors.Is(err, feature.ErrUnfinished) {
		w.Tighten()
	}
	return err
}

func (w *Watcher) tell(ctx context.Context) error {
	w.mu.Lock()
	text := strings.Join(w.untold, "\n")
	w.untold = nil
	w.mu.Unlock()
	if text == "" {
		return nil
	}
	_, err := w.Hooks.Admit(ctx, hook.Content{Source: surface.Source{Kind: surface.FromFeature, Name: feature.SourcePrefix + "changes"}, Text: text})
	return err
}

// hides reports whether the model may not read a file of the workspace.
func hides(rules *rule.Set, name string) bool {
	w := rules.Workspace
	absolute := w.From(w.Root, "./"+name)
	if dotenv.IsSecretName(path.Base(name)) && !rules.OpensSecret(absolute) {
		return true // it may have gone, with its stand-in
	}
	_, secret := w.StandIn(absolute)
	return secret || rules.JudgeEffect(abi.Effect{Kind: abi.Read, Path: name}).Verdict != event.Allow
}
