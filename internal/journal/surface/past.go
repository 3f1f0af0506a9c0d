package surface

import (
	"slices"

	"github.com/bridle/bridle/host/event"
)

// MaxUndo is how many turns a surface can go back.
const MaxUndo = 100

// past holds the surface as it was before each of the latest prompts, and before each undo.
// These share their entries with the present until a replace changes one.
type past struct {
	marks  [][]Entry
	undone []undone
	// shared counts the present's first entries that a mark may share.
	shared int
}

// undone is what one undo took away.
type undone struct {
	entries []Entry
	marks   [][]Entry
}

// Undoable returns how many turns can be taken back.
func (s *Surface) Undoable() int { return len(s.past.marks) }

func (s *Surface) applyPast(e event.Event) {
	p := &s.past
	switch data := e.Data.(type) {
	case event.UserMessage:
		if data.Queued != 0 {
			return
		}
		if len(p.marks) == MaxUndo {
			p.marks = slices.Delete(p.marks, 0, 1)
		}
		p.marks, p.shared, p.undone = append(p.marks, s.entries), len(s.entries), nil
	case event.TurnUndo:
		kept := max(len(p.marks)-len(data.Turns), 0)
		taken := undone{s.entries, slices.Clone(p.marks[kept:])}
		p.marks, p.undone = p.marks[:kept], append(p.undone, taken)
		if len(taken.marks) > 0 {
			s.goTo(taken.marks[0])
		}
	case event.TurnRedo:
		if len(p.undone) == 0 {
			return
		}
		taken := p.undone[len(p.undone)-1]
		p.marks, p.undone = append(p.marks, taken.marks...), p.undone[:len(p.undone)-1]
		if len(taken.marks) > 0 {
			s.goTo(taken.entries)
		}
	}
}

// goTo replaces all the entries.
func (s *Surface) goTo(entries []Entry) {
	s.entries, s.past.shared = slices.Clone(entries), 0
	s.generation++
	s.draft, s.gauge.tokens, s.gauge.entries, s.reasoningBytes = nil, 0, 0, 0
	for _, entry := range entries {
		s.reasoningBytes += reasoningItemBytes(entry.Data)
	}
}

// unshare makes the entries from an index on safe to change.
func (s *Surface) unshare(first int) {
	if first < s.past.shared {
		s.entries, s.past.shared = slices.Clone(s.entries), 0
	}
}
