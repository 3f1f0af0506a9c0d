package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/recipe"
)

// Endpoint is the recipe's model, ready to ask.
type Endpoint struct {
	recipe.Model
	Client  Model
	Origins Origins
	// newTokenField says which name of the output limit the server is thought to want.
	newTokenField atomic.Bool
	// Miscounts says that the user has heard that the server counts too few tokens.
	Miscounts atomic.Bool
}

// NewEndpoint sends nothing yet.
func NewEndpoint(settings recipe.Model, client *http.Client) (e *Endpoint, err error) {
	e = &Endpoint{Model: settings, Origins: originsOf(settings)}
	if script := settings.Script; script != nil {
		e.Client, err = ParseScript(script.Name, script.Data)
		return e, err
	}
	e.newTokenField.Store(TokenField(settings.BaseURL) == NewTokenField)
	e.Client = New(Config{
		BaseURL: settings.BaseURL, APIKey: settings.APIKey, Header: settings.ResolvedHeaders.Values, Secrets: settings.ResolvedHeaders.Secrets,
		Client: client, StallTimeout: settings.StallTimeout, Retries: settings.Retries, Origins: e.Origins,
	})
	return e, nil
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

// params spells the settings as the API does, beside the recipe's extra fields.
func (e *Endpoint) params() map[string]json.RawMessage {
	params, limit := map[string]json.RawMessage{}, OldTokenField
	if e.API == "responses" {
		params["include"], limit = json.RawMessage(`["reasoning.encrypted_content"]`), "max_output_tokens"
	} else if e.newTokenField.Load() {
		limit = NewTokenField
	}
	maps.Copy(params, e.Body)
	if e.MaxOutputTokens > 0 {
		params[limit] = json.RawMessage(strconv.Itoa(e.MaxOutputTokens))
	}
	if e.Temperature != nil {
		params["temperature"] = json.RawMessage(strconv.FormatFloat(*e.Temperature, 'f', -1, 64))
	}
	switch effort := json.RawMessage(strconv.Quote(e.ReasoningEffort)); {
	case e.ReasoningEffort == "":
	case e.API == "responses":
		var reasoning map[string]json.RawMessage
		if json.Unmarshal(params["reasoning"], &reasoning) != nil {
			reasoning = map[string]json.RawMessage{}
		}
		reasoning["effort"] = effort
		params["reasoning"], _ = json.Marshal(reasoning) // Its values are JSON already.
	default:
		params["reasoning_effort"] = effort
	}
	return params
}

// Header returns the part of a request's header that the settings give. If chosen
// is not empty, it names the model.
func (e *Endpoint) Header(chosen string) event.RequestHeader {
	if e.Script != nil {
		return event.RequestHeader{Encoding: surface.Encoding, Model: "scripted:" + e.Script.Name, Scripted: true, Window: e.ContextWindow}
	}
	h := event.RequestHeader{Encoding: surface.Encoding, Model: cmp.Or(chosen, e.Name), Endpoint: e.BaseURL, Window: e.ContextWindow}
	if e.API == "responses" {
		h.API = "responses"
	}
	if params := e.params(); len(params) > 0 {
		h.Params = params
	}
	return h
}

// Adapt learns from a refused request, and reports whether the next header will differ.
func (e *Endpoint) Adapt(sent event.RequestHeader, failure error) bool {
	if e.API == "responses" || !errors.Is(failure, ErrTokenField) {
		return false
	}
	_, wasNew := sent.Params[NewTokenField]
	e.newTokenField.Store(!wasNew)
	return true
}

// TakesStop reports whether a request can name text at which the reply ends, in the field stop.
func (e *Endpoint) TakesStop() bool { return e.Script == nil && e.API != "responses" }
