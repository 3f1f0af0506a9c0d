package recipe

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Extra fields may tune a request, but not change what the model sees: that must
// meet the hooks, and be in the journal. No list can name every field with which
// some server takes text, so text goes only into the fields that are known.

// textFields, and the fields inside them, hold text that no model is shown.
var textFields = []string{
	"cache_control", "extra_body.google.thinking_config", "include", "metadata", "output_config.effort",
	"prompt_cache_key", "prompt_cache_retention", "provider", "reasoning.summary", "reasoning_format",
	"safety_identifier", "samplers", "service_tier", "stop", "text.verbosity", "thinking.type", "user", "verbosity",
}

// ownFields gives the key under [model] that sets a field.
var ownFields = map[string]string{
	"model": "name", "temperature": "temperature", "reasoning_effort": "reasoning_effort", "reasoning.effort": "reasoning_effort",
	"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens", "max_output_tokens": "max_output_tokens",
}

// writtenFields are refused at any depth, since a gateway may lift a table's
// fields to the top.
var writtenFields = []string{
	"model", "messages", "input", "instructions", "system", "prompt", "tools", "tool_choice", "functions", "function_call",
	"stream", "stream_options", "n",
}

// serverWords mark the fields with which a server keeps, fetches or drops part of
// a conversation by itself.
var serverWords = []string{
	"store", "background", "conversation", "previous_response", "cached_content", "context_management",
	"search", "retriev", "memory", "plugin", "truncat",
}

var fieldName = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_]*$|^[0-9]+$`)

func (b *builder) modelBody(table json.RawMessage) merge {
	return func(at tomlfile.Place) error {
		b.recipe.Model.Body = nil // The layer's table replaces the one below.
		if err := json.Unmarshal(table, &b.recipe.Model.Body); err != nil {
			return at.Errorf("%w", err)
		}
		return checkFields(at, "", b.recipe.Model.Body)
	}
}

func checkFields(table tomlfile.Place, prefix string, fields map[string]json.RawMessage) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := checkField(table.Key(name), prefix, name, fields[name]); err != nil {
			return err
		}
	}
	return nil
}

func checkField(at tomlfile.Place, prefix, name string, value json.RawMessage) error {
	lower := strings.ToLower(name) // Some servers take a name in any case.
	key := ownFields[prefix+lower]
	switch {
	case !fieldName().MatchString(name):
		return at.Errorf("%q is no name for a field; use letters, digits and _", at.Path())
	case key != "":
		return at.Errorf("%q cannot be set here; use %s under [model]", at.Path(), key)
	case slices.Contains(writtenFields, lower):
		return at.Errorf("%q cannot be set, because Bridle decides that part of a request; take it out", at.Path())
	case slices.ContainsFunc(serverWords, func(word string) bool { return strings.Contains(lower, word) }):
		return at.Errorf("%q cannot be set, because the journal could no longer say what the model saw; take it out", at.Path())
	case slices.Contains(textFields, prefix+name):
		return nil
	case value[0] == '"' || value[0] == '[':
		return at.Errorf("%q cannot hold text or a list, which could reach the model around the hooks; "+
			"put text for the model under [prompt], and see docs/reference/models.md for the fields that take text", at.Path())
	case value[0] != '{':
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(value, &fields); err != nil {
		return at.Errorf("%w", err)
	}
	return checkFields(at, prefix+lower+".", fields)
}
