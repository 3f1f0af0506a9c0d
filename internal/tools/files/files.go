// Package files provides the tools that read, change and search files.
// docs/reference/tools.md describes them.
//
// Each tool has a file of its name, with its arguments and its planner. A planner
// resolves the call's path to a target (target.go), whose effects the gate judges
// before anything is opened. glob and grep share one walk (walk.go). write and edit
// share one way to change a file (replace.go), and write first checks that its
// caller has seen what it would destroy.
package files

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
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

// Change is what a write or an edit would do.
type Change struct {
	Path          string
	Before, After string
}

// Preview returns the change that a call would make, for the person who is asked
// about it, or nil if it is no write or edit.
func Preview(w workspace.Workspace, tool string, raw json.RawMessage) *Change {
	const maxShown = 1 << 20
	var args struct {
		Path, Content string
		Old           string `json:"old_text"`
		New           string `json:"new_text"`
	}
	if tool != "write" && tool != "edit" || json.Unmarshal(raw, &args) != nil {
		return nil
	}
	path, err := w.Resolve(textfile.UnescapeName(args.Path))
	if err != nil {
		return nil
	}
	if tool == "edit" {
		return &Change{path.Real, args.Old, args.New}
	}
	before, err := w.ReadFile(path.Real, maxShown)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		before = []byte("(what is there now cannot be shown: " + err.Error() + ")\n")
	}
	return &Change{path.Real, textfile.Decode(before), args.Content}
}
