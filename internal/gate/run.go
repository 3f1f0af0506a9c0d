package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal/surface"
)

const (
	// maxParallel bounds how many calls that only read run at once.
	maxParallel = 10
	// maxDepth bounds how deeply calls nest.
	maxDepth = 8
)

// Do judges and runs calls, and returns their results in order. Neighbours
// that only read run side by side; any other call is judged and run alone. A
// refusal or a tool's failure is a result. An error means that ctx has ended
// or the journal has failed; calls that were not reached then have no result.
func (g *Gate) Do(ctx context.Context, calls ...Call) ([]event.ToolResult, error) {
	if g.Hooks.Inside(ctx) {
		return nil, errors.New("a hook cannot make calls")
	}
	if len(Enclosing(ctx, g.Log)) >= maxDepth {
		return nil, fmt.Errorf("calls are nested more than %d deep", maxDepth)
	}
	var results []event.ToolResult
	for len(calls) > 0 {
		if ctx.Err() != nil {
			return results, context.Cause(ctx)
		}
		n := 1
		for n < min(len(calls), maxParallel) && g.readsOnly(calls[0]) && g.readsOnly(calls[n]) {
			n++
		}
		batch, err := g.runBatch(ctx, calls[:n])
		results = append(results, batch...)
		if err != nil {
			return results, err
		}
		calls = calls[n:]
	}
	return results, context.Cause(ctx)
}

// Judge journals a call and the decision on it, and does not run it.
func (g *Gate) Judge(ctx context.Context, call Call) (Decision, error) {
	p, err := g.decide(ctx, call)
	if err != nil {
		return Decision{}, err
	}
	return p.decided(), nil
}

// Finish closes a call that [Gate.Judge] let through and that ran elsewhere. Its
// result meets the hooks and is journaled, just as if it had run here.
func (g *Gate) Finish(ctx context.Context, call Call, d Decision, result abi.ToolResult) (hook.Outcome, error) {
	call.ID = d.ID
	p := g.newPending(call)
	p.args, p.plan = call.Args, Plan{Effects: d.Effects, Opaque: d.opaque, Confined: d.confined}
	if d.Args != nil {
		p.args = d.Args
	}
	p.result.Status, p.result.Content, p.result.IsError = event.Ran, result.Content, result.IsError
	return p.close(ctx)
}

func (g *Gate) lookup(call Call) *Tool {
	i := slices.IndexFunc(g.Tools, func(tool *Tool) bool { return tool.spec.Name == call.Tool })
	if call.Op == nil && i >= 0 {
		return g.Tools[i]
	}
	return call.Op
}

func (g *Gate) readsOnly(call Call) bool {
	tool := g.lookup(call)
	return tool != nil && tool.ReadOnly
}

// runBatch judges calls one by one, starts each as it passes, and then closes
// them in order.
func (g *Gate) runBatch(ctx context.Context, calls []Call) (results []event.ToolResult, err error) {
	var batch []*pending
	var running sync.WaitGroup
	for i := 0; i < len(calls) && err == nil; i++ {
		var p *pending
		p, err = g.decide(ctx, calls[i])
		if p == nil {
			break
		}
		batch = append(batch, p)
		switch {
		case p.result.Status != event.Ran:
		case i == len(calls)-1:
			p.execute(ctx) // most calls come alone, and need not wake another thread
		default:
			running.Go(func() { p.execute(ctx) })
		}
	}
	running.Wait()
	for _, p := range batch {
		_, closeErr := p.close(ctx)
		results = append(results, p.result)
		err = cmp.Or(err, closeErr)
	}
	return results, err
}

// decide journals a call and the decision on it. A call with effects is let
// through only once that decision is on the disk. Unless decide returns nil, the
// call needs closing, also after an error.
func (g *Gate) decide(ctx context.Context, call Call) (*pending, error) {
	if call.ID == "" {
		call.ID = NewID()
	}
	p := g.newPending(call)
	made := event.ToolCall{ID: call.ID, Tool: call.Tool, Caller: call.Caller, Unmetered: call.Op != nil && call.Op.ReadOnly || call.Command != ""}
	if above := Enclosing(ctx, g.Log); len(above) > 0 {
		made.Parent = above[0].ID
	}
	if Storable(call.Args) {
		made.Args = call.Args
	}
	if err := g.Log.Append(made); err != nil {
		return nil, err
	}
	switch err := p.judge(ctx); {
	case err != nil:
		p.result.Status, p.result.Content = event.NotStarted, NotStarted
		return p, err
	case !p.decision.Runs():
		p.result.Status, p.result.Content = event.Refused, p.refusal()
		return p, nil
	case !p.tool.ReadOnly || g.SyncReads && !made.Unmetered:
		if err := g.Log.Sync(); err != nil {
			return nil, err
		}
	}
	if !p.tool.ReadOnly && g.OnEffect != nil {
		g.OnEffect(call.ID, call.Tool, p.args)
	}
	p.result.Status = event.Ran
	return p, nil
}

func (p *pending) execute(ctx context.Context) {
	began := time.Now()
	result := p.run(ctx)
	p.result.Content, p.result.IsError = result.Content, result.IsError
	p.result.DurationMS = time.Since(began).Milliseconds()
}

// close takes a result through the hooks and into the journal.
func (p *pending) close(ctx context.Context) (hook.Outcome, error) {
	before, after := p.hookEvent(abi.PreToolResult), p.hookEvent(abi.PostToolUse)
	before.IsError, after.IsError = p.result.IsError, p.result.IsError
	out, err := p.Hooks.Admit(ctx, hook.Content{
		Source: surface.Source{Kind: surface.FromTool, Name: p.call.Tool},
		Text:   p.result.Content,
		Blobs:  p.result.Blobs,
		Call:   &hook.Call{Event: before, Result: p.applyOutcome},
	})
	if err != nil || p.result.Status != event.Ran {
		return out, err
	}
	after.Text = p.result.Content
	_, err = p.Hooks.Fire(ctx, after)
	return out, err
}

// applyOutcome makes the result what the hooks left of it, and returns what the journal keeps.
func (p *pending) applyOutcome(out hook.Outcome, err error) event.ToolResult {
	switch {
	case err != nil && p.result.Status == event.Ran:
		p.result.Content, p.result.IsError = stopped, true
	case err != nil:
		p.result.Content = NotStarted
	case out.Block != nil:
		p.result.Content, p.result.IsError = Withheld(p.result.Status, *out.Block), true
	default:
		p.result.Content = out.Text
	}
	p.result.Blobs = out.Blobs
	if p.result.Status == event.Ran && p.plan.Seen != nil {
		p.result.File = p.plan.Seen(p.result.Content)
	}
	stored := p.result
	if p.call.Op != nil && !stored.IsError {
		stored.Content, stored.Digest = "", fmt.Sprintf("%x", sha256.Sum256([]byte(stored.Content)))
	}
	return stored
}
