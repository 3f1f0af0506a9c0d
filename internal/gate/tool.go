package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/gate/schema"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// Plan is what a call would do.
type Plan struct {
	// Effects are all that the rules must judge. A tool that finds its files
	// as it goes, as a search does, also asks the rules about each of them.
	Effects []abi.Effect
	// Run does it. A failure is a result. It returns soon after ctx ends.
	Run func(ctx context.Context) abi.ToolResult
	// Blobs, if set, returns the parts of Run's result that are not text.
	Blobs func() []event.Blob
	// Seen, if set, says what the caller knows of a file after Run. It gets the
	// result's text exactly as the caller will, after every hook and mask.
	Seen func(content string) *event.FileSeen

	// Opaque says that the call may change files that its effects do not name, as a
	// command does. Whatever changes while it runs is judged afterwards.
	Opaque bool
	// Confined says that it runs in the OS sandbox.
	Confined bool
	// Shields, if set, reports whether the OS sandbox keeps the call from changing an
	// absolute path. It may be called at any time once Run has been.
	Shields func(path string) bool
	// Destroys lists absolute paths that the call plainly deletes or overwrites, with
	// all under them. Under those in Cleans it deletes what git neither tracks nor ignores.
	Destroys, Cleans []string
}

// TextPlan is the plan of a call that has no effects to judge. Its result is the
// text that run returns, or else the error.
func TextPlan(run func(context.Context) (string, error)) Plan {
	return Plan{Run: func(ctx context.Context) abi.ToolResult {
		text, err := run(ctx)
		if err != nil {
			return abi.ToolResult{Content: err.Error(), IsError: true}
		}
		return abi.ToolResult{Content: text}
	}}
}

// Planner says what a call would do, and does none of it. The gate may plan a
// call several times, and runs only the last plan. An error is read by the
// model before the rules have spoken, so it must reveal nothing of any file.
type Planner[Args any] func(rules *rule.Set, args Args) (Plan, error)

// Traits tell the gate how to treat a tool's calls.
type Traits struct {
	// ReadOnly says that no call changes anything, so that calls may run side
	// by side and need no sync before them.
	ReadOnly bool
	// Guest names the guest that the tool comes from, if it is not Bridle's own.
	Guest string
	// Always lists the kinds of effect that every call has.
	Always []abi.EffectKind
}

// Tool is something that can be called. Its planner is sealed inside it, so
// that nothing but the gate can run it.
type Tool struct {
	Traits
	spec   abi.ToolSpec
	schema func() *schema.Schema
	plan   Planner[json.RawMessage]
}

// NewTool makes a tool whose valid arguments decode into Args.
func NewTool[Args any](spec abi.ToolSpec, traits Traits, plan Planner[Args]) (*Tool, error) {
	compiled, err := schema.Compile(spec.InputSchema)
	if err != nil {
		return nil, fmt.Errorf("tool %q: %w", spec.Name, err)
	}
	return newTool(spec, traits, func() *schema.Schema { return compiled }, plan), nil
}

func newTool[Args any](spec abi.ToolSpec, traits Traits, compiled func() *schema.Schema, plan Planner[Args]) *Tool {
	return &Tool{Traits: traits, spec: spec, schema: compiled, plan: func(rules *rule.Set, raw json.RawMessage) (Plan, error) {
		var args Args
		if err := json.Unmarshal(raw, &args); err != nil {
			return Plan{}, err
		}
		var made Plan
		err := safecall.Catch(func() (err error) {
			made, err = plan(rules, args)
			return err
		})
		return made, err
	}}
}

// Name is the name in the tool's [Tool.Spec].
func (t *Tool) Name() string { return t.spec.Name }

// Spec describes the tool to the model.
func (t *Tool) Spec() abi.ToolSpec {
	spec := t.spec
	spec.InputSchema = t.schema().JSON()
	return spec
}

// Effects returns what a call with valid arguments would do.
func (t *Tool) Effects(rules *rule.Set, args json.RawMessage) ([]abi.Effect, error) {
	plan, err := t.plan(rules, args)
	return plan.Effects, err
}

// WithPlanner returns a tool that takes t's arguments, and has another planner.
func (t *Tool) WithPlanner(plan Planner[json.RawMessage]) *Tool {
	return &Tool{Traits: t.Traits, spec: t.spec, schema: t.schema, plan: plan}
}

// Judge returns the mildest finding that the rules leave for the tool's calls.
func (t *Tool) Judge(rules *rule.Set) event.Finding { return rules.JudgeAny(t.spec.Name, t.Always) }

// BuiltIn makes one of Bridle's own tools. Its schema comes from the struct
// Args, as [schema.For] describes:
//
//	type readArgs struct {
//		Path  string `json:"path" minLength:"1"`
//		Limit int    `json:"limit,omitempty" minimum:"0" description:"Number of lines"`
//	}
//
// The schema is derived at its first use, once for each type, so a tool is
// cheap to make. That use panics if Args or its tags are wrong.
func BuiltIn[Args any](name, description string, traits Traits, plan Planner[Args]) *Tool {
	derive, _ := derivations.LoadOrStore(reflect.TypeFor[Args](), sync.OnceValue(func() *schema.Schema {
		derived, err := schema.For[Args]()
		if err != nil {
			panic(fmt.Errorf("tool %q: %w", name, err))
		}
		return derived
	}))
	return newTool(abi.ToolSpec{Name: name, Description: description}, traits, derive.(func() *schema.Schema), plan)
}

// derivations maps a type of arguments to the function that returns its schema.
var derivations sync.Map

// SeenWhole is what [Plan.Seen] returns for a caller that knows all of a file,
// given the file's real path and content.
func SeenWhole(w workspace.Workspace, path string, data []byte) *event.FileSeen {
	seen := &event.FileSeen{Path: SeenPath(w, path), SHA256: SeenDigest(data)}
	if total := textfile.LineCount(textfile.Decode(data)); total > 0 {
		seen.Lines = []event.LineRange{{First: 1, Last: total}}
	}
	return seen
}

// SeenPath is the name under which an [event.FileSeen] records a real path.
func SeenPath(w workspace.Workspace, path string) string { return textfile.EscapeName(w.Name(path)) }

// SeenDigest is how an [event.FileSeen] records a file's content.
func SeenDigest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
