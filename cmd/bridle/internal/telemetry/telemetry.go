// Package telemetry turns sessions' events and their guests' runs into
// OpenTelemetry traces and metrics, named by the conventions for generative AI.
// Recording never waits for the network: what a collector does not take is lost.
//
// [Start] reads the settings, and [Telemetry.Observe] gives each session a fold
// (session.go) that turns events into operations. export.go encodes those, and
// collector.go sends them.
package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/internal/base/version"
)

// closeTimeout is how long Close waits for a collector.
const closeTimeout = time.Second

// Telemetry records for a whole process. It is safe for concurrent use.
type Telemetry struct {
	traces  *sdktrace.TracerProvider
	metrics *sdkmetric.MeterProvider
	tracer  trace.Tracer
	instruments
	collectors []string
	// root is the span that TRACEPARENT names, if any.
	root trace.SpanContext
	// content says that the user has asked for prompts, arguments and results.
	content bool
	// tasks holds the call that starts a sub-agent, by its session, until that opens.
	tasks sync.Map
	// failure is the first that the SDK met in the background.
	failure atomic.Pointer[error]
}

// Start reads the OTEL_ variables, and returns nil if they turn nothing on. The
// SDK reads those for sampling, batching and the resource from the process.
func Start(getenv func(name string) string) (*Telemetry, error) {
	env := environment(getenv)
	traces, tracesErr := env.collector("TRACES")
	metrics, metricsErr := env.collector("METRICS")
	if err := cmp.Or(tracesErr, metricsErr); err != nil || traces == nil && metrics == nil {
		return nil, err
	}
	about, err := resource.New(context.Background(), resource.WithAttributes(
		attribute.String("service.name", "bridle"), attribute.String("service.version", version.String()),
		attribute.String("service.instance.id", rand.Text()), // or a backend would mix up the counters of two processes
	), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must be a list of KEY=VALUE: %w", err)
	}
	t := &Telemetry{content: env.capturesContent()}
	for _, c := range []*collector{traces, metrics} {
		if c != nil {
			t.collectors = append(t.collectors, c.url.Scheme+"://"+c.url.Host)
		}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { t.failure.CompareAndSwap(nil, &err) }))

	spans := sdktrace.WithSampler(sdktrace.NeverSample())
	if traces != nil {
		spans = sdktrace.WithBatcher(spanExporter{traces})
	}
	readings := []sdkmetric.Option{sdkmetric.WithResource(about), sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter)}
	if metrics != nil {
		preference := env.word("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE")
		exporter := metricExporter{metrics, preference == "delta" || preference == "lowmemory"}
		readings = append(readings, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	t.traces, t.metrics = sdktrace.NewTracerProvider(sdktrace.WithResource(about), spans), sdkmetric.NewMeterProvider(readings...)
	t.tracer = t.traces.Tracer("bridle", trace.WithInstrumentationVersion(version.String()))
	parent := propagation.MapCarrier{"traceparent": env.word("TRACEPARENT"), "tracestate": env("TRACESTATE")}
	t.root = trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), parent))
	t.instruments, err = newInstruments(t.metrics.Meter("bridle", metric.WithInstrumentationVersion(version.String())))
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Collectors returns the addresses to which t sends. A nil t has none.
func (t *Telemetry) Collectors() []string {
	if t == nil {
		return nil
	}
	return t.collectors
}

// Close sends what is left, and returns the first failure since Start. It gives
// up after a second.
func (t *Telemetry) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	done := make(chan error, 2)
	go func() { done <- t.traces.Shutdown(ctx) }()
	go func() { done <- t.metrics.Shutdown(ctx) }()
	var err error
	for range cap(done) {
		select {
		case failed := <-done:
			err = cmp.Or(err, failed)
		case <-ctx.Done():
		}
	}
	if first := t.failure.Load(); first != nil {
		return *first
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the collector gave no answer within %s", closeTimeout)
	}
	return err
}

// instruments are the metrics. docs/reference/telemetry.md lists them.
type instruments struct {
	turnTime, requestTime, callTime, guestTime, tokens metric.Float64Histogram
	verdicts, connectionCount, cost                    metric.Float64Counter
}

func newInstruments(meter metric.Meter) (instruments, error) {
	var errs []error
	// A histogram's bounds are first, first*factor, and so on.
	histogram := func(name, unit, description string, first, factor float64, count int) metric.Float64Histogram {
		bounds := []float64{first}
		for i := 1; i < count; i++ {
			bounds = append(bounds, bounds[i-1]*factor)
		}
		h, err := meter.Float64Histogram(name, metric.WithUnit(unit), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
		errs = append(errs, err)
		return h
	}
	counter := func(name, unit, description string) metric.Float64Counter {
		c, err := meter.Float64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	all := instruments{
		turnTime:        histogram("gen_ai.invoke_agent.duration", "s", "How long a turn took", 0.1, 2, 16),
		requestTime:     histogram("gen_ai.client.operation.duration", "s", "How long a request to the model took", 0.01, 2, 14),
		callTime:        histogram("gen_ai.execute_tool.duration", "s", "How long a call took, from the gate to its result", 0.01, 2, 14),
		guestTime:       histogram("bridle.guest.duration", "s", "How long a run of a guest took", 0.000025, 4, 11),
		tokens:          histogram("gen_ai.client.token.usage", "{token}", "The tokens of a request or its reply", 1, 4, 14),
		verdicts:        counter("bridle.verdicts", "{call}", "The gate's decisions"),
		connectionCount: counter("bridle.connections", "{connection}", "The gate's decisions on the connections of commands and MCP servers"),
		cost:            counter("bridle.cost", "{USD}", "What requests cost at the recipe's price"),
	}
	return all, errors.Join(errs...)
}
