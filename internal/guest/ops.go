package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// refusal is the error of a request that a grant or the gate did not permit.
type refusal string

func (r refusal) Error() string { return string(r) }

// absence is the error of a request for something that is not there.
type absence string

func (a absence) Error() string { return string(a) }
func (absence) Unwrap() error   { return fs.ErrNotExist }

func lacks(grant string) error {
	return refusal("the guest's recipe entry lacks grants = { " + grant + " }")
}

// serve answers one request of the guest.
func (v *visit) serve(ctx context.Context, raw []byte) []byte {
	var r abi.Request
	var response abi.Response
	switch err := json.Unmarshal(raw, &r); {
	case err != nil:
		response = respond(nil, err)
	case r.Op == abi.OpLog:
		v.log.write(r.Text)
		response = respond(json.RawMessage("null"), v.spend(logBytes, len(r.Text)))
	case v.hook && (r.Op == abi.OpTool || r.Op == abi.OpHTTP):
		response = respond(nil, refusal("a hook makes no tool or HTTP calls"))
	case v.stub != nil:
		response = v.stub(r)
	case v.session == nil:
		response = respond(nil, refusal("during init, a guest can only log"))
	default:
		response = respond(v.do(ctx, r))
	}
	// A file is paid for as it is read, whatever the hooks then make of it.
	if r.Op != abi.OpTool && r.Op != abi.OpHTTP && r.Op != abi.OpRead {
		_ = v.spend(answerBytes, len(response.OK)) // a guest that overdraws is stopped
	}
	reply, _ := json.Marshal(response) // OK is JSON that was made or checked here
	return reply
}

func respond(value json.RawMessage, err error) abi.Response {
	switch _, refused := errors.AsType[refusal](err); {
	case err == nil:
		return abi.Response{OK: value}
	case refused:
		return abi.Response{Error: err.Error(), Code: abi.Refused}
	case errors.Is(err, fs.ErrNotExist):
		return abi.Response{Error: err.Error(), Code: abi.NotFound}
	}
	return abi.Response{Error: err.Error()}
}

// do holds every op that needs a grant, and that grant.
func (v *visit) do(ctx context.Context, r abi.Request) (json.RawMessage, error) {
	grants := v.guest.Grants
	switch r.Op {
	case abi.OpStateGet, abi.OpStatePut:
		if !grants.State {
			return nil, lacks("state = true")
		} else if r.Op == abi.OpStatePut {
			return json.RawMessage("null"), v.put(r.Key, r.Value)
		}
		return json.Marshal(v.values()[r.Key])
	case abi.OpClock:
		if !grants.Clock {
			return nil, lacks("clock = true")
		}
		now := time.Now()
		return json.Marshal(abi.Clock{Time: now.Format(time.RFC3339), UnixMS: now.UnixMilli()})
	case abi.OpEnv:
		return marshal(v.env(r.Name))
	case abi.OpRead:
		return v.watching(r.Path, func() (json.RawMessage, error) { return marshal(v.file(ctx, abi.OpRead, readFile, r.Path)) })
	case abi.OpList:
		return v.watching(r.Path, func() (json.RawMessage, error) { return marshal(v.list(ctx, r.Path)) })
	case abi.OpHTTP:
		return marshal(v.http(ctx, r))
	case abi.OpTool:
		return marshal(v.tool(ctx, r))
	case abi.OpGitStatus:
		if !grants.Git {
			return nil, lacks("git = true")
		}
		return v.once(r.Op, "", func() (json.RawMessage, error) { return marshal(gitStatus(ctx, v.session.Rules())) })
	case abi.OpTmuxLocation:
		if !grants.Tmux {
			return nil, lacks("tmux = true")
		}
		return v.once(r.Op, "", func() (json.RawMessage, error) { return marshal(tmuxLocation(ctx, v.session.Rules().Workspace)) })
	case abi.OpSessionRead:
		if err := v.mayReadSession(r.ID); err != nil {
			return nil, err
		} else if v.session.Store == nil {
			return nil, absence("there are no other sessions here")
		}
		return v.once(r.Op, r.ID, func() (json.RawMessage, error) { return marshal(v.session.snapshot(ctx, r.ID)) })
	case abi.OpMemoryPropose:
		return marshal(v.propose(ctx, r.Text))
	}
	return nil, fmt.Errorf("unknown op %.40q", r.Op)
}

// once does a costly op once in a call. The wait for it does not count against
// the guest's time, so a guest that asked in a loop would hold up the session.
func (v *visit) once(op abi.Op, subject string, do func() (json.RawMessage, error)) (json.RawMessage, error) {
	key := string(op) + " " + subject
	if v.answers == nil {
		v.answers = map[string]func() (json.RawMessage, error){}
	}
	if v.answers[key] == nil {
		v.answers[key] = sync.OnceValues(do)
	}
	return v.answers[key]()
}

