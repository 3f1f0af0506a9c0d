package telemetry

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/text/clip"
)

const (
	// maxClosed is how many calls are remembered past their result.
	maxClosed = 32
	// otherTool stands for a name that no tool has, which is the caller's own text.
	otherTool = "_OTHER"
)

// call is the operation of a tool call, from the gate to its result.
type call struct {
	*operation
	id, tool string
	// args are those that the call was made with, until the gate has decided.
	args json.RawMessage
}

func (s *session) findCall(id string) *call {
	if c, open := s.calls[id]; open {
		return c
	}
	if i := slices.IndexFunc(s.closed, func(c *call) bool { return c.id == id }); i >= 0 {
		return s.closed[i]
	}
	return nil
}

func (s *session) beginCall(at time.Time, made event.ToolCall) {
	op := s.begin(s.within(made.Parent), "execute_tool", trace.SpanKindInternal, at, s.callTime)
	op.SetAttributes(attribute.String("gen_ai.tool.call.id", made.ID), attribute.String("gen_ai.tool.type", "function"))
	if made.Caller != "" {
		op.SetAttributes(attribute.String("bridle.caller", made.Caller))
	}
	s.calls[made.ID] = &call{op, made.ID, made.Tool, made.Args}
}

func (s *session) decided(d event.GateDecision) {
	c := s.calls[d.ID]
	if c == nil {
		return
	}
	labels := []attribute.KeyValue{attribute.String("bridle.verdict", d.Verdict.String())}
	if d.Approval != nil {
		labels = append(labels, attribute.String("bridle.approval", string(d.Approval.Outcome)))
	}
	if i := slices.IndexFunc(d.Findings, func(f event.Finding) bool { return f.Verdict == d.Verdict && !f.Audit }); i >= 0 && d.Verdict != event.Allow {
		labels = append(labels, attribute.String("bridle.verdict.by", decidedBy(d.Findings[i])))
	}
	for _, f := range d.Findings {
		if f.By == event.ByHost && strings.HasPrefix(f.Reason, gate.NoSuchTool) {
			c.tool = otherTool
		}
	}
	if audited := d.AuditVerdict(); audited != d.Verdict {
		labels = append(labels, attribute.String("bridle.verdict.audit", audited.String()))
	}
	c.SetAttributes(labels...)
	s.verdicts.Add(context.Background(), 1, metric.WithAttributes(append(labels, attribute.String("gen_ai.tool.name", c.tool))...))

	if d.Args != nil {
		c.args = d.Args
		c.SetAttributes(attribute.Bool("bridle.rewritten", true))
	}
	// A refused call's arguments may be the very thing that a hook kept in.
	if s.content && d.Runs() {
		c.SetAttributes(attribute.String("gen_ai.tool.call.arguments", clip.Bytes(string(c.args), maxContent)))
	}
	c.args = nil
}

// decidedBy says who gave a finding. A rule goes unnamed, since it holds paths and commands.
func decidedBy(f event.Finding) string {
	if f.By == event.ByHook || f.By == event.ByPreset {
		return string(f.By) + " " + f.Name
	}
	return string(f.By)
}

func (s *session) endCall(at time.Time, result event.ToolResult) {
	c := s.calls[result.ID]
	if c == nil { // it never reached the gate
		return
	}
	c.SetName("execute_tool " + c.tool)
	c.label(attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", c.tool))
	if s.content && result.Content != "" {
		c.SetAttributes(attribute.String("gen_ai.tool.call.result", clip.Bytes(result.Content, maxContent)))
	}
	var failure string
	if result.Status != event.Ran {
		failure = string(result.Status)
	} else if result.IsError {
		failure = "tool_error"
	}
	c.finish(at, failure)
	delete(s.calls, result.ID)
	s.closed = append(s.closed[max(len(s.closed)+1-maxClosed, 0):], c)
}
