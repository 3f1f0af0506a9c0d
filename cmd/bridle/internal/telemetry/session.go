package telemetry

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/text/clip"
)

// handedOver stands for the reason of a turn that is left to another process.
const handedOver event.Reason = "handed-over"

// session folds one session's events into operations.
type session struct {
	*Telemetry
	id string
	// parent is the span above the turns.
	parent trace.SpanContext

	mu     sync.Mutex
	agent  string
	header event.RequestHeader
	// turn and request are nil unless one is under way.
	turn, request *operation
	// userMessages is what the user has said in the turn, if content is captured.
	userMessages []message
	calls        map[string]*call
	// closed holds the latest calls that have a result, for the hooks that follow it.
	closed      []*call
	connections connections
}

// Observe is for [host.Options].
func (t *Telemetry) Observe(id string, header event.RequestHeader) host.Observer {
	s := &session{Telemetry: t, id: id, parent: t.root, agent: "bridle", header: header, calls: map[string]*call{}}
	if task, ok := t.tasks.LoadAndDelete(id); ok {
		s.parent = task.(trace.SpanContext)
	}
	return host.Observer{OnEvent: s.apply, OnGuestRun: s.guestRan, OnTakeUp: s.takeUp, OnLetGo: s.letGo}
}

func (s *session) apply(e event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch data := e.Data.(type) {
	case event.SessionStart:
		s.agent = cmp.Or(data.Agent, s.agent)
	case event.AgentStart:
		s.tasks.Store(data.Session, s.within(data.Call))
	case event.TurnStart:
		s.beginTurn(e.Time, data)
	case event.UserMessage:
		if s.content && s.turn != nil {
			s.userMessages = append(s.userMessages, textMessage("user", data.Text, ""))
			s.turn.SetAttributes(messages("gen_ai.input.messages", s.userMessages...))
		}
	case event.TurnEnd:
		s.endTurn(e.Time, data)

	case event.RequestHeader:
		s.header = data
	case event.RequestStart:
		s.beginRequest(e.Time, data)
	case event.RequestRetry:
		if s.request != nil {
			s.request.SetAttributes(attribute.Int("bridle.request.retries", data.Attempt))
		}
	case event.RequestLoss:
		s.spend(data.Usage)
	case event.AssistantMessage:
		s.replied(e.Time, data)
	case event.SummaryReply:
		s.endRequest(e.Time, data.Usage)

	case event.ToolCall:
		s.beginCall(e.Time, data)
	case event.GateDecision:
		s.decided(data)
	case event.WorkspaceChange:
		s.changed(data)
	case event.ToolResult:
		s.endCall(e.Time, data)
	}
}

// within returns the span of a call, or else the innermost that there is.
func (s *session) within(id string) trace.SpanContext {
	if c := s.findCall(id); c != nil {
		return c.SpanContext()
	}
	if s.turn != nil {
		return s.turn.SpanContext()
	}
	return s.parent
}

func (s *session) begin(parent trace.SpanContext, name string, kind trace.SpanKind, at time.Time, duration metric.Float64Histogram) *operation {
	_, span := s.tracer.Start(trace.ContextWithSpanContext(context.Background(), parent), strings.TrimSpace(name),
		trace.WithSpanKind(kind), trace.WithTimestamp(at), trace.WithAttributes(attribute.String("gen_ai.conversation.id", s.id)))
	return &operation{Span: span, began: at, duration: duration}
}

func (s *session) beginTurn(at time.Time, start event.TurnStart) {
	s.turn = s.begin(s.parent, "invoke_agent "+s.agent, trace.SpanKindInternal, at, s.turnTime)
	s.turn.label(attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", s.agent))
	s.turn.SetAttributes(attribute.Int("bridle.turn.number", start.Turn))
}

// takeUp gives a span to the part of a turn that this process runs.
func (s *session) takeUp(turn int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beginTurn(time.Now(), event.TurnStart{Turn: turn})
	s.turn.SetAttributes(attribute.Bool("bridle.turn.carried_on", true))
}

func (s *session) letGo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endTurn(time.Now(), event.TurnEnd{Reason: handedOver})
}

