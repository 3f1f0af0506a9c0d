package telemetry

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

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
