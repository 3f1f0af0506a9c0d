package model

import (
	"cmp"
	"strings"

	"github.com/bridle/bridle/internal/recipe"
)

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
