package recipe

import (
	"cmp"
	"strings"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Retrieval says how the workspace is searched.
type Retrieval struct {
	Enabled bool `toml:"enabled"`
	// Provider adds the best passages to each turn, unless context is isolated.
	Provider bool `toml:"provider"`
	IndexLimits
	Embeddings Embeddings `toml:"embeddings"`
}

// IndexLimits bound what is indexed.
type IndexLimits struct {
	MaxFileSize tomlfile.Size `toml:"max_file_size"`
	MaxFiles    int           `toml:"max_files"`
}

// Embeddings are on if Model is set, which it is only if the policies permit BaseURL.
type Embeddings struct {
	Model     string `toml:"model"`
	BaseURL   string `toml:"base_url"`
	APIKeyEnv string `toml:"api_key_env"`
	APIKey    string `toml:"-"`
	// Headers are the model's if the endpoint is the model's, and otherwise nil.
	Headers *ResolvedHeaders `toml:"-"`
}

func (b *builder) retrievalSettings(from Retrieval) []setting {
	r, e := &b.recipe.Retrieval, &b.recipe.Retrieval.Embeddings
	model := strings.TrimSpace(from.Embeddings.Model)
	return []setting{
		{key: retrievalKey, merge: set(&r.Enabled, from.Enabled), tightens: !from.Enabled || r.Enabled},
		{key: providerKey, merge: set(&r.Provider, from.Provider), tightens: !from.Provider || r.Provider},
		limit("retrieval.max_file_size", &r.MaxFileSize, from.MaxFileSize),
		limit("retrieval.max_files", &r.MaxFiles, from.MaxFiles),
		{key: embeddingsKey, merge: savePlace(&b.embeddingsAt, set(&e.Model, model)), tightens: model == ""},
		{key: "retrieval.embeddings.base_url", merge: func(at tomlfile.Place) error {
			endpoint := trimEndpoint(from.Embeddings.BaseURL)
			if err := checkEndpoint(endpoint); err != nil {
				return at.Errorf("%q %s", at.Path(), strings.ReplaceAll(err.Error(), "/chat/completions", "/embeddings"))
			}
			if strings.HasSuffix(endpoint, "/embeddings") {
				return at.Errorf("%q must stop before /embeddings, which is added to it", at.Path())
			}
			// A lower layer's key was meant for that layer's server.
			if endpoint != e.BaseURL {
				e.BaseURL, e.APIKeyEnv, e.Headers = endpoint, "", nil
			}
			return nil
		}},
		{key: "retrieval.embeddings.api_key_env", merge: func(at tomlfile.Place) error {
			e.APIKeyEnv = from.Embeddings.APIKeyEnv
			return checkEnv(at, e.APIKeyEnv)
		}},
	}
}

// finishRetrieval settles where embeddings come from, once the model is settled.
// The model's key goes only to the model's endpoint.
func (b *builder) finishRetrieval() error {
	r, e := &b.recipe, &b.recipe.Retrieval.Embeddings
	e.APIKey = "" // a sub-agent starts with its parent's
	b.withholdEnv(e.APIKeyEnv, "the key for embeddings")
	if !b.embeddingsAt.Exists() && b.parent != nil {
		b.embeddingsAt = b.parent.embeddingsAt
	}
	if !r.Retrieval.Enabled || e.Model == "" {
		e.Model = ""
		return nil
	}
	if e.BaseURL == "" {
		if r.Model.Script != nil {
			return b.embeddingsAt.Errorf("a scripted model has no endpoint for embeddings; add base_url under [retrieval.embeddings]")
		}
		e.BaseURL, e.APIKeyEnv = r.Model.BaseURL, cmp.Or(e.APIKeyEnv, r.Model.APIKeyEnv)
		if len(r.Model.Headers) > 0 {
			e.Headers = new(r.Model.ResolvedHeaders)
		}
	}
	if err := r.Policies.PermitEndpoint(e.BaseURL); err != nil {
		b.warn("%s: embeddings are left out: %v", b.embeddingsAt, err)
		e.Model = ""
	} else if e.APIKeyEnv != "" {
		e.APIKey = strings.TrimSpace(b.getenv(e.APIKeyEnv))
	}
	return nil
}
