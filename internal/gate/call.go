package gate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
)

// Call is a request to use a tool.
type Call struct {
	ID, Tool string
	// Args need not be valid.
	Args []byte
	// Caller is empty for the model.
	Caller string
	// Approved answers an ask in advance. It lifts no deny.
	Approved bool
	// Answered, if not nil, narrows Approved to the asking findings that it accepts.
	Answered func(event.Finding) bool
	// Grant, if not nil, must also accept the call's effects.
	Grant func([]abi.Effect) error
	// Op, if not nil, is called in place of the named tool, as for a guest's own read or fetch.
	// The journal keeps only the digest of its result.
	Op *Tool
	// Command, if set, says that the call is a connection, and names the command or the
	// server that makes it. Such a call does not count towards the budget.
	Command string
}

// Storable reports whether args can stand as JSON inside an event, where they
// are nested a little deeper.
func Storable(args []byte) bool {
	return json.Valid(args) && json.Valid(slices.Concat([]byte("[[[["), args, []byte("]]]]")))
}

// NewID returns a call ID that no other call has.
func NewID() string { return "call_" + strings.ToLower(rand.Text()[:16]) }

// Running is a call that is under way. A tool finds its own in its context.
type Running struct {
	ID, Tool string
	// Caller is empty for the model.
	Caller string
	// Gate takes the calls that the tool itself makes.
	Gate    *Gate
	outer   *Running
	changed changedFiles
}

type runningKey struct{}

func enter(ctx context.Context, g *Gate, call Call) context.Context {
	return context.WithValue(ctx, runningKey{}, &Running{ID: call.ID, Tool: call.Tool, Caller: call.Caller, Gate: g, outer: Current(ctx)})
}

// Within returns ctx as if it had been made within the call of another context.
func Within(ctx, call context.Context) context.Context {
	return context.WithValue(ctx, runningKey{}, Current(call))
}

// Current returns the innermost call within which ctx was made, or nil.
func Current(ctx context.Context) *Running {
	r, _ := ctx.Value(runningKey{}).(*Running)
	return r
}

// Enclosing returns the calls of one session within which ctx was made, the
// innermost first.
func Enclosing(ctx context.Context, session *journal.Log) (calls []*Running) {
	for r := Current(ctx); r != nil; r = r.outer {
		if r.Gate.Log == session {
			calls = append(calls, r)
		}
	}
	return calls
}

// Progress reports a line on how the current call is getting on. It is for
// people, and is not journaled.
func Progress(ctx context.Context, text string) {
	if r := Current(ctx); r != nil && r.Gate.OnProgress != nil {
		r.Gate.OnProgress(r.ID, text)
	}
}
