package gate

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/hook"
)

// round is a trial's time with the pre_tool_use hooks.
type round struct {
	hooks []hook.Hook
	// stamp says where in the session the call is.
	stamp abi.Hook
	// state holds each hook's changes. They are kept only at the end, so a recheck
	// starts from the state before the call, and replaces what the first pass did.
	state [][]event.GuestState
	// stale counts the hooks, from the first, that were given older arguments.
	stale int
}

// withHooks makes one step of some that consult the hooks, so that no other
// event comes between them.
func (t *trial) withHooks(steps ...step) step {
	return step{steps[0].number, func(ctx context.Context) error {
		err := t.Hooks.With(ctx, abi.Hook{Event: abi.PreToolUse}, func(ctx context.Context, stamp abi.Hook, hooks []hook.Hook) error {
			t.round = round{hooks: hooks, stamp: stamp, state: make([][]event.GuestState, len(hooks))}
			if err := t.take(ctx, steps...); err != nil {
				return err
			}
			return t.Hooks.Keep(slices.Concat(t.round.state...))
		})
		if err != nil {
			return err
		}
		return t.Hooks.ScreenReasons(ctx, t.decision.Findings)
	}}
}

func (t *trial) runHooks(ctx context.Context) error {
	r := &t.round
	for i := 0; i < len(r.hooks) && !t.denied(); i++ {
		before := t.args
		if r.state[i] = t.consult(ctx, r.hooks[i]); !bytes.Equal(before, t.args) {
			r.stale = i + 1
		}
	}
	return nil
}

func (t *trial) recheck(ctx context.Context) error {
	r := &t.round
	r.stamp.Recheck = true
	for i := 0; i < r.stale && !t.denied(); i++ {
		r.state[i] = t.consult(ctx, r.hooks[i])
	}
	return nil
}

// consult takes one hook's answer into the trial, and returns its state.
func (t *trial) consult(ctx context.Context, h hook.Hook) []event.GuestState {
	ev, stamp := t.event(abi.PreToolUse), t.round.stamp
	ev.Cwd, ev.Agent, ev.Turn, ev.Step, ev.Recheck = stamp.Cwd, stamp.Agent, stamp.Turn, stamp.Step, stamp.Recheck
	answer := h.Consult(ctx, ev)
	if answer.Args != nil {
		args, err := t.tool.schema().Canonical(answer.Args)
		switch {
		case err == nil && bytes.Equal(args, t.args):
			answer.Finding = nil
		case stamp.Recheck:
			answer.Finding = h.Finding(event.Deny, "it wants to rewrite the arguments again; rewrites must agree and be idempotent")
		default:
			if err := t.adopt(answer.Args); err != nil {
				answer = h.Failure(fmt.Errorf("it rewrote the call with bad arguments: %w", err))
			} else {
				t.decision.Args = t.args
			}
		}
	}
	if answer.Finding != nil {
		t.find(*answer.Finding)
	}
	t.show(h.Name, answer.Finding)
	return answer.State
}
