package program

import (
	"context"
	_ "embed"
	"encoding/json"
	"regexp"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
)

//go:embed runner.js
var runner []byte

// Engine is the guest that runs scripts, for all sessions of an agent.
// It is loaded for the first, since most
// sessions run none.
type Engine struct {
	limits recipe.Program
	loader guest.Loader
	spec   recipe.Guest
	// slot holds the guest, or nil until it has loaded. Whoever loads it keeps
	// the slot empty meanwhile.
	slot chan *guest.Guest
}

// NewEngine loads nothing yet.
func NewEngine(loader guest.Loader, limits recipe.Program) *Engine {
	e := &Engine{limits, loader, recipe.Guest{
		Name: name, Origin: "[program]", JS: true, Code: &recipe.Source{Name: "runner.js", Data: runner}, Config: json.RawMessage("{}"),
		Grants: abi.Grants{Clock: true},
		Limits: recipe.GuestLimits{Time: limits.Time, Memory: int64(limits.Memory)},
	}, make(chan *guest.Guest, 1)}
	e.slot <- nil
	return e
}

// get returns the guest. A load that fails or is cancelled is tried again next time.
func (e *Engine) get(ctx context.Context) (g *guest.Guest, err error) {
	select {
	case g = <-e.slot:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { e.slot <- g }()
	if g == nil {
		g, err = e.loader.Load(ctx, e.spec)
	}
	return g, err
}

// explain words a failure without the runner, of which the script's author knows nothing.
func explain(err error) string {
	text := regexp.MustCompile(`^runner\.js[:\d]* `).ReplaceAllString(err.Error(), "")
	return regexp.MustCompile(`^guest "`+name+`"`).ReplaceAllString(text, "it")
}
