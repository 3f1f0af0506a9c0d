package telemetry

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// instruments are the metrics. docs/reference/telemetry.md lists them.
type instruments struct {
	turnTime, requestTime, callTime, guestTime, tokens metric.Float64Histogram
	verdicts, cost                                     metric.Float64Counter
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
		turnTime:    histogram("gen_ai.invoke_agent.duration", "s", "How long a turn took", 0.1, 2, 16),
		requestTime: histogram("gen_ai.client.operation.duration", "s", "How long a request to the model took", 0.01, 2, 14),
		callTime:    histogram("gen_ai.execute_tool.duration", "s", "How long a call took, from the gate to its result", 0.01, 2, 14),
		guestTime:   histogram("bridle.guest.duration", "s", "How long a run of a guest took", 0.000025, 4, 11),
		tokens:      histogram("gen_ai.client.token.usage", "{token}", "The tokens of a request or its reply", 1, 4, 14),
		verdicts:    counter("bridle.verdicts", "{call}", "The gate's decisions"),
		cost:        counter("bridle.cost", "{USD}", "What requests cost at the recipe's price"),
	}
	return all, errors.Join(errs...)
}
