package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/context/knowledge"
	"github.com/bridle/bridle/internal/context/provider"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// The most passages that come with a prompt, and that a search gives.
const promptPassages, searchPassages = 4, 8

// knowledgeSources is there also when the recipe has dropped a bound package, to stop the turn.
func (s *Session) knowledgeSources() []provider.Own {
	if len(s.agent.Recipe.Knowledge) == 0 && len(s.state.Knowledge()) == 0 {
		return nil
	}
	return []provider.Own{{Name: "knowledge", Required: true, Provide: func(ctx context.Context, query string, _ []string) (items []abi.Item, _ error) {
		found, err := s.searchKnowledge(ctx, query, min(promptPassages, s.agent.Recipe.Context.Providers.SourceItems))
		for _, passage := range found {
			// Nobody asked for these, so the weak ones stay out.
			if passage.Relevance >= found[0].Relevance/2 {
				items = append(items, abi.Item{Text: passage.String(), Relevance: passage.Relevance})
			}
		}
		return items, err
	}}}
}

func (s *Session) knowledgeTools() []*gate.Tool {
	var names []string
	for _, k := range s.agent.Recipe.Knowledge {
		names = append(names, k.String())
	}
	if len(names) == 0 {
		return nil
	}
	spec := abi.ToolSpec{
		Name: agent.KnowledgeTool,
		Description: "Search the documents of " + strings.Join(names, ", ") + " by their words. No other tool can read them. " +
			"Each passage starts with its citation in brackets; give that when you rely on the passage.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"],"additionalProperties":false}`),
	}
	return []*gate.Tool{gate.MustTool(spec, gate.Traits{ReadOnly: true}, func(_ *rule.Set, args struct{ Query string }) (gate.Plan, error) {
		if strings.TrimSpace(args.Query) == "" {
			return gate.Plan{}, errors.New("the query is empty")
		}
		return sessionPlan(func(ctx context.Context, s *Session) (string, error) {
			found, err := s.searchKnowledge(ctx, args.Query, searchPassages)
			if len(found) == 0 {
				return "No passage has any of these words. Try others.", err
			}
			texts := make([]string, len(found))
			for i, passage := range found {
				texts[i] = passage.String()
			}
			return strings.Join(texts, "\n\n"), nil
		}), nil
	})}
}

// searchKnowledge is the one way from a session to a package's text.
func (s *Session) searchKnowledge(ctx context.Context, query string, limit int) ([]knowledge.Passage, error) {
	packages, err := s.bindKnowledge()
	if err != nil {
		return nil, err
	}
	return knowledge.Search(ctx, s.host.places.Cache, packages, query, limit)
}

// bindKnowledge returns the recipe's packages, and binds the session to those that
// are new to it. It fails unless each one that is bound is there, and unchanged.
func (s *Session) bindKnowledge() (packages []*knowledge.Package, _ error) {
	named, bound := s.agent.Recipe.Knowledge, s.state.Knowledge()
	for _, b := range bound {
		now := "no longer names it (or is no longer trusted)"
		if i := slices.IndexFunc(named, func(k recipe.Knowledge) bool { return k.ID == b.ID }); i >= 0 {
			if named[i].SHA256 == b.SHA256 {
				continue
			}
			now = fmt.Sprintf("now names a different package, %s, at %s", named[i], named[i].Origin)
		}
		return nil, fmt.Errorf("this session is bound to the knowledge package %s@%s, and the recipe %s; start a new session, or name %s in [[knowledge]] again, with sha256 = %q",
			b.ID, b.Version, now, b.Source, b.SHA256)
	}
	var binds []event.Data
	for _, k := range named {
		if err := k.Check(); err != nil {
			if errors.Is(err, fs.ErrNotExist) {
				err = errors.New("it is missing")
			}
			return nil, fmt.Errorf("cannot use the knowledge package %s in %s: %w; put back the file whose sha256 is %s, or name another in the recipe and start Bridle again with a new session",
				k, k.Name, err, k.SHA256)
		}
		if !slices.ContainsFunc(bound, func(b event.KnowledgeBind) bool { return b.ID == k.ID }) {
			binds = append(binds, event.KnowledgeBind{ID: k.ID, Version: k.Version, SHA256: k.SHA256, Source: k.Name})
		}
		packages = append(packages, k.Package)
	}
	return packages, s.log.Append(binds...)
}
