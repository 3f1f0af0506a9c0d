package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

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
