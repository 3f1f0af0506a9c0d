// Package shellguard is a hook that stops destructive shell commands.
//
// It judges the simple commands that the host has parsed. Like a shell rule,
// it stops honest mistakes; the OS sandbox is the boundary.
package shellguard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
)

// actions are what a check's key in the config may be set to.
var actions = map[string]abi.Action{"block": abi.ActionBlock, "ask": abi.ActionAsk, "off": abi.ActionContinue}

// New returns the guest. Its config maps a check's name to "block", "ask" or "off".
func New(config sdk.Config) (sdk.Guest, error) {
	var settings map[string]string
	if err := config.Decode(&settings); err != nil {
		return sdk.Guest{}, err
	}
	g := guard(slices.Clone(checks))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := g.set(name, settings[name]); err != nil {
			return sdk.Guest{}, fmt.Errorf("config: %w", err)
		}
	}
	return sdk.Guest{Hooks: sdk.Hooks{abi.PreToolUse: g.judge}}, nil
}

type guard []check

func (g guard) set(name, setting string) error {
	var names []string
	for _, c := range g {
		names = append(names, c.name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return fmt.Errorf("unknown key %q (the keys are: %s)", name, strings.Join(names, ", "))
	}
	action, ok := actions[setting]
	if !ok {
		return fmt.Errorf(`%q: want "block", "ask" or "off", got %q`, name, setting)
	}
	g[i].action = action
	g[i].undoable = nil // whoever sets a check means it for every call
	return nil
}

// judge gives the first block, or else the first ask.
func (g guard) judge(_ sdk.Host, event abi.Hook) (abi.Decision, error) {
	decision := abi.Continue()
	call := newCall(event)
	for _, c := range g {
		if c.action == abi.ActionContinue || c.action == decision.Action {
			continue
		}
		if subject, found := call.first(c); found {
			decision = abi.Decision{Action: c.action, Reason: fmt.Sprintf("`%s` %s (check %s)", shorten(subject), c.advice, c.name)}
		}
		if decision.Action == abi.ActionBlock {
			break
		}
	}
	return decision, nil
}

func shorten(text string) string {
	if len(text) <= 120 {
		return text
	}
	return strings.ToValidUTF8(text[:120], "") + "…"
}
