// Package program is the tool with which the model batches calls and filters
// their results in JavaScript. The script runs in the Wasm sandbox, and each of
// its calls passes the gate.
package program

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

const (
	name      = "program"
	maxSource = 256 << 10
)

type arguments struct {
	Source  string          `json:"source,omitempty"`
	Path    string          `json:"path,omitempty" description:"A saved script, in place of source."`
	Inputs  json.RawMessage `json:"inputs,omitempty"`
	Allowed []string        `json:"allowed_tools" description:"The tools that the script calls."`
}

// task is what runner.js is given.
type task struct {
	Source string          `json:"source"`
	Inputs json.RawMessage `json:"inputs,omitempty"`
	// Seed starts Math.random.
	Seed [4]int32 `json:"seed"`
}

// tool runs one session's scripts.
type tool struct {
	*Engine
	session *guest.Session
}

// Tool returns the tool for a session.
func (e *Engine) Tool(session *guest.Session) *gate.Tool {
	t := tool{e, session}
	description := fmt.Sprintf("Run JavaScript that makes up to %d tool calls and filters their results, when you need only a little of much output. "+
		"Define `async function run(ctx, inputs)`; `await ctx.tool(name, args)` gives {content, is_error}. "+
		"You see only what run returns. There are no modules or timers, and no files or network but through tools.", e.limits.Calls)
	return gate.BuiltIn(name, description, gate.Traits{}, t.plan)
}

func (t tool) plan(rules *rule.Set, args arguments) (gate.Plan, error) {
	var plan gate.Plan
	var saved string
	switch {
	case (args.Source == "") == (args.Path == ""):
		return plan, errors.New("give either source or path")
	case len(args.Source) > maxSource:
		return plan, fmt.Errorf("the script is over the limit of %d KiB; pass data in inputs, or read it with a tool", maxSource>>10)
	case slices.Contains(args.Allowed, name):
		return plan, errNested
	case args.Path != "":
		path, err := confine.Resolve(rules, args.Path)
		if err != nil {
			return plan, err
		}
		plan.Effects, saved = path.Effects(abi.Read), path.Real
	}
	plan.Run = func(ctx context.Context) (result abi.ToolResult) {
		var err error
		if saved != "" {
			args.Source, err = readScript(rules.Workspace, saved)
		}
		if err == nil {
			result, err = t.run(ctx, args)
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return abi.ToolResult{Content: "The script was cancelled, and stopped. The calls that it had made are not undone.", IsError: true}
		case err != nil:
			return abi.ToolResult{Content: "The script failed: " + explain(err), IsError: true}
		}
		return result
	}
	return plan, nil
}

var errNested = errors.New("a script cannot start another")

func readScript(w workspace.Workspace, path string) (string, error) {
	data, err := w.ReadFile(path, maxSource)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("there is no file %s", w.Name(path))
	case err == nil && textfile.Garbled(data):
		err = fmt.Errorf("%s is %s", w.Name(path), textfile.Garbling)
	}
	return textfile.Decode(data), err
}

func (t tool) run(ctx context.Context, args arguments) (abi.ToolResult, error) {
	outer := gate.Enclosing(ctx, gate.Current(ctx).Gate.Log)[1:]
	if slices.ContainsFunc(outer, func(r *gate.Running) bool { return r.Tool == name }) {
		return abi.ToolResult{}, errNested
	}
	engine, err := t.get(ctx)
	if err != nil {
		return abi.ToolResult{}, err
	}
	message, err := json.Marshal(task{Source: args.Source, Inputs: args.Inputs, Seed: [4]int32{rand.Int32(), rand.Int32(), rand.Int32(), rand.Int32()}})
	if err != nil {
		return abi.ToolResult{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	calls := 0
	result, err := t.session.RunTool(ctx, engine, abi.ToolCall{Name: name, Args: message}, func(tool string) (grant error) {
		calls++
		if calls > t.limits.Calls {
			stop(fmt.Errorf("it tried more than %d calls; the first %[1]d were made", t.limits.Calls))
		}
		if !slices.ContainsFunc(args.Allowed, func(pattern string) bool { return rule.MatchName(pattern, tool) }) {
			return fmt.Errorf("%.80q is not in allowed_tools", tool)
		}
		return nil
	})
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	return result, err
}

//go:embed runner.js
var runner []byte

// Engine is the guest that runs scripts, for all sessions of an agent.
// It is loaded at the first script, since most sessions run none.
type Engine struct {
	limits recipe.Program
	loader guest.Loader
	spec   recipe.Guest
	// slot holds the guest, or nil until it has loaded. Whoever loads it keeps
	// the slot empty meanwhile.
	slot chan *guest.Guest
}

// NewEngine loads nothing yet.
func NewEngine(loader guest.Loader, limits recipe.Program) *Engine {
	e := &Engine{limits, loader, recipe.Guest{
		Name: name, Origin: "[program]", JS: true, Code: &recipe.Source{Name: "runner.js", Data: runner}, Config: json.RawMessage("{}"),
		Grants: abi.Grants{Clock: true},
		Limits: recipe.GuestLimits{Time: limits.Time, Memory: int64(limits.Memory)},
	}, make(chan *guest.Guest, 1)}
	e.slot <- nil
	return e
}

// get returns the guest. A load that fails or is cancelled is tried again next time.
func (e *Engine) get(ctx context.Context) (g *guest.Guest, err error) {
	select {
	case g = <-e.slot:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { e.slot <- g }()
	if g == nil {
		g, err = e.loader.Load(ctx, e.spec)
	}
	return g, err
}

// explain words a failure without the runner, of which the script's author knows nothing.
func explain(err error) string {
	text := regexp.MustCompile(`^runner\.js[:\d]* `).ReplaceAllString(err.Error(), "")
	return regexp.MustCompile(`^guest "`+name+`"`).ReplaceAllString(text, "it")
}
