package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/hook"
)

// round is one call's pass through the pre_tool_use hooks.
type round struct {
	hooks []hook.Hook
	// base holds the fields that every hook's event shares: the folder, agent, turn and step.
	base abi.Hook
	// state holds each hook's changes to its state. They are journaled only at the end.
	// So a recheck starts from the state before the call, and its changes replace the first ones.
	state [][]event.GuestState
	// stale counts the hooks, from the first, that were given older arguments.
	stale int
}

// withHooks joins steps that consult the hooks into one. It holds the chain
// throughout, so that no other event comes between them.
func (p *pending) withHooks(steps ...step) step {
	return step{steps[0].number, func(ctx context.Context) error {
		p.checkpointed = p.covered(ctx)
		err := p.Hooks.With(ctx, abi.Hook{Event: abi.PreToolUse}, func(ctx context.Context, base abi.Hook, hooks []hook.Hook) error {
			p.round = round{hooks: hooks, base: base, state: make([][]event.GuestState, len(hooks))}
			if err := p.runSteps(ctx, steps...); err != nil {
				return err
			}
			p.keepEarlierState()
			return p.Hooks.Keep(slices.Concat(p.round.state...))
		})
		if err != nil {
			return err
		}
		return p.Hooks.ScreenReasons(ctx, p.decision.Findings)
	}}
}

// keepEarlierState notes the state of each hook that is about to change it.
func (p *pending) keepEarlierState() {
	for i, h := range p.round.hooks {
		if len(p.round.state[i]) == 0 {
			continue
		}
		if p.earlier == nil {
			p.earlier = map[string]map[string]json.RawMessage{}
		}
		p.earlier[h.Name] = p.Hooks.Values(h.Name)
	}
}

func (p *pending) runHooks(ctx context.Context) error {
	r := &p.round
	for i := 0; i < len(r.hooks) && !p.denied(); i++ {
		before := p.args
		r.state[i] = p.consult(ctx, r.hooks[i])
		if !bytes.Equal(before, p.args) {
			r.stale = i + 1
		}
	}
	return nil
}

func (p *pending) recheck(ctx context.Context) error {
	r := &p.round
	r.base.Recheck = true
	for i := 0; i < r.stale && !p.denied(); i++ {
		r.state[i] = p.consult(ctx, r.hooks[i])
	}
	return nil
}

// consult asks one hook, applies its answer to the call, and returns its changes to its state.
func (p *pending) consult(ctx context.Context, h hook.Hook) []event.GuestState {
	ev, base := p.hookEvent(abi.PreToolUse), p.round.base
	ev.Cwd, ev.Agent, ev.Turn, ev.Step, ev.Recheck = base.Cwd, base.Agent, base.Turn, base.Step, base.Recheck
	answer := h.Consult(ctx, ev)
	if answer.Args != nil {
		args, err := p.tool.schema().Canonical(answer.Args)
		switch {
		case err == nil && bytes.Equal(args, p.args):
			answer.Finding = nil // the rewrite changes nothing
		case base.Recheck:
			answer.Finding = h.Finding(event.Deny, "it wants to rewrite the arguments again; rewrites must agree and be idempotent")
		default:
			if err := p.setArgs(answer.Args); err != nil {
				answer = h.Failure(fmt.Errorf("it rewrote the call with bad arguments: %w", err))
			} else {
				p.decision.Args = p.args
			}
		}
	}
	if answer.Finding != nil {
		p.addFinding(*answer.Finding)
	}
	p.reportStep(h.Name, answer.Finding)
	return answer.State
}
