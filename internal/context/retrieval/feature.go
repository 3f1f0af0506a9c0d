package retrieval

import (
	"context"
	"fmt"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

const sourceName = "retrieval"

// session is a session's use of its workspace's index.
type session struct {
	feature.Parts
	pool    *Pool
	recipes []*recipe.Recipe
	// searcher is nil if the workspace has no index, and is to get none.
	searcher *Searcher
}

// Feature indexes the workspace, gives passages with each prompt, and has the tool
// that searches and /index. The recipes are those of all agents that share the index.
func Feature(p feature.Parts, pool *Pool, recipes []*recipe.Recipe) feature.Feature {
	s := &session{Parts: p, pool: pool, recipes: recipes}
	f := feature.Feature{
		Reserves: []string{ToolName}, Start: s.start, Close: s.close,
		Commands: []feature.Command{{Name: "index", Description: "Show how far the workspace has been indexed", Run: s.command}},
	}
	if !p.Recipe.Retrieval.Enabled {
		return f
	}
	f.Tools = []*gate.Tool{Tool(func() *Searcher { return s.searcher })}
	if p.Recipe.Retrieval.Provider && !p.Recipe.Context.Isolated {
		f.Sources = []feature.Source{{Name: sourceName, Provide: s.provide}}
	}
	// Files are sent for embedding from a turn's first step on. A session that is only opened sends nothing.
	f.ForTurn = func(context.Context) feature.Feature {
		var first sync.Once
		return feature.Feature{BeforeStep: func(context.Context, *feature.Turn) error {
			first.Do(s.searcher.Embed)
			return nil
		}}
	}
	return f
}

// start begins to index the workspace. A session that has no use for an index
// still purges from one what its rules cover.
func (s *session) start(ctx context.Context) error {
	opts := Options{Retrieval: s.Recipe.Retrieval, Rules: s.Rules, Screen: s.screen}
	if !opts.Enabled && !s.pool.Has(s.Workspace.Root) {
		return nil
	}
	for _, r := range s.recipes {
		opts.Others = append(opts.Others, rule.NewSet(s.Workspace, r.Preset, false, r.Rules))
	}
	s.searcher = s.pool.Open(ctx, opts)
	s.searcher.Start()
	return nil
}

func (s *session) close() error {
	if s.searcher != nil {
		s.searcher.Close()
	}
	return nil
}

// screen takes a text through the hooks before it is sent for embedding.
func (s *session) screen(ctx context.Context, text string) (string, error) {
	out, err := s.Hooks.Screen(ctx, surface.Source{Kind: surface.FromFeature, Name: feature.SourcePrefix + "embeddings"}, text)
	if out.Block != nil && out.Block.Failed { // so that the text is tried again
		return "", fmt.Errorf("hook %s failed", out.Block.Name)
	}
	return out.Text, err
}

func (s *session) provide(ctx context.Context, query string, shown []string) ([]abi.Item, error) {
	items, notes, err := s.searcher.Provide(ctx, query, shown)
	for _, note := range notes {
		s.Warn(event.Notice{Source: feature.SourcePrefix + sourceName, Text: note})
	}
	return items, err
}

func (s *session) command(context.Context, string) (feature.Reply, error) {
	if !s.Recipe.Retrieval.Enabled {
		return feature.Reply{Text: "Retrieval is off. In the recipe, enabled = true under [retrieval] turns it on."}, nil
	}
	return feature.Reply{Text: "Retrieval is on: " + s.searcher.Status() + "."}, nil
}
