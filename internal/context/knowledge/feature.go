package knowledge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
	"github.com/bridle/bridle/internal/rule"
)

const toolName = "search_knowledge"

// The most passages that come with a prompt, and that a search gives.
const promptPassages, searchPassages = 4, 8

// session is a session's use of the recipe's packages.
type session struct {
	feature.Parts
	cacheDir string
}

// Feature gives passages with each prompt, and has the tool that searches for more.
// Indexes are kept in cacheDir.
func Feature(p feature.Parts, cacheDir string) feature.Feature {
	s, f := session{p, cacheDir}, feature.Feature{Reserves: []string{toolName}}
	// If the recipe has dropped a package that is bound, the source stops the turn.
	if len(p.Recipe.Knowledge) > 0 || len(p.State.Knowledge()) > 0 {
		f.Sources = []feature.Source{{Name: "knowledge", Required: true, Provide: s.provide}}
	}
	if len(p.Recipe.Knowledge) > 0 {
		f.Tools = []*gate.Tool{s.tool()}
	}
	return f
}

func (s session) provide(ctx context.Context, query string, _ []string) (items []abi.Item, _ error) {
	found, err := s.search(ctx, query, min(promptPassages, s.Recipe.Context.Providers.SourceItems))
	for _, passage := range found {
		// Nobody asked for these, so the weak ones stay out.
		if passage.Relevance >= found[0].Relevance/2 {
			items = append(items, abi.Item{Text: passage.String(), Relevance: passage.Relevance})
		}
	}
	return items, err
}

func (s session) tool() *gate.Tool {
	var names []string
	for _, k := range s.Recipe.Knowledge {
		names = append(names, k.String())
	}
	description := "Search the documents of " + strings.Join(names, ", ") + " by their words. No other tool can read them. " +
		"Each passage starts with its citation in brackets; give that when you rely on the passage."
	type arguments struct {
		Query string `json:"query"`
	}
	return gate.BuiltIn(toolName, description, gate.Traits{ReadOnly: true}, func(_ *rule.Set, args arguments) (gate.Plan, error) {
		if strings.TrimSpace(args.Query) == "" {
			return gate.Plan{}, errors.New("the query is empty")
		}
		return gate.TextPlan(func(ctx context.Context) (string, error) {
			found, err := s.search(ctx, args.Query, searchPassages)
			if len(found) == 0 {
				return "No passage has any of these words. Try others.", err
			}
			texts := make([]string, len(found))
			for i, passage := range found {
				texts[i] = passage.String()
			}
			return strings.Join(texts, "\n\n"), nil
		}), nil
	})
}

// search is the one way from a session to a package's text.
func (s session) search(ctx context.Context, query string, limit int) ([]Passage, error) {
	packages, err := s.bind()
	if err != nil {
		return nil, err
	}
	return Search(ctx, s.cacheDir, packages, query, limit)
}

// bind returns the recipe's packages, and binds the session to those that
// are new to it. It fails unless each one that is bound is there, and unchanged.
func (s session) bind() (packages []*knowledgefile.Package, _ error) {
	named, bound := s.Recipe.Knowledge, s.State.Knowledge()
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
	return packages, s.Log.Append(binds...)
}
