package provider

import (
	"math"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/text/tokens"
)

const (
	// worthCutting is the least room, in bytes or tokens, for which an item is
	// cut rather than dropped. It is well over the size of the note of a cut.
	worthCutting = 100
	// perFrame is what a byte limit is charged for an item's frame, which bounds
	// the number of small items.
	perFrame = 32
	// stride is about how many bytes are counted at once.
	stride = 128
)

// quota bounds some items, and the size of their IDs and texts.
//
// A token has at least one byte. So text is charged by its bytes until that
// leaves too little room, and the tokenizer's table, which is slow to load, is
// needed only near the limit.
type quota struct {
	items, room int
	size        func(text string) int
	// frame is charged for each item.
	frame int
	// uncounted holds the texts that have been charged by their bytes.
	uncounted []string
}

func tokenQuota(items, limit int) *quota {
	return &quota{items: items, room: limit, size: tokens.Count}
}

func byteQuota(limit int) *quota {
	return &quota{items: math.MaxInt, room: limit, size: func(text string) int { return len(text) }, frame: perFrame}
}

// fit returns text and its size: whole, cut with a note that says so, or "" if
// there is too little room. It counts little more than fits, however long the text.
func (b *quota) fit(text string, room int) (string, int) {
	// Few texts have this many bytes to a token, so a longer one is not counted whole.
	const dense = 8
	if room <= 0 {
		return "", 0
	}
	end := len(text)
	if end/dense > room {
		end = b.head(text, room)
	}
	for end > 0 {
		kept := text
		if end < len(text) {
			if room < worthCutting {
				break
			}
			kept = text[:end] + cutNote(end, len(text))
		}
		size := b.size(kept)
		if size <= room {
			return kept, size
		}
		end = boundary(text, max(end*(room-b.size(cutNote(end, end)))/size, 0))
	}
	return "", 0
}

// head returns about how many bytes from the start of text fit in room.
func (b *quota) head(text string, room int) (end int) {
	for end < len(text) && room >= 0 {
		next := end + boundary(text[end:], stride)
		room, end = room-b.size(text[end:next]), next
	}
	return end
}

// quotas are all that one source's items must keep within. They have one unit.
type quotas []*quota

func (all quotas) full() bool {
	return slices.ContainsFunc(all, func(b *quota) bool { return b.items == 0 })
}

func (all quotas) surelyFit(m event.ContextMessage) bool {
	return !slices.ContainsFunc(all, func(b *quota) bool { return len(m.ID)+len(m.Text)+b.frame > b.room })
}

// left returns the exact room for the text of an item with the given ID.
func (all quotas) left(id string) int {
	room := math.MaxInt
	for _, b := range all {
		for _, text := range b.uncounted {
			b.room += len(text) - b.size(text)
		}
		room, b.uncounted = min(room, b.room-b.frame), nil
	}
	return room - all[0].size(id)
}

// mayTake reports whether any of m would be kept, unless a hook makes it longer.
func (all quotas) mayTake(m event.ContextMessage) bool {
	if all.surelyFit(m) || all.left(m.ID) >= worthCutting {
		return true
	}
	text, _ := all[0].fit(m.Text, all.left(m.ID))
	return text != ""
}

// take charges for as much of m as fits, and returns that text.
func (all quotas) take(m event.ContextMessage) string {
	text, size, uncounted := m.Text, len(m.Text), []string{m.ID, m.Text}
	if !all.surelyFit(m) {
		text, size = all[0].fit(m.Text, all.left(m.ID))
		if text == "" {
			return ""
		}
		uncounted = []string{m.ID}
	}
	for _, b := range all {
		b.items--
		b.room -= len(m.ID) + size + b.frame
		b.uncounted = append(b.uncounted, uncounted...)
	}
	return text
}

// boundary returns where to cut text so that at most size bytes stay: before a
// space if one is near, as a token would start there, and never inside a character.
func boundary(text string, size int) int {
	if len(text) <= size {
		return len(text)
	}
	near := max(size-stride/2, 0)
	if i := strings.LastIndexByte(text[near:size+1], ' '); i > 0 {
		return near + i
	}
	return len(clip.Head(text, size))
}
