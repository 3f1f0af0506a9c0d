package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	chatapi "github.com/bridle/bridle/internal/model/chat"
	"github.com/bridle/bridle/internal/model/dialect"
	responsesapi "github.com/bridle/bridle/internal/model/responses"
)

// defaultAPI is meant where a recipe or a header names none. Headers always leave it out.
const defaultAPI = "chat"

// dialects holds every API, by the name that recipes and journals use.
var dialects = map[string]*dialect.Dialect{
	defaultAPI:  &chatapi.Dialect,
	"responses": &responsesapi.Dialect,
}

func findDialect(api string) (*dialect.Dialect, error) {
	d, ok := dialects[cmp.Or(api, defaultAPI)]
	if !ok {
		return nil, fmt.Errorf("the request is for the API %q, which this version of Bridle does not know: upgrade Bridle", api)
	}
	return d, nil
}

// NewEncoder is the [surface.NewEncoder] for every API and encoding that Bridle knows.
func NewEncoder(h event.RequestHeader) (surface.Encoder, error) {
	d, err := findDialect(h.API)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(d.Encodings, h.Encoding) {
		return nil, fmt.Errorf("the request has encoding %d, and this version of Bridle knows none past %d: upgrade Bridle", h.Encoding, slices.Max(d.Encodings))
	}
	return d.NewEncoder(h), nil
}
