package recipe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

const (
	defaultEndpoint = "https://api.openai.com/v1"
	defaultKeyEnv   = "OPENAI_API_KEY"
	endpointEnv     = "OPENAI_BASE_URL"
)

// ModelPlaces holds the "FILE:LINE" of each of the model's keys that a file set.
type ModelPlaces struct {
	BaseURL, APIKeyEnv, Headers string
	// Name is where the file named the model, and Named the name that it gave.
	Name, Named string
}

// Ready returns nil if the model can be asked, or else how to set it up.
func (m Model) Ready() error {
	switch {
	case m.Script != nil:
		return nil
	case m.Name == "":
		return errors.New(`no model is set up; do one of these:
  for OpenAI, set OPENAI_API_KEY and pass --model NAME
  for another OpenAI-compatible server, set OPENAI_BASE_URL (such as http://127.0.0.1:8080/v1) and pass --model NAME
  to keep the choice, run "bridle init" and fill in [model] in harness.toml`)
	case m.forbidden != nil:
		return m.forbidden
	case m.ResolvedHeaders.err != nil:
		return m.ResolvedHeaders.err
	case m.APIKey != "":
	case m.APIKeyEnv == defaultKeyEnv && m.BaseURL == defaultEndpoint:
		return fmt.Errorf("model %q needs a key; set %s, or set %s to another server", m.Name, defaultKeyEnv, endpointEnv)
	case m.APIKeyEnv != "":
		return fmt.Errorf("model %q needs a key; set %s, which api_key_env names at %s", m.Name, m.APIKeyEnv, m.Places.APIKeyEnv)
	case m.BaseURL == defaultEndpoint:
		return fmt.Errorf("model %q needs a key; beside base_url at %s, add api_key_env = %q", m.Name, m.Places.BaseURL, defaultKeyEnv)
	}
	// A recipe's base_url was checked on loading, so a fault is the variable's.
	if err := checkEndpoint(m.BaseURL); err != nil {
		return fmt.Errorf("%s %w", endpointEnv, err)
	}
	return nil
}

// resolve fills in the endpoint and the key. The default key goes only where
// the environment itself points, never to a server that a file chose.
func (m *Model) resolve(getenv func(string) string) {
	if m.BaseURL == "" {
		m.BaseURL = cmp.Or(trimEndpoint(getenv(endpointEnv)), defaultEndpoint)
		if m.APIKeyEnv == "" && (m.BaseURL == defaultEndpoint || strings.TrimSpace(getenv(defaultKeyEnv)) != "") {
			m.APIKeyEnv = defaultKeyEnv
		}
	}
	if m.APIKeyEnv != "" {
		m.APIKey = strings.TrimSpace(getenv(m.APIKeyEnv))
	}
	m.ResolvedHeaders = m.Headers.resolve(getenv)
}

// Variables names the environment variables that the key and the headers are
// read from. No command gets them.
func (m Model) Variables() []string {
	if m.APIKeyEnv == "" {
		return m.Headers.Variables()
	}
	return append(m.Headers.Variables(), m.APIKeyEnv)
}

func trimEndpoint(text string) string { return strings.TrimRight(strings.TrimSpace(text), "/") }

// checkEndpoint never quotes the address, which may hold a password.
func checkEndpoint(text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return errors.New("must be an http or https address, such as http://127.0.0.1:8080/v1")
	case u.User != nil:
		return errors.New("must not hold a user or password; keep the key in an environment variable")
	case strings.ContainsAny(text, "?#"):
		return errors.New("must not have a ? or a #, since /chat/completions is added to its end")
	case strings.HasSuffix(u.Path, "/chat/completions"):
		return errors.New("must stop before /chat/completions, which is added to it")
	case strings.HasSuffix(u.Path, "/responses"):
		return errors.New(`must stop before /responses, which api = "responses" adds to it`)
	}
	return nil
}

func (b *builder) modelName(name string) merge {
	name = strings.TrimSpace(name)
	return func(at tomlfile.Place) error {
		if name == "" {
			return at.Errorf("%q is empty; name a model, or leave the key out", at.Path())
		}
		b.recipe.Model.Name, b.recipe.Model.Script = name, nil
		b.recipe.Model.Places.Name, b.recipe.Model.Places.Named = at.String(), name
		return nil
	}
}

