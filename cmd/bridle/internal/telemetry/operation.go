package telemetry

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/internal/text/clip"
)

// maxContent bounds each text on a span, since collectors refuse large batches.
const maxContent = 8 << 10

// operation is something under way, which ends as a span and a duration.
type operation struct {
	trace.Span
	began    time.Time
	duration metric.Float64Histogram
	// labels go on the duration as well as the span, so each has few values.
	labels []attribute.KeyValue
	// allowed and refused count its connections.
	allowed, refused int
}

func (o *operation) label(labels ...attribute.KeyValue) { o.labels = append(o.labels, labels...) }

// with returns the labels and some more, for another metric.
func (o *operation) with(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(o.labels, more)...)
}

// finish takes the kind of a failure, if there was one, and never its message.
func (o *operation) finish(at time.Time, failure string) {
	if failure != "" {
		o.label(attribute.String("error.type", failure))
		o.SetStatus(codes.Error, "")
	}
	if at.Before(o.began) { // the clock was set back
		at = o.began
	}
	o.SetAttributes(o.labels...)
	o.labelConnections()
	o.End(trace.WithTimestamp(at))
	o.duration.Record(context.Background(), at.Sub(o.began).Seconds(), o.with())
}

// message and part are the conventions' form of what was said.
type message struct {
	Role         string `json:"role"`
	Parts        []part `json:"parts"`
	FinishReason string `json:"finish_reason,omitempty"`
}

type part struct {
	Type    string `json:"type"`
	Content string `json:"content"`
}

func textMessage(role, text, finishReason string) message {
	return message{role, []part{{"text", clip.Bytes(text, maxContent)}}, finishReason}
}

func messages(key string, list ...message) attribute.KeyValue {
	text, _ := json.Marshal(list) // strings always encode
	return attribute.String(key, string(text))
}
