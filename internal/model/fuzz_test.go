package model

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"
)

// Whatever a server refuses with, the error is one line, and does not hold the key.
func FuzzRefusal(f *testing.F) {
	f.Add(uint8(1), `[{"error":{"code":"401","message":"no such key: `+testKey+`"}}]`)
	f.Add(uint8(102), "<html><title>Bad\n&#27;gateway</title>")
	f.Fuzz(func(t *testing.T, past400 uint8, body string) {
		_, err := inMemory(config{}, func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 400 + int(past400)%200, Body: io.NopCloser(strings.NewReader(body))}, nil
		}).Generate(t.Context(), request(t), Watcher{})
		if err == nil || strings.ContainsFunc(err.Error(), unicode.IsControl) || strings.Contains(err.Error(), testKey) {
			t.Errorf("got %q", err)
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("1e300", "NaN", "")
	f.Add("", "Sun, 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:00 GMT")
	f.Fuzz(func(t *testing.T, milliseconds, after, date string) {
		header := http.Header{"Retry-After-Ms": {milliseconds}, "Retry-After": {after}, "Date": {date}}
		if wait, given := retryAfter(header, time.Unix(1e9, 0)); given && wait < 0 {
			t.Errorf("the wait is %v", wait)
		}
	})
}
