package guest

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/sandbox"
)

// visit is one call of a guest. During init, or with a stub, it has no session.
type visit struct {
	guest   *Guest
	session *Session
	hook    bool
	// gate takes the guest's calls. A hook makes none.
	gate *gate.Gate
	// mayCall, if set, takes the place of the tools grant.
	mayCall func(tool string) error
	// written holds the state that the guest has put, until the call succeeds.
	written map[string]json.RawMessage
	// answers holds the outcomes of the ops that are done once.
	answers map[string]func() (json.RawMessage, error)
	// named holds the sessions that the user's message names, once the guest has asked for one.
	named map[string]bool
	// watch is nil unless the guest is asked again when its files change.
	watch Watch
	// stub, if set, answers in place of the session.
	stub  func(abi.Request) abi.Response
	log   log
	spent [len(allowances)]int
	stop  context.CancelCauseFunc
}

func (s *Session) newVisit(g *Guest, through *gate.Gate) *visit {
	v := &visit{guest: g, session: s, gate: through}
	if s.Log != nil {
		v.log.show = func(line string) { s.Log(g.Name, line) }
	}
	return v
}

// run runs the guest's Wasm with the visit as its host.
func (v *visit) run(ctx context.Context, wasm func(context.Context, sandbox.Host) ([]byte, error)) ([]byte, error) {
	inner, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	v.stop = stop
	reply, err := wasm(inner, sandbox.Host{Call: v.serve, Log: v.log.write})
	if overdrawn, ok := errors.AsType[*sandbox.LimitError](context.Cause(inner)); ok && ctx.Err() == nil {
		return nil, overdrawn
	}
	return reply, err
}

// Run is one run of a guest's code, as package host describes it.
type Run struct {
	Guest, Role, Name string
	CallID            string
	Began             time.Time
	Duration          time.Duration
	Failed            bool
}

// timed runs a guest's code, and tells the session how long that took.
func timed[In, Out any](ctx context.Context, v *visit, run Run, handle handler[In, Out], in In) (Out, error) {
	if v.session.OnRun == nil {
		return handle(ctx, v, in)
	}
	run.Guest, run.Began = v.guest.Name, time.Now()
	if within := gate.Current(ctx); run.CallID == "" && within != nil {
		run.CallID = within.ID
	}
	out, err := handle(ctx, v, in)
	run.Duration, run.Failed = time.Since(run.Began), err != nil
	v.session.OnRun(run)
	return out, err
}
