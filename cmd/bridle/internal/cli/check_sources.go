package cli

import (
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/recipe"
)

// sourcesReport is what check says of memory, knowledge and retrieval.
type sourcesReport struct {
	Memory struct {
		Enabled bool `json:"enabled"`
		// Isolated says that each session has a scope of its own in Scope's place.
		Isolated  bool   `json:"isolated"`
		Tenant    string `json:"tenant,omitempty"`
		Principal string `json:"principal,omitempty"`
		Scope     string `json:"scope"`
	} `json:"memory"`
	// Knowledge holds ID@VERSION.
	Knowledge []string `json:"knowledge"`
	Retrieval struct {
		Enabled  bool `json:"enabled"`
		Provider bool `json:"provider"`
		// Embeddings says where the workspace's text is sent.
		Embeddings string `json:"embeddings,omitempty"`
	} `json:"retrieval"`
}

func reportSources(r *recipe.Recipe, workspace string) (s sourcesReport) {
	m, owner := &s.Memory, r.Memory.For(memory.Owner{}, workspace)
	m.Enabled, m.Isolated, m.Tenant, m.Principal, m.Scope = !r.Memory.Off, r.Context.Isolated, owner.Tenant, owner.Principal, owner.Scope
	s.Knowledge = []string{}
	for _, k := range r.Knowledge {
		s.Knowledge = append(s.Knowledge, k.String())
	}
	if s.Retrieval.Enabled = r.Retrieval.Enabled; s.Retrieval.Enabled {
		s.Retrieval.Provider, s.Retrieval.Embeddings = r.Retrieval.Provider && !r.Context.Isolated, describeEmbeddings(r.Retrieval.Embeddings)
	}
	return s
}

func (s sourcesReport) describeMemory() string {
	switch m := s.Memory; {
	case !m.Enabled:
		return "off"
	case m.Isolated:
		return "isolated: each session has its own"
	default:
		return describeOwner(memory.Owner{Tenant: m.Tenant, Principal: m.Principal, Scope: m.Scope})
	}
}

func (s sourcesReport) describeRetrieval() string {
	if !s.Retrieval.Enabled {
		return "off"
	}
	text := "the tool"
	if s.Retrieval.Provider {
		text += ", and passages with each prompt"
	}
	if s.Retrieval.Embeddings != "" {
		text += "; the workspace's text is sent to " + s.Retrieval.Embeddings
	}
	return text
}
