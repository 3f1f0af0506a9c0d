package telemetry

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = 10 * time.Second
)

// environment gives the value of a variable. Empty is the same as not set.
type environment func(name string) string

// word returns a value whose case does not matter.
func (env environment) word(name string) string { return strings.ToLower(strings.TrimSpace(env(name))) }

// otlp returns the variable that decides one of a signal's settings, and its value.
func (env environment) otlp(signal, setting string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_" + signal + "_" + setting
	if strings.TrimSpace(env(name)) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, strings.TrimSpace(env(name))
}

// capturesContent takes the values that other instrumentations do.
func (env environment) capturesContent() bool {
	return slices.Contains([]string{"true", "span_only", "span_and_event"}, env.word("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
}

// collector returns where a signal, "TRACES" or "METRICS", goes, or nil if it is
// off. An error repeats no endpoint and no header, since either may hold a secret.
func (env environment) collector(signal string) (_ *collector, err error) {
	name, endpoint := env.otlp(signal, "ENDPOINT")
	switch exporter := env.word("OTEL_" + signal + "_EXPORTER"); {
	case env.word("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_%s_EXPORTER is %q; set it to otlp or none", signal, exporter)
	}
	c := &collector{timeout: defaultTimeout}
	c.url, err = url.Parse(cmp.Or(endpoint, defaultEndpoint))
	if err != nil || c.url.Host == "" || c.url.Scheme != "http" && c.url.Scheme != "https" {
		return nil, fmt.Errorf("%s must be a URL such as %s", name, defaultEndpoint)
	}
	if !strings.Contains(name, signal) {
		c.url = c.url.JoinPath("v1", strings.ToLower(signal))
	}

	switch name, protocol := env.otlp(signal, "PROTOCOL"); strings.ToLower(protocol) {
	case "", "http/protobuf":
	case "http/json":
		c.json = true
	default:
		return nil, fmt.Errorf("%s is %q; set it to http/protobuf or http/json, with the collector's HTTP port (usually 4318)", name, protocol)
	}
	if name, text := env.otlp(signal, "TIMEOUT"); text != "" {
		ms, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%s is %q; set it to a number of milliseconds", name, text)
		}
		c.timeout = cmp.Or(time.Duration(ms)*time.Millisecond, defaultTimeout)
	}
	if c.header, err = parseHeaders(env.otlp(signal, "HEADERS")); err != nil {
		return nil, err
	}
	return c, nil
}

func parseHeaders(name, list string) (http.Header, error) {
	header := http.Header{}
	for i, pair := range strings.Split(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(value))
		key = strings.TrimSpace(key)
		if !found || err != nil || !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("entry %d of %s is not NAME=VALUE, with the value URL-encoded", i+1, name)
		}
		header.Set(key, value)
	}
	return header, nil
}
