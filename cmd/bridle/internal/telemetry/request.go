package telemetry

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/host/event"
)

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
