package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/model/dialect"
)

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
