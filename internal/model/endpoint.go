package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/chat"
	"github.com/bridle/bridle/internal/model/dialect"
	"github.com/bridle/bridle/internal/model/responses"
	"github.com/bridle/bridle/internal/model/script"
	"github.com/bridle/bridle/internal/recipe"
)

// defaultAPI is meant where a recipe or a header names none. Headers always leave it out.
const defaultAPI = "chat"

// dialects holds every API, by the name that recipes and journals use.
var dialects = map[string]*dialect.Dialect{
	defaultAPI:  &chat.Dialect,
	"responses": &responses.Dialect,
}

func findDialect(api string) (*dialect.Dialect, error) {
	d, ok := dialects[cmp.Or(api, defaultAPI)]
	if !ok {
		return nil, fmt.Errorf("the request is for the API %q, which this version of Bridle does not know: upgrade Bridle", api)
	}
	return d, nil
}

// NewEncoder is the [surface.NewEncoder] for every API and encoding that Bridle knows.
func NewEncoder(h event.RequestHeader) (surface.Encoder, error) {
	d, err := findDialect(h.API)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(d.Encodings, h.Encoding) {
		return nil, fmt.Errorf("the request has encoding %d, and this version of Bridle knows none past %d: upgrade Bridle", h.Encoding, slices.Max(d.Encodings))
	}
	return d.NewEncoder(h), nil
}

// Endpoint is the recipe's model, ready to ask.
type Endpoint struct {
	recipe.Model
	Client  Model
	Origins Origins
	// Miscounts says that the user has been told that the server counts too few tokens.
	Miscounts atomic.Bool

	dialect *dialect.Dialect
	// refused holds the fields of the latest request that failed with [ErrTokenField].
	refused atomic.Value
}

// NewEndpoint sends nothing yet. The client may be nil, and its redirect policy is not used.
func NewEndpoint(settings recipe.Model, client *http.Client) (*Endpoint, error) {
	d, err := findDialect(settings.API)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{Model: settings, Origins: originsOf(settings), dialect: d}
	if settings.Script != nil {
		e.Client, err = ParseScript(settings.Script.Name, settings.Script.Data)
		return e, err
	}
	e.Client = newClient(settings, e.Origins, client)
	return e, nil
}

// Header returns the part of a request's header that the settings give. If chosen
// is not empty, it names the model.
func (e *Endpoint) Header(chosen string) event.RequestHeader {
	if e.Script != nil {
		return event.RequestHeader{Encoding: surface.Encoding, Model: "scripted:" + e.Script.Name, Scripted: true, Window: e.ContextWindow}
	}
	h := event.RequestHeader{Encoding: e.dialect.Encodings[0], Model: cmp.Or(chosen, e.Name), Endpoint: e.BaseURL, Window: e.ContextWindow}
	if e.API != defaultAPI {
		h.API = e.API
	}
	refused, _ := e.refused.Load().(dialect.Params)
	if params := e.dialect.Params(e.Model, refused); len(params) > 0 {
		h.Params = params
	}
	return h
}

// Adapt learns from a refused request, and reports whether the next header will differ.
func (e *Endpoint) Adapt(sent event.RequestHeader, failure error) bool {
	if !errors.Is(failure, ErrTokenField) {
		return false
	}
	e.refused.Store(sent.Params)
	for name := range e.dialect.Params(e.Model, sent.Params) {
		if sent.Params[name] == nil {
			return true
		}
	}
	return false
}

// TakesStop reports whether a request can name text at which the reply ends, in the field stop.
func (e *Endpoint) TakesStop() bool { return e.Script == nil && e.dialect.TakesStop }

// ParseScript returns a model that gives the replies in a file: see [script.Parse].
func ParseScript(name string, data []byte) (Model, error) {
	s, err := script.Parse(name, data)
	if err != nil {
		return nil, err
	}
	return scripted{s}, nil
}

type scripted struct{ *script.Script }

func (s scripted) Generate(ctx context.Context, req surface.Request, w Watcher) (event.AssistantMessage, error) {
	if ctx.Err() != nil {
		return event.AssistantMessage{}, context.Cause(ctx)
	}
	reply, err := s.Reply(req)
	if !req.AsksForSummary() {
		w.text(reply.Text)
	}
	return reply, err
}

// Origins say where a model's settings came from, in words that fit an error's advice.
type Origins struct {
	// Address is such as "OPENAI_BASE_URL" or "base_url at harness.toml:3".
	Address string
	// KeyAdvice is such as "check the key in MY_KEY".
	KeyAdvice string
	// Recipe is the file that has, or would take, the table [model].
	Recipe string
	// NamePlace is where a recipe gave the name Name.
	Name, NamePlace string
}

// originsOf says which variable or file gave each of a model's settings.
func originsOf(m recipe.Model) Origins {
	at := m.Places
	o := Origins{Address: "OPENAI_BASE_URL", Recipe: `harness.toml ("bridle init" makes one)`, Name: at.Named, NamePlace: at.Name}
	if at.BaseURL != "" {
		o.Address = "base_url at " + at.BaseURL
	}
	place := cmp.Or(at.Name, at.BaseURL, at.APIKeyEnv, at.Headers)
	if colon := strings.LastIndex(place, ":"); colon > 0 {
		o.Recipe = place[:colon]
	}
	_, ownHeader := m.Headers["Authorization"]
	switch {
	case ownHeader, m.APIKeyEnv == "" && len(m.Headers) > 0:
		o.KeyAdvice = "check the key in the headers at " + at.Headers
		if variables := m.Headers.Variables(); len(variables) > 0 {
			o.KeyAdvice += ", which read " + strings.Join(variables, ", ")
		}
	case m.APIKeyEnv != "":
		o.KeyAdvice = "check the key in " + m.APIKeyEnv
	case at.BaseURL != "":
		o.KeyAdvice = "send a key: name its variable in api_key_env, beside " + o.Address
	default:
		o.KeyAdvice = "send a key: set OPENAI_API_KEY"
	}
	return o
}

// fill replaces {address}, {key}, {name} and {table} in advice.
func (o Origins) fill(advice, model string) string {
	name := "the model's name, from --model or /model"
	if model == o.Name {
		name = "the model's name at " + o.NamePlace
	}
	return strings.NewReplacer("{address}", o.Address, "{key}", o.KeyAdvice, "{name}", name, "{table}", o.Table()).Replace(advice)
}

// Table names the table of the model's settings.
func (o Origins) Table() string { return "[model] in " + o.Recipe }
