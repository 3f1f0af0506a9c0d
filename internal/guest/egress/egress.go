// Package egress sends one HTTP request for a guest: bounded, with no redirect
// followed, and to a public address unless told otherwise.
package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine/proxy"
)

const (
	// MaxBody bounds a request's body, and how much of a response's is read.
	MaxBody   = 2 << 20
	maxHeader = 64 << 10
	timeout   = 30 * time.Second
)

// Send makes the request. Unless private is set, it connects only to public
// addresses.
func Send(ctx context.Context, request *http.Request, private bool) (abi.HTTPResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no whole answer within %v", timeout))
	defer cancel()
	transport := &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeader}
	if !private {
		transport.DialContext = proxy.DialPublic
	}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return abi.HTTPResponse{}, err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(io.LimitReader(response.Body, MaxBody+1))
	if err != nil {
		return abi.HTTPResponse{}, errors.Join(err, context.Cause(ctx))
	}
	out := abi.HTTPResponse{Status: response.StatusCode, Headers: map[string]string{}, Truncated: len(body) > MaxBody}
	out.Body = text(body[:min(len(body), MaxBody)], response.Header.Get("Content-Type"))
	for name, values := range response.Header {
		out.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return out, nil
}

var metaCharset = regexp.MustCompile(`(?i)<meta\s[^>]*charset`)

// text decodes a body that says what its character set is. Any other is UTF-8.
func text(body []byte, contentType string) string {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	// Windows-1252 is both the guess where nothing is said, and what a meta tag's Latin-1 means.
	if certain || name != "windows-1252" || metaCharset.Match(body[:min(len(body), 1024)]) && !utf8.Valid(body) {
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	return strings.ToValidUTF8(strings.TrimPrefix(string(body), "\ufeff"), "\ufffd")
}