func (b *builder) script(l *layer) merge {
	return func(at tomlfile.Place) error {
		c, err := b.readNamed(l, at, l.Model.Script, KindScript)
		if err != nil {
			return err
		}
		b.recipe.Model.Name, b.recipe.Model.Script = "", &Source{c.name, c.data}
		return nil
	}
}

func (b *builder) baseURL(text string) merge {
	return func(at tomlfile.Place) error {
		endpoint := trimEndpoint(text)
		if err := checkEndpoint(endpoint); err != nil {
			return at.Errorf("%q %w", at.Path(), err)
		}
		// A lower layer's key, headers and fields were meant for that layer's server.
		m := &b.recipe.Model
		if endpoint != m.BaseURL {
			m.BaseURL, m.APIKeyEnv, m.Headers, m.Body = endpoint, "", nil, nil
			m.Places.APIKeyEnv, m.Places.Headers = "", ""
		}
		m.Places.BaseURL = at.String()
		return nil
	}
}

func (b *builder) apiKeyEnv(name string) merge {
	return func(at tomlfile.Place) error {
		b.recipe.Model.APIKeyEnv = name
		b.recipe.Model.Places.APIKeyEnv = at.String()
		return checkEnv(at, name)
	}
}

// reasoningEffort takes any word, since each server has its own. The word must be
// short, since some servers put it in the prompt.
func (b *builder) reasoningEffort(word string) merge {
	return func(at tomlfile.Place) error {
		const longest = 12
		if len(word) > longest || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
			return at.Errorf(`%q takes one word in lower case, such as "low" or "high"`, at.Path())
		}
		b.recipe.Model.ReasoningEffort = word
		return nil
	}
}

func (b *builder) price(p Price) merge {
	return func(at tomlfile.Place) error {
		if !at.Key("input").Exists() || !at.Key("output").Exists() {
			return at.Errorf("%q needs both input and output, in dollars per million tokens", at.Path())
		}
		if !at.Key("cached").Exists() {
			p.Cached = p.Input
		}
		b.recipe.Model.Price = &p
		return nil
	}
}

// transportHeaders say where a request goes, or how to read it and its answer.
var transportHeaders = []string{
	"Accept", "Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Host", "Transfer-Encoding", "Upgrade",
}

// Headers are extra headers as a recipe has them, with ${NAME} in their values.
type Headers map[string]string

// modelHeaders never quotes a value, which may be a secret.
func (b *builder) modelHeaders(table map[string]string) merge {
	return func(at tomlfile.Place) error {
		headers := Headers{}
		for _, name := range slices.Sorted(maps.Keys(table)) {
			canonical := textproto.CanonicalMIMEHeaderKey(name)
			_, twice := headers[canonical]
			switch {
			case !headerName.MatchString(name):
				return at.Errorf(`in %q, a header's name is like "X-Key", with its value after the =`, at.Path())
			case slices.Contains(transportHeaders, canonical):
				return at.Key(name).Errorf("the header %s is Bridle's to set; take it out", name)
			case twice:
				return at.Key(name).Errorf("the header %s is given twice; keep one", name)
			case bareVariable().MatchString(table[name]):
				return at.Key(name).Errorf("in the header %s, a variable needs braces, as in ${MY_TOKEN}", name)
			}
			headers[canonical] = table[name]
		}
		b.recipe.Model.Headers = headers
		b.recipe.Model.Places.Headers = at.String()
		return nil
	}
}

// Variables names the environment variables that the values are read from.
func (h Headers) Variables() (names []string) {
	for _, value := range h {
		for _, match := range variable.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ResolvedHeaders are [Headers] with their variables read.
type ResolvedHeaders struct {
	Values map[string][]string
	// Secrets are the values, and those of their variables.
	Secrets []string
	// err is reported by [Model.Ready].
	err error
}

func (h Headers) resolve(getenv func(string) string) (r ResolvedHeaders) {
	if len(h) > 0 {
		r.Values = map[string][]string{}
	}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		value, err := Expand(h[name], func(variable string) string {
			secret := strings.TrimSpace(getenv(variable))
			r.Secrets = append(r.Secrets, secret)
			return secret
		})
		if err != nil {
			r.err = fmt.Errorf("the model's header %s has no value: %w", name, err)
		} else if strings.ContainsFunc(value, unicode.IsControl) {
			r.err = fmt.Errorf("the model's header %s holds a line break or another control character: copy its value again", name)
		}
		r.Values[name] = []string{value}
		r.Secrets = append(r.Secrets, value)
	}
	return r
}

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
