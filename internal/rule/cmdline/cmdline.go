// Package cmdline reads shell text, and says what running it would do.
//
// It sees what the text says, not what a program does with its arguments. That
// is enough to stop an honest mistake; the boundary is the OS sandbox.
//
// Start at [Effects]. script.go walks the syntax tree, command.go looks through
// wrappers such as env and sh -c, files.go finds the files that a command names,
// destroy.go those that it deletes or overwrites, and place.go follows cd.
package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/rule"
)

// Confinement says what stands around a command as it runs.
type Confinement int

const (
	// Unconfined is nothing: each simple command also has an [abi.Unconfined] effect.
	Unconfined Confinement = iota
	// External is a container that the user vouches for, and that knows no rule.
	External
	// Sandboxed is the OS sandbox, which itself holds a command to the path rules.
	Sandboxed
)

// Intended returns a command's confinement on a machine where the OS sandbox
// works. unconfined says that the call asks to leave it.
func Intended(rules *rule.Set, unconfined bool) Confinement {
	switch {
	case unconfined || rules.Preset == rule.DangerFullAccess:
		return Unconfined
	case rules.External:
		return External
	}
	return Sandboxed
}

const (
	maxBytes   = 100_000 // Linux passes no argument over 128 KiB
	maxDepth   = 32
	maxEffects = 4000
	maxWords   = 50_000
)

// Effects returns the effects of running text with bash in the working folder:
// one for each simple command, of which there is always one, and those on the
// files that the text names. The same text, rules and files give the same
// effects. An error speaks of the text alone.
func Effects(text string, rules *rule.Set, confinement Confinement) ([]abi.Effect, error) {
	return read(text, rules, confinement, nil)
}

// Losses are what a command line plainly deletes or overwrites: paths that exist now. They are
// absolute and sorted, and their folders are free of links. A word that cannot be known gives none.
type Losses struct {
	// Whole go with all under them, and Untracked with what git neither tracks nor ignores.
	Whole, Untracked []string
}

// EffectsAndLosses is [Effects], and also returns the text's losses.
func EffectsAndLosses(text string, rules *rule.Set, confinement Confinement) ([]abi.Effect, Losses, error) {
	lost := losses{disk: reader{rules: rules, maxMatches: maxLookups / 2}}
	effects, err := read(text, rules, confinement, &lost)
	if err != nil {
		return nil, Losses{}, err
	}
	slices.Sort(lost.paths)
	slices.Sort(lost.untracked)
	return effects, Losses{slices.Compact(lost.paths), slices.Compact(lost.untracked)}, nil
}

func read(text string, rules *rule.Set, confinement Confinement, lost *losses) ([]abi.Effect, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("the command is empty")
	case len(text) > maxBytes:
		return nil, fmt.Errorf("the command has %d bytes, and the limit is %d; put long text in a file first", len(text), maxBytes)
	}
	r := reader{
		rules:       rules,
		confinement: confinement,
		place:       place{dirs: []string{rules.Workspace.Dir}},
		seen:        map[string]bool{},
		maxMatches:  maxPaths,
		losses:      lost,
	}
	r.script(text)
	if r.words == 0 {
		r.add(known(":"))
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.effects, nil
}

// reader gathers effects. After its first error it does no more work.
type reader struct {
	rules       *rule.Set
	confinement Confinement
	maxMatches  int // of one glob
	// losses is nil if nobody asks for them.
	losses *losses

	source string // the script that is being read
	place
	depth int
	// branches counts the conditions and loops around the current statement.
	branches int

	effects []abi.Effect
	seen    map[string]bool
	words   int
	lookups int
	err     error
}

// add records a simple command.
func (r *reader) add(words ...word) {
	r.words += len(words)
	r.checkLimit(r.words, maxWords, "words")
	e := abi.Effect{Kind: abi.Shell}
	for i, w := range words {
		e.Argv = append(e.Argv, w.text)
		if w.unknown {
			e.Unknown = append(e.Unknown, i)
		}
	}
	r.record(e)
	if r.confinement == Unconfined {
		e.Kind = abi.Unconfined
		r.record(e)
	}
}

func (r *reader) record(e abi.Effect) {
	key := fmt.Sprintf("%s %q %q %d", e.Kind, e.Path, e.Argv, e.Unknown)
	if r.seen[key] {
		return
	}
	r.seen[key] = true
	r.effects = append(r.effects, e)
	r.checkLimit(len(r.effects), maxEffects, "effects")
}

// nested runs read one level deeper, unless that is too deep.
func (r *reader) nested(read func()) {
	r.depth++
	r.checkLimit(r.depth, maxDepth, "levels of nesting")
	if r.err == nil {
		read()
	}
	r.depth--
}

func (r *reader) fail(err error) {
	r.err = cmp.Or(r.err, err)
}

// checkLimit fails for a command that has more than limit of something.
func (r *reader) checkLimit(count, limit int, what string) {
	if count > limit {
		r.fail(fmt.Errorf("the command is too long or too deeply nested to judge (over %d %s); split it into several calls", limit, what))
	}
}
