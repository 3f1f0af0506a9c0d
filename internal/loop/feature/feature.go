// Package feature is the seam between the loop and all that a session can do.
// Commands, files, goals, skills, memory and compaction are each one [Feature],
// built for each session from its [Parts]. Package agent has the list.
package feature

import (
	"context"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
)

// Feature is one thing that a session can do. Every field is optional, and the
// loop takes features in the order of their list.
//
// Building a feature does no I/O, since that is also how the names of its tools
// and commands are found. Work begins in Start.
type Feature struct {
	Tools []*gate.Tool
	// Reserves names the tools that the feature has only at times, so that rules
	// can name them and no guest can take their names.
	Reserves []string
	Sections []Section
	Sources  []Source
	// Warnings are for people, who get each once in a session.
	Warnings []event.Notice

	// BeforeStep adds to the surface what the model should see next. It runs again
	// after a compaction, to bring back what that has hidden.
	BeforeStep func(context.Context, *Turn) error
	// BeforeRequest runs once the surface and the request's header are complete.
	BeforeRequest func(context.Context, *Turn) error
	// AfterError may repair what made the model fail, and ask for another try.
	AfterError func(context.Context, *Turn, error) (retry bool, err error)
	// MayEnd is asked when the model has answered. To keep the turn going, it
	// returns what the model is to be told.
	MayEnd func(*Turn) (objection string)

	// ForTurn adds any of the fields above to one turn, which keeps them to its
	// end. It is also called to list the tools, so it must change nothing.
	ForTurn func(context.Context) Feature

	Commands []Command
	// Start is called once the session is on the disk. Its context ends with the session.
	Start func(context.Context) error
	// OnTighten is called when a person has lowered the preset.
	OnTighten func()
	// Close is called when nothing else runs, also if Start was not.
	Close func() error
}

// Section is a part of the system text. It should stay the same from step to step,
// so that a provider's prefix cache keeps hitting. Whatever varies is a message.
type Section struct {
	Name string
	// Text is asked at each step. An empty section is left out.
	Text func() string
	// Own marks Bridle's own words, the only ones that skip the hooks.
	Own bool
	// Tool, if set, leaves the section out unless the model is offered that tool.
	Tool string
}

// Fixed returns the Text of a section that never changes.
func Fixed(text string) func() string { return func() string { return text } }

// SourcePrefix starts the name of a [Source] in the journal. No guest's name has a colon.
const SourcePrefix = "bridle:"

// Source gives context. It is asked at the start of a turn and after a compaction,
// and its items are ranked, screened and bounded like a guest's.
type Source struct {
	Name string
	// Provide is also told which of its IDs the model sees, so that it can withdraw some.
	Provide func(ctx context.Context, query string, shown []string) ([]abi.Item, error)
	// Required has a failure end the turn.
	Required bool
	// Given, if set, hears of the items that are kept, before they are journaled.
	// An error ends the turn.
	Given func(ctx context.Context, ids []string) error
}
