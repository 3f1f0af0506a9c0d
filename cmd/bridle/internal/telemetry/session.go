package telemetry

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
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
	closed []*call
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
	op := s.begin(s.within(run.CallID), run.Role+" "+run.Guest+" "+run.Name, trace.SpanKindInternal, run.Began, s.guestTime)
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
