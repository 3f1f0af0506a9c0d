package host

import (
	"context"
	"fmt"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/provider"
	"github.com/bridle/bridle/internal/context/retrieval"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
)

const retrievalSource = "retrieval"

func (s *Session) retrievalTools() []*gate.Tool {
	if !s.agent.Recipe.Retrieval.Enabled {
		return nil
	}
	return []*gate.Tool{retrieval.Tool(func() *retrieval.Searcher { return s.searcher })}
}

// openSearcher starts to index the workspace. A session that has no use for an
// index still purges from one what its rules cover.
func (s *Session) openSearcher() {
	opts := retrieval.Options{Retrieval: s.agent.Recipe.Retrieval, Rules: s.rules}
	if !opts.Enabled && !s.host.indexes.Has(s.workspace.Root) {
		return
	}
	for a := range s.host.agent.All {
		opts.Others = append(opts.Others, rule.NewSet(s.workspace, a.Recipe.Preset, false, a.Recipe.Rules))
	}
	opts.Screen = func(ctx context.Context, text string) (string, error) {
		out, err := s.hooks.Fire(ctx, abi.Hook{Event: abi.PreContext, Source: provider.OwnPrefix + "embeddings", Text: text})
		if out.Block != nil && out.Block.Failed { // so that the text is tried again
			return "", fmt.Errorf("hook %s failed", out.Block.Name)
		}
		return out.Text, err
	}
	ctx, _ := s.reach(s.life)
	s.searcher = s.host.indexes.Open(ctx, opts)
	s.searcher.Start()
}

func (s *Session) closeSearcher() {
	if s.searcher != nil {
		s.searcher.Close()
	}
}

func indexCommand(_ context.Context, s *Session, _ string) (CommandResult, error) {
	if !s.agent.Recipe.Retrieval.Enabled {
		return say("Retrieval is off. In the recipe, enabled = true under [retrieval] turns it on.", nil)
	}
	return say("Retrieval is on: "+s.searcher.Status()+".", nil)
}

// retrievalSources is called as a turn starts, which is when files start to be
// sent for embedding: a session that is only opened sends nothing.
func (s *Session) retrievalSources() []provider.Own {
	r := s.agent.Recipe
	if !r.Retrieval.Enabled {
		return nil
	}
	if s.searcher.Embed(); !r.Retrieval.Provider || r.Context.Isolated {
		return nil
	}
	return []provider.Own{{Name: retrievalSource, Provide: func(ctx context.Context, query string, shown []string) ([]abi.Item, error) {
		items, notes, err := s.searcher.Provide(ctx, query, shown)
		for _, note := range notes {
			s.warnOnce(event.Notice{Source: provider.OwnPrefix + retrievalSource, Text: note})
		}
		return items, err
	}}}
}
