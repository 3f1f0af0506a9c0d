// Package gate decides whether a call may run, and runs it. Every effect
// passes through it, whoever makes the call.
//
// The seven steps of a decision are below. [Gate.Do] is the way in: it journals
// each call, has it judged, runs it, and takes its result through the hooks.
// What a call changes without announcing it is judged afterwards, in observed.go.
package gate

import (
	"context"

	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/rule"
)

// Gate guards one set of tools. It is safe for concurrent use.
type Gate struct {
	Tools []*Tool
	// Rules returns the rules as they are now.
	Rules     func() *rule.Set
	Hooks     *hook.Chain
	Approvers []Approver
	// Budget says whether a call that has been counted may still run.
	Budget func() error
	Log    *journal.Log
	// SyncReads makes a call that only reads wait for the disk too. A turn that
	// goes on after a crash needs that, or it could start the call again.
	SyncReads bool
	// Watcher, if set, keeps checkpoints around the calls that do more than read.
	Watcher Watcher
	// OnProgress, if set, gets what running calls report.
	OnProgress func(call, text string)
	// OnEffect, if set, is told of a call that does more than read, just before it runs.
	OnEffect func(call, tool string, args []byte)
	// OnStep, if set, is shown each call's way through the steps.
	OnStep func(Step)
}

// judge takes a call through the seven steps. A step can only add findings,
// and the verdict is the strictest of them, so no step can undo another.
func (p *pending) judge(ctx context.Context) error {
	if err := p.runSteps(ctx,
		step{1, p.validate},   // Check the arguments, and put them in canonical form.
		step{2, p.applyRules}, // Judge the call as it was made.
		p.withHooks(
			step{3, p.runHooks}, // Run the hooks, each on the arguments that the last one left.
			step{4, p.recheck},  // After a rewrite, show them the final arguments.
		),
		step{5, p.applyRules}, // Judge the final arguments.
		step{6, p.checkpoint}, // Ask if the call could not be undone.
		step{6, p.ask},        // On ask, have an approver decide.
		step{7, p.confirm},    // Check the rules, the budget and cancellation again.
	); err != nil {
		return err
	}
	return p.Log.Append(p.decision)
}

type step struct {
	number int
	run    func(context.Context) error
}

// runSteps runs steps in order. A deny ends them.
func (p *pending) runSteps(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if p.denied() {
			break
		}
		p.step = s.number
		if err := s.run(ctx); err != nil {
			return err
		}
	}
	return nil
}
