package telemetry

import "testing"

func TestOnlyAnEndpointOrAnExporterTurnsASignalOn(t *testing.T) {
	for _, c := range []struct {
		env  map[string]string
		want string
	}{
		{nil, ""},
		{map[string]string{"OTEL_SERVICE_NAME": "x", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_METRICS_EXPORTER": "otlp"}, ""},
		{map[string]string{"OTEL_TRACES_EXPORTER": "OTLP"}, "http://localhost:4318/v1/traces"},
		{map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": "https://example.com/otlp/"}, "https://example.com/otlp/v1/traces"},
		{map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": "https://example.com", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "https://example.org/t"}, "https://example.org/t"},
	} {
		to, err := environment(func(name string) string { return c.env[name] }).collector("TRACES")
		var got string
		if to != nil {
			got = to.url.String()
		}
		if err != nil || got != c.want {
			t.Errorf("%v: got %q and %v, want %q", c.env, got, err, c.want)
		}
	}
}