func (s *session) endTurn(at time.Time, end event.TurnEnd) {
	if s.turn == nil { // it is a dead process's
		return
	}
	failure := string(end.Reason)
	s.failRequest(at, failure)
	if end.Reason == event.Completed || end.Reason == handedOver {
		failure = ""
	}
	s.turn.SetAttributes(s.provider())
	s.turn.label(attribute.String("bridle.turn.reason", string(end.Reason)))
	s.turn.finish(at, failure)
	s.turn, s.userMessages = nil, nil
}

func (s *session) guestRan(run host.GuestRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	op := &operation{Span: noop.Span{}, began: run.Began, duration: s.guestTime}
	if _, ofConnection := s.connections.parentOf(run.CallID); !ofConnection {
		op = s.begin(s.within(run.CallID), run.Role+" "+run.Guest+" "+run.Name, trace.SpanKindInternal, run.Began, s.guestTime)
	}
	op.label(attribute.String("bridle.guest.name", run.Guest), attribute.String("bridle.guest.role", run.Role))
	if run.Name != "" {
		op.label(attribute.String("bridle.guest.entry", run.Name))
	}
	var failure string
	if run.Failed {
		failure = "failed"
	}
	op.finish(run.Began.Add(run.Duration), failure)
}

// provider names the kind of API, as the conventions ask, whoever serves it.
func (s *session) provider() attribute.KeyValue {
	if s.header.Scripted {
		return attribute.String("gen_ai.provider.name", "scripted")
	}
	return attribute.String("gen_ai.provider.name", "openai")
}

func (s *session) beginRequest(at time.Time, start event.RequestStart) {
	s.failRequest(at, string(event.Failed))
	model := s.header.Model
	if s.header.Scripted {
		model = "scripted" // its name is a path
	}
	op := s.begin(s.within(""), "chat "+model, trace.SpanKindClient, at, s.requestTime)
	op.label(attribute.String("gen_ai.operation.name", "chat"), s.provider(), attribute.String("gen_ai.request.model", model))
	if server, err := url.Parse(s.header.Endpoint); err == nil && server.Host != "" {
		port, _ := strconv.Atoi(server.Port()) // 0 if there is none
		op.label(attribute.String("server.address", server.Hostname()),
			attribute.Int("server.port", cmp.Or(port, map[string]int{"http": 80, "https": 443}[server.Scheme])))
	}
	for name, raw := range s.header.Params {
		switch value, err := strconv.ParseFloat(string(raw), 64); {
		case err != nil:
		case name == "temperature":
			op.SetAttributes(attribute.Float64("gen_ai.request.temperature", value))
		case name == "max_tokens", name == "max_completion_tokens", name == "max_output_tokens":
			op.SetAttributes(attribute.Int("gen_ai.request.max_tokens", int(value)))
		}
	}
	if start.Summary != nil {
		op.SetAttributes(attribute.Bool("bridle.request.summary", true))
	}
	s.request = op
}

// failRequest ends a request that got no reply. No event marks that moment, so
// the end of the turn or the next request stands for it.
func (s *session) failRequest(at time.Time, failure string) {
	if s.request != nil {
		s.request.finish(at, failure)
		s.request = nil
	}
}

func (s *session) replied(at time.Time, reply event.AssistantMessage) {
	if s.request == nil {
		return
	}
	s.request.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{reply.FinishReason}))
	// Its calls are left out: no hook has seen them yet.
	if s.content && reply.Text != "" {
		s.request.SetAttributes(messages("gen_ai.output.messages", textMessage("assistant", reply.Text, reply.FinishReason)))
	}
	s.endRequest(at, reply.Usage)
}

