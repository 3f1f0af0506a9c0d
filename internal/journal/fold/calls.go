package fold

import (
	"path"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
)

// OpenCall is a call that has no result yet.
type OpenCall struct {
	ID, Tool, Caller string
	// Permitted says that the gate let it through, so that it may have run.
	Permitted bool

	unmetered bool
}

// calls folds which calls there have been, and where they have worked.
type calls struct {
	open    []OpenCall
	seen    map[string]bool
	touched []string
	// model is the current one. styles says how each model has made its calls.
	model  modelAt
	styles map[modelAt]CallStyle
}

type modelAt struct{ name, endpoint string }

// CallStyle is how a model makes its calls.
type CallStyle int

// The styles. A model's style only ever moves down this list.
const (
	NoCalls CallStyle = iota
	TextCalls
	StructuredCalls
)

func (c *calls) apply(e event.Event) {
	switch data := e.Data.(type) {
	case event.RequestHeader:
		c.model = modelAt{data.Model, data.Endpoint}
	case event.AssistantMessage:
		if c.seen == nil {
			c.seen, c.styles = map[string]bool{}, map[modelAt]CallStyle{}
		}
		if data.CallText != "" {
			c.styles[c.model] = max(c.styles[c.model], TextCalls)
		} else if len(data.Calls) > 0 {
			c.styles[c.model] = StructuredCalls
		}
		for _, call := range data.Calls {
			c.seen[call.ID] = true
			c.open = append(c.open, OpenCall{ID: call.ID, Tool: call.Tool})
		}
	case event.ToolCall:
		if data.Caller != "" {
			c.open = append(c.open, OpenCall{ID: data.ID, Tool: data.Tool, Caller: data.Caller, unmetered: data.Unmetered})
		}
	case event.GateDecision:
		if i := c.find(data.ID); i >= 0 && data.Runs() {
			c.open[i].Permitted = true
			if !c.open[i].unmetered {
				c.touch(data)
			}
		}
	case event.ToolResult:
		if i := c.find(data.ID); i >= 0 {
			c.open = slices.Delete(c.open, i, i+1)
		}
	}
}

func (c *calls) find(id string) int {
	return slices.IndexFunc(c.open, func(call OpenCall) bool { return call.ID == id })
}

func (c *calls) touch(decision event.GateDecision) {
	for _, e := range decision.Effects {
		dir := path.Dir(e.Path)
		if (e.Kind == abi.Read || e.Kind == abi.Write) && filepath.IsLocal(dir) && !slices.Contains(c.touched, dir) {
			c.touched = append(c.touched, dir)
		}
	}
}

// OpenCalls returns the calls that have no result, in order.
func (s *State) OpenCalls() []OpenCall {
	return locked(s, func() []OpenCall { return slices.Clone(s.calls.open) })
}

// HasCall reports whether the model has made a call with this ID.
func (s *State) HasCall(id string) bool { return locked(s, func() bool { return s.calls.seen[id] }) }

// CallStyle returns how a header's model has made its calls in this session.
func (s *State) CallStyle(h event.RequestHeader) CallStyle {
	return locked(s, func() CallStyle { return s.calls.styles[modelAt{h.Model, h.Endpoint}] })
}

// Touched returns the workspace's folders in which calls have read or written
// a file, in order of first touch.
func (s *State) Touched() []string {
	return locked(s, func() []string { return slices.Clip(s.calls.touched) })
}
