package model

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bridle/bridle/internal/model/dialect"
	"github.com/bridle/bridle/internal/text/clip"
)

// failure is why an attempt gave no reply. It reads
// "the model at ENDPOINT WHAT: SAID; ADVICE".
type failure struct {
	endpoint, what string
	// advice may hold names in braces, for [Origins.fill].
	advice string
	// said is the server's own words, or the network's.
	said string
	// cause is what errors.Is finds.
	cause error

	// retryable says that the same request may succeed later.
	retryable bool
	// unreachable says that no connection was made.
	unreachable bool
	// dropped says that a connection used before was closed with no answer.
	dropped bool
	// misaddressed says that the base URL may have the wrong path.
	misaddressed bool
	// wait is the server's Retry-After, if waitGiven.
	wait      time.Duration
	waitGiven bool
}

func (f *failure) Error() string {
	text := "the model at " + f.endpoint + " " + f.what
	if f.said != "" {
		text += ": " + f.said
	}
	if f.advice != "" {
		text += "; " + f.advice
	}
	return text
}

func (f *failure) Unwrap() error { return f.cause }

// locate names the endpoint, takes secrets out of the server's words, and
// completes the advice for an address that may be wrong.
func (f *failure) locate(base *url.URL, api *dialect.Dialect, secrets []string) {
	// A shorter key is a placeholder like "none", which other words may contain.
	const shortestKey = 6
	f.endpoint = display(base)
	// The longest goes first, as it may hold another.
	for _, key := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if len(key) >= shortestKey {
			f.said = strings.ReplaceAll(f.said, key, "[key]")
			f.endpoint = strings.ReplaceAll(f.endpoint, key, "[key]")
		}
	}
	f.said = oneLine(f.said)
	if !f.misaddressed {
		return
	}
	switch path := strings.TrimRight(base.Path, "/"); {
	case strings.HasSuffix(path, "/"+api.Path):
		f.advice = "take /" + api.Path + " off the end of {address}"
	case path == "":
		f.advice = fmt.Sprintf("{address} usually ends in /v1: try %s/v1", f.endpoint)
	default:
		f.advice += api.NotFoundAdvice
	}
}

// display returns a URL without the parts that can hold a secret.
func display(u *url.URL) string {
	return u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/")
}

// oneLine shortens text to a line with no terminal controls.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return clip.Chars(strings.TrimSuffix(strings.Join(words, " "), "."), 400)
}

// asFailure explains an error in sending a request or reading its answer.
func asFailure(ctx context.Context, err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if stalled, ok := errors.AsType[*failure](context.Cause(ctx)); ok {
		return stalled
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err // The rest repeats the URL, with its query.
	}
	f := &failure{what: "lost the connection", said: err.Error(), cause: err, retryable: true}
	op, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		f.what, f.said = "ended its answer before the reply was finished", ""
	case untrusted:
		f.what, f.retryable = "is not trusted", false
		f.advice = "check {address}, or add the server's certificate authority to this machine"
	case errors.Is(err, http.ErrSchemeMismatch):
		f.what, f.said, f.retryable = "does not speak HTTPS", "", false
		f.advice = "if that is as it should be, start {address} with http://"
	case op != nil && op.Op == "proxyconnect":
		f.what, f.unreachable = "cannot be reached", true
		f.advice = "check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
	case op != nil && op.Op == "dial":
		f.what, f.said, f.unreachable = "cannot be reached", cmp.Or(op.Err, err).Error(), true
		f.advice = "check that the server is running, and that {address} is right"
	}
	return f
}

// chunkFailure explains a decoder's error. A chunk that cannot be read fails the
// attempt, since to skip it would leave a hole in the text or in a call's arguments.
func chunkFailure(api *dialect.Dialect, chunk []byte, err error) *failure {
	if reported, ok := errors.AsType[dialect.ServerError](err); ok {
		return refusedInStream(reported, api.Errors)
	}
	if how, ok := errors.AsType[dialect.BrokenReply](err); ok {
		return &failure{what: "broke off the reply", said: string(how), retryable: true}
	}
	return &failure{what: "sent a chunk that cannot be read", said: string(chunk), retryable: true}
}

func tooLarge() *failure {
	return &failure{
		what: fmt.Sprintf("sent a reply that is too large, or never ends (the limits are %d MiB, %d calls and a stream of %d MiB)",
			maxReplyBytes>>20, maxCalls, maxStreamBytes>>20),
		advice: "set max_output_tokens under {table}",
	}
}
