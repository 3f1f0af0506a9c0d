package host

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/recipe"
)

// endpoint is the recipe's model, ready to ask.
type endpoint struct {
	recipe.Model
	client  model.Model
	origins model.Origins
	// newTokenField says which name of the output limit the server is thought to want.
	newTokenField atomic.Bool
	// miscounts says that the user has heard that the server counts too few tokens.
	miscounts atomic.Bool
}

func newEndpoint(settings recipe.Model, client *http.Client) (e *endpoint, err error) {
	e = &endpoint{Model: settings, origins: originsOf(settings)}
	if script := settings.Script; script != nil {
		e.client, err = model.ParseScript(script.Name, script.Data)
		return e, err
	}
	e.newTokenField.Store(model.TokenField(settings.BaseURL) == model.NewTokenField)
	e.client = model.New(model.Config{
		BaseURL: settings.BaseURL, APIKey: settings.APIKey, Header: settings.ResolvedHeaders.Values, Secrets: settings.ResolvedHeaders.Secrets,
		Client: client, StallTimeout: settings.StallTimeout, Retries: settings.Retries, Origins: e.origins,
	})
	return e, nil
}

// originsOf says which variable or file gave each of a model's settings.
func originsOf(m recipe.Model) model.Origins {
	at := m.Places
	o := model.Origins{Address: "OPENAI_BASE_URL", Recipe: `harness.toml ("bridle init" makes one)`, Name: at.Named, NamePlace: at.Name}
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
func (e *endpoint) params() map[string]json.RawMessage {
	params, limit := map[string]json.RawMessage{}, model.OldTokenField
	if e.Responses {
		params["include"], limit = json.RawMessage(`["reasoning.encrypted_content"]`), "max_output_tokens"
	} else if e.newTokenField.Load() {
		limit = model.NewTokenField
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
	case e.Responses:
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
