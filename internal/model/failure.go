package model

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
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

// Servers agree on no error codes, so these are matched in the whole error, in
// lower case.
var (
	overflowPhrases = []string{
		"context_length_exceeded", "exceed_context_size_error", "context length exceeded",
		"maximum context length", "maximum prompt length", "greater than the context length",
		"exceeds the available context size", "exceeds the context window",
		"exceeds the maximum number of tokens", "prompt is too long", "input is too long",
	}
	quotaPhrases = []string{
		"insufficient_quota", "billing_hard_limit", "insufficient balance", "insufficient credits", "credit balance is too low",
	}
	noToolsPhrases = []string{
		"does not support tools", "that support tool use", "requires --jinja", "requires --enable-auto-tool-choice",
	}
	unknownFieldPhrases = []string{
		"unsupported", "not supported", "unrecognized", "unknown", "unexpected", "not permitted", "not allowed", "extra_forbidden",
	}
)

// refusedInStream explains an error chunk. One that shows no status is taken
// for the server's own fault, since it had accepted the request.
func refusedInStream(chunk []byte, known []dialect.KnownError) *failure {
	status := readServerError(chunk).status
	if status == 0 {
		switch text := strings.ToLower(string(chunk)); {
		case mentions(text, "rate_limit", "rate limit"):
			status = http.StatusTooManyRequests
		case mentions(text, "invalid_api_key", "authentication_error"):
			status = http.StatusUnauthorized
		case mentions(text, "model_not_found", "not_found_error"):
			status = http.StatusNotFound
		case mentions(text, "invalid_request", "invalid_prompt", "content_filter", "permission_error"):
			status = http.StatusBadRequest
		case mentions(text, "unexpected endpoint"):
			return notAReply(chunk)
		default:
			status = http.StatusInternalServerError
		}
	}
	f := classify(status, chunk, known)
	f.what = "reported an error"
	return f
}

// notAReply explains a successful answer that is no reply.
func notAReply(body []byte) *failure {
	f := classify(http.StatusOK, body, nil)
	f.what = "answered with something other than a reply"
	if f.advice == "" {
		f.advice, f.misaddressed = "check that {address} is the address of an OpenAI-compatible API", true
	}
	return f
}

// classify decides whether to retry an error, and what to advise.
func classify(status int, body []byte, known []dialect.KnownError) *failure {
	f := &failure{said: readServerError(body).message}
	text := strings.ToLower(string(body))
	namesLimit := mentions(text, "max_tokens", "max_completion_tokens")
	match := slices.IndexFunc(known, func(e dialect.KnownError) bool { return mentions(text, e.Phrase) })
	switch {
	case status == http.StatusUnauthorized:
		f.advice = "{key}"
	case status == http.StatusPaymentRequired || mentions(text, quotaPhrases...):
		f.advice = "the account has no quota or credit left: add some, or {key}"
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		f.retryable = true
	case status == http.StatusRequestEntityTooLarge || mentions(text, overflowPhrases...):
		f.cause = ErrOverflow
		f.advice = "set context_window under {table} to the server's, or start a new session"
	case namesLimit && mentions(text, unknownFieldPhrases...):
		f.cause = ErrTokenField
	case mentions(text, noToolsPhrases...):
		f.advice = "Bridle needs tool calls: choose a model that can make them, and turn them on in its server"
	case mentions(text, "only supported in v1/responses", "use /v1/responses"):
		f.advice = `set api = "responses" under {table}`
	case match >= 0:
		f.advice = known[match].Advice
	case status >= http.StatusInternalServerError:
		f.retryable = true
	case status == http.StatusForbidden:
		f.advice = "{key}; it needs the right to use this model"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		f.advice = "check {name}, and that {address} is the API's address, which usually ends in /v1"
		f.misaddressed = !mentions(text, "model")
	case namesLimit || mentions(text, "max_output_tokens"):
		f.advice = "check max_output_tokens under {table}"
	case mentions(text, "invalid model", "unknown model", "not a valid model", "model_not_found"):
		f.advice = "check {name}"
	}
	return f
}

func mentions(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// serverError is what can be read from the body of an error.
type serverError struct {
	message string
	status  int // 0 if it names none
}

var pageTitle = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)

// readServerError takes an error from JSON in any common shape, from a web
// page, or from plain text.
func readServerError(body []byte) serverError {
	body = bytes.TrimSpace(body)
	if bytes.HasPrefix(body, []byte("<")) {
		if title := pageTitle.FindSubmatch(body); title != nil {
			return serverError{message: `a web page, "` + html.UnescapeString(string(title[1])) + `"`}
		}
		return serverError{message: "a web page"}
	}
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	const deepest = 3
	e := serverError{message: string(body)}
	for range deepest {
		var fields struct{ Error, Message, Detail, Code, Status json.RawMessage }
		if json.Unmarshal(body, &fields) != nil {
			return e
		}
		e.status = cmp.Or(errorStatus(fields.Code), errorStatus(fields.Status), e.status)
		e.message = cmp.Or(dialect.StringOrJSON(fields.Message), dialect.StringOrJSON(fields.Detail), dialect.StringOrJSON(fields.Error), e.message)
		body = fields.Error
	}
	return e
}

// errorStatus returns a value that is an HTTP error status, and otherwise 0.
func errorStatus(value json.RawMessage) int {
	if n, err := strconv.Atoi(dialect.StringOrJSON(value)); err == nil && n >= 400 && n < 600 {
		return n
	}
	return 0
}
