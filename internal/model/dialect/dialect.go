// Package dialect says what the package of one model API provides, and holds the
// parts that such packages share. Package model has the table of them.
package dialect

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/recipe"
)

// Dialect is one model API. Every function is required.
type Dialect struct {
	// Path is added to the base URL.
	Path string
	// Authorize adds a key, which may be empty, to a request's headers.
	Authorize func(h http.Header, key string)
	// Params turns the settings into fields of a request. If the server has refused the
	// name of the output limit, refused holds the fields that were sent.
	Params func(settings recipe.Model, refused Params) Params
	// TakesStop says that the field stop can name text at which a reply ends.
	TakesStop bool
	// Encodings are the versions that NewEncoder can write. New headers get the first.
	Encodings []int
	// NewEncoder begins a body, and writes all that comes before its first message.
	NewEncoder func(event.RequestHeader) surface.Encoder
	NewDecoder func() Decoder
	// Errors are those that only this API gives. They are never retried.
	Errors []KnownError
	// NotFoundAdvice is added to the advice where a server may lack the API.
	NotFoundAdvice string
}

// KnownError is a phrase in a server's error, in lower case, and what to do about
// it. In advice, {table} stands for the place of the model's settings.
type KnownError struct{ Phrase, Advice string }

// Bearer authorizes a request with a bearer token.
func Bearer(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}

// Params are a request's further top-level fields.
type Params = map[string]json.RawMessage

// CommonParams returns the recipe's extra fields, its temperature and its output limit.
func CommonParams(settings recipe.Model, limitField string) Params {
	params := Params{}
	maps.Copy(params, settings.Body)
	if settings.MaxOutputTokens > 0 {
		params[limitField] = json.RawMessage(strconv.Itoa(settings.MaxOutputTokens))
	}
	if settings.Temperature != nil {
		params["temperature"] = json.RawMessage(strconv.FormatFloat(*settings.Temperature, 'f', -1, 64))
	}
	return params
}

// Decoder reads the chunks of one answer, in order.
type Decoder interface {
	// Decode returns what a chunk adds to the reply. After an error, only the
	// delta's usage counts. An error that is neither a [ServerError] nor a
	// [BrokenReply] says that the chunk cannot be read.
	Decode(chunk []byte) (Delta, error)
}

// ServerError is the JSON of an error that came inside a stream.
type ServerError []byte

func (e ServerError) Error() string { return string(e) }

// BrokenReply says how a server gave up on a reply without reporting an error.
type BrokenReply string

func (e BrokenReply) Error() string { return string(e) }

// Delta is a piece of a reply. Any field may be empty.
type Delta struct {
	Text, Reasoning string
	Extra           json.RawMessage
	Items           []event.ReplyItem
	Calls           []CallDelta
	Finish          string
	// Usage holds the totals so far.
	Usage event.Usage
	// Buffered is the change in how many bytes the decoder holds for a later delta.
	// They count as progress, and towards the limit on a reply's size.
	Buffered int
}

// CallDelta is a piece of a tool call.
type CallDelta struct {
	Index          int // or NoIndex
	ID, Name, Args string
	Extra          json.RawMessage
}

// NoIndex says that the server did not number a piece.
const NoIndex = -1

// The finish reasons of a reply that reached the token limit, and of one that a
// content filter stopped. Every dialect maps its own to these.
const (
	CutOff   = "length"
	Filtered = "content_filter"
)
