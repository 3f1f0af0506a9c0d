package telemetry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/version"
)

// collector is where one signal goes, by OTLP over HTTP. OpenTelemetry's own
// exporters would link gRPC, which every start of the binary would pay for.
type collector struct {
	url     *url.URL
	header  http.Header
	json    bool
	timeout time.Duration
}

// client follows no redirect, which would hand the headers to another host.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post sends a message once.
func (c *collector) post(ctx context.Context, message proto.Message) error {
	encode, contentType := proto.Marshal, "application/x-protobuf"
	if c.json {
		encode, contentType = marshalJSON, "application/json"
	}
	body, err := encode(message)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = c.header.Clone()
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("User-Agent", "bridle/"+version.String())
	resp, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok { // its text has the whole URL
		return fmt.Errorf("the collector at %s gave no answer: %w", c.url.Host, failed.Err)
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // so that the connection can be used again
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the collector at %s answered %d %s", c.url.Host, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}

var idField = lazy.Regexp(`"(traceId|spanId|parentSpanId)":\s*"([^"]*)"`)

// marshalJSON writes OTLP's JSON, which unlike protobuf's has IDs in hex.
func marshalJSON(message proto.Message) ([]byte, error) {
	body, err := protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(message)
	return idField().ReplaceAllFunc(body, func(field []byte) []byte {
		parts := idField().FindSubmatch(field)
		raw, _ := base64.StdEncoding.AppendDecode(nil, parts[2]) // protojson wrote it
		return fmt.Appendf(nil, `"%s":"%x"`, parts[1], raw)
	}), err
}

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
	c.header, err = parseHeaders(env.otlp(signal, "HEADERS"))
	if err != nil {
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
