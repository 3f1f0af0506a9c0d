package tui

import "slices"

// history holds what was sent, the oldest first.
type history struct {
	entries []string
	// back counts the steps from the draft, which is kept meanwhile.
	back  int
	draft string
}

func (h *history) add(text string) {
	h.entries = append(slices.DeleteFunc(h.entries, func(old string) bool { return old == text }), text)
	h.back = 0
}

// prepend puts older entries before those that are there. Of two that are the
// same, the newer stays.
func (h *history) prepend(older []string) {
	var entries []string
	seen := map[string]bool{}
	for _, text := range slices.Backward(slices.Concat(older, h.entries)) {
		if !seen[text] {
			entries, seen[text] = append(entries, text), true
		}
	}
	slices.Reverse(entries)
	h.entries = entries
}

// recall puts an older entry, or a newer one, in the editor.
func (h *history) recall(e *editor, older int) {
	if h.back == 0 {
		h.draft = e.text
	}
	h.back = min(max(h.back+older, 0), len(h.entries))
	switch h.back {
	case 0:
		e.set(h.draft)
	default:
		e.set(h.entries[len(h.entries)-h.back])
	}
}