func (s *session) endRequest(at time.Time, usage event.Usage) {
	op := s.request
	if op == nil {
		return
	}
	op.SetAttributes(
		attribute.Int("gen_ai.usage.input_tokens", usage.Input), attribute.Int("gen_ai.usage.output_tokens", usage.Output),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", usage.Cached), attribute.Bool("bridle.usage.estimated", usage.Estimated),
	)
	if usage.CostUSD > 0 {
		op.SetAttributes(attribute.Float64("bridle.usage.cost_usd", usage.CostUSD))
	}
	s.spend(usage)
	op.finish(at, "")
	s.request = nil
}

// spend adds what one attempt of the open request used to the metrics.
func (s *session) spend(usage event.Usage) {
	op, ctx := s.request, context.Background()
	if op == nil {
		return
	}
	s.tokens.Record(ctx, float64(usage.Input), op.with(attribute.String("gen_ai.token.type", "input")))
	s.tokens.Record(ctx, float64(usage.Output), op.with(attribute.String("gen_ai.token.type", "output")))
	if usage.CostUSD > 0 {
		s.cost.Add(ctx, usage.CostUSD, op.with())
	}
}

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
	if made.IsConnection() {
		s.connections.add(made)
		return
	}
	op := s.begin(s.within(made.Parent), "execute_tool", trace.SpanKindInternal, at, s.callTime)
	op.SetAttributes(attribute.String("gen_ai.tool.call.id", made.ID), attribute.String("gen_ai.tool.type", "function"))
	if made.Caller != "" {
		op.SetAttributes(attribute.String("bridle.caller", made.Caller))
	}
	s.calls[made.ID] = &call{op, made.ID, made.Tool, made.Args}
}

func (s *session) decided(d event.GateDecision) {
	if parent, ofConnection := s.connections.parentOf(d.ID); ofConnection {
		s.connected(parent, d)
		return
	}
	c := s.calls[d.ID]
	if c == nil {
		return
	}
	labels := verdictLabels(d)
	for _, f := range d.Findings {
		if f.By == event.ByHost && strings.HasPrefix(f.Reason, gate.NoSuchTool) {
			c.tool = otherTool
		}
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

// changed counts the decision on what a call wrote without announcing it.
func (s *session) changed(change event.WorkspaceChange) {
	d := event.GateDecision{Verdict: event.Allow, Findings: change.Findings, Approval: change.Approval}
	observed, putBack := false, 0
	for _, f := range change.Files {
		d.Verdict = max(d.Verdict, f.Verdict)
		observed = observed || !f.Announced
		if f.PutBack {
			putBack++
		}
	}
	if observed {
		labels := append(verdictLabels(d), attribute.Bool("bridle.observed", true), attribute.String("gen_ai.tool.name", cmp.Or(change.Tool, otherTool)))
		s.verdicts.Add(context.Background(), 1, metric.WithAttributes(labels...))
	}
	c := s.calls[change.ID]
	if c == nil || change.Unclear {
		return
	}
	c.SetAttributes(attribute.Int("bridle.files.changed", len(change.Files)+change.More), attribute.Int("bridle.files.put_back", putBack))
	if observed {
		c.SetAttributes(attribute.String("bridle.observed.verdict", d.Verdict.String()))
	}
}

func verdictLabels(d event.GateDecision) []attribute.KeyValue {
	labels := []attribute.KeyValue{attribute.String("bridle.verdict", d.Verdict.String())}
	if d.Approval != nil {
		labels = append(labels, attribute.String("bridle.approval", string(d.Approval.Outcome)))
	}
	if i := slices.IndexFunc(d.Findings, func(f event.Finding) bool { return f.Verdict == d.Verdict && !f.Audit }); i >= 0 && d.Verdict != event.Allow {
		labels = append(labels, attribute.String("bridle.verdict.by", decidedBy(d.Findings[i])))
	}
	if audited := d.AuditVerdict(); audited != d.Verdict {
		labels = append(labels, attribute.String("bridle.verdict.audit", audited.String()))
	}
	return labels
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
