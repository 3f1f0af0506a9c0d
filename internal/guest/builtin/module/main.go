// Command module is the Wasm module that holds every first-party guest.
package main

import (
	"github.com/bridle/bridle/guests/context-providers/clock"
	"github.com/bridle/bridle/guests/context-providers/git"
	"github.com/bridle/bridle/guests/context-providers/instructions"
	sessionreference "github.com/bridle/bridle/guests/context-providers/session-reference"
	"github.com/bridle/bridle/guests/context-providers/static"
	"github.com/bridle/bridle/guests/context-providers/tmux"
	loopguard "github.com/bridle/bridle/guests/hooks/loop-guard"
	requirechecks "github.com/bridle/bridle/guests/hooks/require-checks"
	"github.com/bridle/bridle/guests/hooks/secrets"
	shellguard "github.com/bridle/bridle/guests/hooks/shell-guard"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/tools/fetch"
	"github.com/bridle/bridle/guests/tools/todo"
)

func init() {
	sdk.RegisterSet(map[string]sdk.Constructor{
		"clock":             clock.New,
		"fetch":             fetch.New,
		"git":               git.New,
		"instructions":      instructions.New,
		"loop-guard":        loopguard.New,
		"require-checks":    requirechecks.New,
		"secrets":           secrets.New,
		"session-reference": sessionreference.New,
		"shell-guard":       shellguard.New,
		"static":            static.New,
		"tmux":              tmux.New,
		"todo":              todo.New,
	})
}

func main() {}
