package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/bridle/bridle/host/event"
)

// connections remembers the latest ones, with the call in which each was made. One
// install makes hundreds, so they are counted, and neither they nor their hooks get spans.
type connections struct{ recent, earlier map[string]string }

func (c *connections) add(made event.ToolCall) {
	const generation = 1024
	if c.recent == nil || len(c.recent) == generation {
		c.recent, c.earlier = map[string]string{}, c.recent
	}
	c.recent[made.ID] = made.Parent
}

func (c *connections) parentOf(id string) (parent string, found bool) {
	parent, found = c.recent[id]
	if !found {
		parent, found = c.earlier[id]
	}
	return parent, found
}

// connected counts a connection in the metric, and on the span of its call or else of the turn.
func (s *session) connected(parent string, d event.GateDecision) {
	s.connectionCount.Add(context.Background(), 1, metric.WithAttributes(verdictLabels(d)...))
	op := s.turn
	if c := s.calls[parent]; c != nil {
		op = c.operation
	}
	switch {
	case op == nil:
	case d.Runs():
		op.allowed++
	default:
		op.refused++
	}
}

func (o *operation) labelConnections() {
	if o.allowed+o.refused > 0 {
		o.SetAttributes(attribute.Int("bridle.connections.allowed", o.allowed), attribute.Int("bridle.connections.refused", o.refused))
	}
}
