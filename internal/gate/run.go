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
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/gate/hook"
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
		batch, err := g.together(ctx, calls[:n])
		if results, calls = append(results, batch...), calls[n:]; err != nil {
			return results, err
		}
	}
	return results, context.Cause(ctx)
}

// Judge journals a call and the decision on it, and does not run it.
func (g *Gate) Judge(ctx context.Context, call Call) (event.GateDecision, error) {
	r, err := g.admit(ctx, call)
	if err != nil {
		return event.GateDecision{}, err
	}
	return r.decision, nil
}

// Finish closes a call that [Gate.Judge] let through and that ran elsewhere. Its
// result meets the hooks and is journaled, just as if it had run here.
func (g *Gate) Finish(ctx context.Context, call Call, d event.GateDecision, result abi.ToolResult) (hook.Outcome, error) {
	call.ID = d.ID
	r := &run{
		trial:  &trial{Gate: g, call: call, args: call.Args, plan: Plan{Effects: d.Effects}},
		result: event.ToolResult{ID: call.ID, Tool: call.Tool, Caller: call.Caller, Status: event.Ran, Content: result.Content, IsError: result.IsError},
	}
	if d.Args != nil {
		r.args = d.Args
	}
	return r.close(ctx)
}

func (g *Gate) lookup(call Call) *Tool {
	if i := slices.IndexFunc(g.Tools, func(t *Tool) bool { return t.spec.Name == call.Tool }); i >= 0 && call.Op == nil {
		return g.Tools[i]
	}
	return call.Op
}

func (g *Gate) readsOnly(call Call) bool {
	tool := g.lookup(call)
	return tool != nil && tool.ReadOnly
}

// run is a call that has been judged.
type run struct {
	*trial
	result event.ToolResult
}

// together judges calls one by one, starts each as it passes, and then closes
// them in order.
func (g *Gate) together(ctx context.Context, calls []Call) (results []event.ToolResult, err error) {
	var runs []*run
	var running sync.WaitGroup
	for i := 0; i < len(calls) && err == nil; i++ {
		var r *run
		if r, err = g.admit(ctx, calls[i]); r != nil {
			switch runs = append(runs, r); {
			case r.result.Status != event.Ran:
			case i == len(calls)-1:
				r.execute(ctx) // most calls come alone, and need not wake another thread
			default:
				running.Go(func() { r.execute(ctx) })
			}
		}
	}
	running.Wait()
	for _, r := range runs {
		_, closeErr := r.close(ctx)
		results = append(results, r.result)
		err = cmp.Or(err, closeErr)
	}
	return results, err
}

// admit journals a call and the decision on it. A call with effects is let
// through only once that decision is on the disk.
func (g *Gate) admit(ctx context.Context, call Call) (*run, error) {
	if call.ID == "" {
		call.ID = NewID()
	}
	t := &trial{Gate: g, call: call, tool: g.lookup(call), decision: event.GateDecision{ID: call.ID, Tool: call.Tool}}
	made := event.ToolCall{ID: call.ID, Tool: call.Tool, Caller: call.Caller, Unmetered: call.Op != nil && call.Op.ReadOnly}
	if above := Enclosing(ctx, g.Log); len(above) > 0 {
		made.Parent = above[0].ID
	}
	if Storable(call.Args) {
		made.Args = call.Args
	}
	if err := g.Log.Append(made); err != nil {
		return nil, err
	}
	r := &run{trial: t, result: event.ToolResult{ID: call.ID, Tool: call.Tool, Caller: call.Caller, IsError: true}}
	switch err := t.judge(ctx); {
	case err != nil:
		r.result.Status, r.result.Content = event.NotStarted, NotStarted
		return r, err
	case !t.decision.Runs():
		r.result.Status, r.result.Content = event.Refused, t.refusal()
		return r, nil
	case !t.tool.ReadOnly || g.SyncReads && !made.Unmetered:
		if err := g.Log.Sync(); err != nil {
			return nil, err
		}
	}
	if !t.tool.ReadOnly && g.OnEffect != nil {
		g.OnEffect(call.ID, call.Tool, t.args)
	}
	r.result.Status = event.Ran
	return r, nil
}

// execute is the one place where a tool runs.
func (r *run) execute(ctx context.Context) {
	began := time.Now()
	var result abi.ToolResult
	fault := safecall.Catch(func() error {
		result = r.plan.Run(enter(ctx, r.Gate, r.call))
		if r.plan.Blobs != nil {
			r.result.Blobs = r.plan.Blobs()
		}
		return nil
	})
	if fault != nil {
		result = abi.ToolResult{Content: crashed(fault), IsError: true}
	}
	r.result.Content, r.result.IsError = result.Content, result.IsError
	r.result.DurationMS = time.Since(began).Milliseconds()
}

// close takes a result through the hooks and into the journal.
func (r *run) close(ctx context.Context) (hook.Outcome, error) {
	before, after := r.event(abi.PreToolResult), r.event(abi.PostToolUse)
	before.IsError, after.IsError = r.result.IsError, r.result.IsError
	out, err := r.Hooks.Admit(ctx, hook.Content{
		Source: event.Source{Kind: event.FromTool, Name: r.call.Tool},
		Text:   r.result.Content,
		Blobs:  r.result.Blobs,
		Call:   &hook.Call{Event: before, Result: r.settle},
	})
	if err != nil || r.result.Status != event.Ran {
		return out, err
	}
	after.Text = r.result.Content
	_, err = r.Hooks.Fire(ctx, after)
	return out, err
}

// settle makes the result what the hooks left of it, and returns what the journal keeps.
func (r *run) settle(out hook.Outcome, err error) event.ToolResult {
	switch {
	case err != nil && r.result.Status == event.Ran:
		r.result.Content, r.result.IsError = stopped, true
	case err != nil:
		r.result.Content = NotStarted
	case out.Block != nil:
		r.result.Content, r.result.IsError = Withheld(r.result.Status, *out.Block), true
	default:
		r.result.Content = out.Text
	}
	r.result.Blobs = out.Blobs
	if r.result.Status == event.Ran && r.plan.Seen != nil {
		r.result.File = r.plan.Seen(r.result.Content)
	}
	stored := r.result
	if r.call.Op != nil && !stored.IsError {
		stored.Content, stored.Digest = "", fmt.Sprintf("%x", sha256.Sum256([]byte(stored.Content)))
	}
	return stored
}
