package retrieval

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// ToolName is the name of the tool.
const ToolName = "search_workspace"

const (
	// A turn starts without the provider rather than wait longer than this for the index.
	providerPatience = 2 * time.Second
	providerHits     = 4
)

const toolDescription = "Find the workspace's files that best match a question, some keywords or an identifier, each with its best passage. " +
	"Use it when you do not know the exact text; use grep for every occurrence of a pattern."

type toolArgs struct {
	Query string `json:"query"`
}

// Tool returns search_workspace. Its effect is a read of the workspace.
func Tool(searcher func() *Searcher) *gate.Tool {
	traits := gate.Traits{ReadOnly: true, Always: []abi.EffectKind{abi.Read}}
	return gate.BuiltIn(ToolName, toolDescription, traits, func(rules *rule.Set, args toolArgs) (gate.Plan, error) {
		if !strings.ContainsFunc(args.Query, inIdentifier) {
			return gate.Plan{}, errors.New("the query has no words; to search for symbols, use grep")
		}
		return gate.Plan{Effects: []abi.Effect{{Kind: abi.Read, Path: "."}}, Run: func(ctx context.Context) abi.ToolResult {
			result, err := searcher().Search(ctx, Request{Query: args.Query, Rules: rules, Progress: func(text string) { gate.Progress(ctx, text) }})
			switch {
			case ctx.Err() != nil:
				return abi.ToolResult{Content: "The call was cancelled.", IsError: true}
			case err != nil:
				return abi.ToolResult{Content: fmt.Sprintf("The search failed: %v. Use grep instead.", err), IsError: true}
			}
			var parts []string
			for _, hit := range result.Hits {
				parts = append(parts, hit.show(relativePath(rules.Workspace, hit.Path)))
			}
			if len(parts) == 0 {
				parts = append(parts, "No matches.\n")
			}
			for _, note := range result.Notes {
				parts = append(parts, "["+note+"]\n")
			}
			return abi.ToolResult{Content: strings.Join(parts, "\n")}
		}}, nil
	})
}

// relativePath returns a path as the file tools take it: relative to the working folder.
func relativePath(w workspace.Workspace, path string) string {
	name, _ := filepath.Rel(w.Dir, filepath.Join(w.Root, filepath.FromSlash(path))) // both lie under the root
	return filepath.ToSlash(name)
}

// Provide returns the passages that best match a prompt, each with its file's
// path as its ID. It withdraws those shown earlier that may no longer be read.
func (s *Searcher) Provide(ctx context.Context, prompt string, shown []string) (items []abi.Item, notes []string, err error) {
	rules := s.opts.Rules()
	for _, path := range shown {
		if !readable(rules, path) {
			items = append(items, abi.Item{ID: path})
		}
	}
	if !strings.ContainsFunc(prompt, inIdentifier) {
		return items, nil, nil
	}
	result, err := s.Search(ctx, Request{Query: prompt, Rules: rules, Patience: providerPatience})
	for rank, hit := range result.Hits[:min(len(result.Hits), providerHits)] {
		// These are guesses, so they yield to what a provider is sure of.
		items = append(items, abi.Item{ID: hit.Path, Text: hit.show(relativePath(rules.Workspace, hit.Path)), Relevance: 0.5 - 0.05*float64(rank)})
	}
	if len(result.Hits) == 0 {
		result.Notes = nil
	}
	return items, result.Notes, err
}