func marshal[T any](value T, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (v *visit) env(name string) (string, error) {
	if !slices.Contains(v.guest.Grants.Env, name) {
		return "", lacks(fmt.Sprintf("env = [%q]", name))
	}
	if slices.ContainsFunc(v.guest.Credentials, func(c recipe.Credential) bool { return c.Env == name }) {
		return "", refusal(name + " is a credential, which only the host sees")
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", fmt.Errorf("the variable %s: %w", name, fs.ErrNotExist)
	}
	return value, nil
}

func (v *visit) tool(ctx context.Context, r abi.Request) (abi.ToolResult, error) {
	var refused error
	if v.mayCall != nil {
		refused = v.mayCall(r.Name)
	} else if !slices.ContainsFunc(v.guest.Grants.Tools, func(pattern string) bool { return rule.MatchName(pattern, r.Name) }) {
		refused = lacks(fmt.Sprintf("tools = [%q]", r.Name))
	}
	result, err := v.call(ctx, gate.Call{Tool: r.Name, Args: r.Args, Grant: func([]abi.Effect) error { return refused }})
	return abi.ToolResult{Content: result.Content, IsError: result.IsError}, err
}

// call takes a call of the guest's through the gate.
func (v *visit) call(ctx context.Context, call gate.Call) (event.ToolResult, error) {
	call.Caller = v.guest.Name
	results, err := v.gate.Do(ctx, call)
	if err != nil {
		return event.ToolResult{}, err
	}
	if results[0].Status == event.Ran {
		return results[0], nil
	}
	// Reads have an allowance of their own, and mayCall counts for itself.
	if v.mayCall == nil && (call.Op == nil || !call.Op.ReadOnly) {
		err = cmp.Or(v.spend(refusedCalls, 1), v.spend(refusedBytes, len(call.Tool)+len(call.Args)))
	}
	return event.ToolResult{}, cmp.Or[error](err, refusal(results[0].Content))
}

func allow(kind abi.EffectKind, pattern string) rule.Rule {
	return rule.Rule{Verdict: event.Allow, Tool: string(kind), Pattern: pattern}
}

// granted returns the check that the read and http grants cover some effects.
func (v *visit) granted() func([]abi.Effect) error {
	grants := rule.NewSet(v.session.Rules().Workspace, rule.ReadOnly, false, v.guest.grantRules)
	return func(effects []abi.Effect) error {
		for _, e := range effects {
			if _, ok := grants.Match(e); !ok {
				return refusal(fmt.Sprintf("its %s grant does not cover %s", e.Kind, rule.Describe(e)))
			}
		}
		return nil
	}
}

// Refuse returns the error by which [Session.Propose] says no.
func Refuse(why string) error { return refusal(why) }

func (v *visit) propose(ctx context.Context, text string) (id string, err error) {
	switch {
	case !v.guest.Grants.Memory:
		return "", lacks("memory = true")
	case v.guest.Audit:
		return "", refusal("a guest in audit mode changes nothing")
	case v.session.Propose == nil:
		return "", refusal("there is no memory outside a session")
	}
	if err := v.spend(proposals, 1); err != nil {
		return "", err
	}
	return v.session.Propose(ctx, v.guest.Name, text)
}

// The bounds of one guest's state in one session.
const (
	maxState = 64 << 10 // bytes of keys and values
	maxKeys  = 1000
)

// values returns the guest's state as it now sees it.
func (v *visit) values() map[string]json.RawMessage {
	values := maps.Clone(v.earlier)
	if values == nil {
		values = v.session.Hooks.Values(v.guest.Name)
	}
	maps.Copy(values, v.written)
	return values
}

func (v *visit) put(key string, value json.RawMessage) error {
	if string(value) == "null" {
		value = nil
	}
	values, size := v.values(), 0
	if value == nil && values[key] == nil {
		return nil
	}
	// A key that this call has deleted still counts, since that too is journaled.
	values[key] = value
	for key, value := range values {
		size += len(key) + len(value)
	}
	if value != nil && (size > maxState || len(values) > maxKeys || !gate.Storable(value)) {
		return fmt.Errorf("a guest's state is limited to %d KiB and %d keys", maxState>>10, maxKeys)
	}
	if v.written == nil {
		v.written = map[string]json.RawMessage{}
	}
	v.written[key] = value
	return nil
}

// changes returns what the visit did to the state, in a fixed order.
func (v *visit) changes() (changes []event.GuestState) {
	if len(v.written) == 0 {
		return nil
	}
	before := v.session.Hooks.Values(v.guest.Name)
	for _, key := range slices.Sorted(maps.Keys(v.written)) {
		if value := v.written[key]; string(value) != string(before[key]) {
			changes = append(changes, event.GuestState{Guest: v.guest.Name, Key: key, Value: value})
		}
	}
	return changes
}
