// Package files provides the tools that read, change and search files.
// docs/reference/tools.md describes them.
//
// Each tool has a file of its name, with its arguments and its planner. A planner
// resolves the call's path to a target (target.go), whose effects the gate judges
// before anything is opened. glob and grep share one walk (walk.go). write and edit
// share one way to change a file (replace.go), and write first checks that its
// caller has seen what it would destroy (seen.go).
package files

import (
	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
)

// Tools returns read, write, edit, glob and grep, for the session with the given state.
func Tools(state *fold.State) []*gate.Tool {
	write := func(rules *rule.Set, args writeArgs) (gate.Plan, error) { return planWrite(state, rules, args) }
	edit := func(rules *rule.Set, args editArgs) (gate.Plan, error) { return planEdit(state, rules, args) }
	reads := gate.Traits{ReadOnly: true, Always: []abi.EffectKind{abi.Read}}
	return []*gate.Tool{
		gate.BuiltIn("read", readDescription, reads, planRead),
		gate.BuiltIn("write", writeDescription, gate.Traits{Always: []abi.EffectKind{abi.Write}}, write),
		gate.BuiltIn("edit", editDescription, gate.Traits{Always: []abi.EffectKind{abi.Read, abi.Write}}, edit),
		gate.BuiltIn("glob", globDescription, reads, planGlob),
		gate.BuiltIn("grep", grepDescription, reads, planGrep),
	}
}
