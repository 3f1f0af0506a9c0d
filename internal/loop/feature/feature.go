// Package feature is the seam between the loop and all that a session can do.
// Commands, files, goals, skills, memory and compaction are each one [Feature],
// built for each session from its [Parts]. Package agent has the list.
package feature

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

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
	MayEnd func(context.Context, *Turn) (objection string, err error)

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

// Turn is the features as they were when a turn began.
type Turn struct {
	Features []Feature
	// Gate leads to the tools of all of them.
	Gate *gate.Gate
	// Warnings are those of all of them.
	Warnings []event.Notice
}

// NewTurn asks each feature what it adds to a turn. The gate has the features'
// lasting tools, and those for the turn follow them.
func NewTurn(ctx context.Context, features []Feature, g gate.Gate) *Turn {
	t := &Turn{Gate: &g}
	for _, f := range features {
		t.Features = append(t.Features, f)
		t.Warnings = append(t.Warnings, f.Warnings...)
		if f.ForTurn != nil {
			more := f.ForTurn(ctx)
			t.Features = append(t.Features, more)
			t.Warnings = append(t.Warnings, more.Warnings...)
			g.Tools = append(g.Tools, more.Tools...)
		}
	}
	return t
}

// Offers reports whether the turn has a tool, and the rules leave it some use.
func (t *Turn) Offers(name string) bool {
	return slices.ContainsFunc(t.Gate.Tools, func(tool *gate.Tool) bool {
		return tool.Name() == name && tool.Judge(t.Gate.Rules()).Verdict != event.Deny
	})
}

// BeforeStep runs that of each feature.
func (t *Turn) BeforeStep(ctx context.Context) error {
	for _, f := range t.Features {
		if f.BeforeStep == nil {
			continue
		}
		if err := f.BeforeStep(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// Command is something that a person types after a slash.
type Command struct {
	Name, Usage, Description string
	// Waits has the command wait for the running turn, and run with the request's
	// header up to date.
	Waits bool
	// Safe says that the command can loosen nothing, so a server may offer it to its clients.
	Safe bool
	// Run gets the rest of the line. Its reply counts only if there is no error.
	Run func(ctx context.Context, args string) (Reply, error)
}

// Reply is a command's answer: text for the person, and perhaps a prompt to run.
type Reply struct {
	Text, Prompt string
	// Diff says that the text is a unified diff. Draft is a prompt that the person may want to edit and send again.
	Diff  bool
	Draft string
}

// ErrUnfinished marks the error of a turn that has no whole answer, or that may not go on.
var ErrUnfinished = errors.New("unfinished")

// Table aligns rows whose cells end in tabs.
func Table(rows []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, strings.Join(rows, "\n"))
	_ = w.Flush() // a builder takes every write
	return out.String()
}

// FirstWord splits a command's arguments after the first.
func FirstWord(args string) (word, rest string) {
	if i := strings.IndexFunc(args, unicode.IsSpace); i >= 0 {
		return args[:i], strings.TrimSpace(args[i:])
	}
	return args, ""
}
