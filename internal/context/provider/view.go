package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

// withdrawn is what the model reads under an ID that a provider has taken back.
const withdrawn = "[Withdrawn: what this source said earlier under this id no longer applies.]"

const (
	cutOpening = "\n[Cut to fit: "
	cutFormat  = cutOpening + "%d of %d bytes are shown.]"
)

func cutNote(shown, whole int) string { return fmt.Sprintf(cutFormat, shown, whole) }

// view indexes the context that the model sees.
type view struct {
	// latest holds the newest text under each ID, which replaces the older ones.
	latest map[name]string
	// texts counts the texts that have not been replaced.
	texts map[string]int
	// sizes holds their lengths, which rule out most texts without hashing them.
	sizes map[int]bool
	// heads holds the starts of the items that were cut and have no ID.
	heads map[length][]string
}

type name struct{ source, id string }

type length struct {
	source string
	bytes  int
}

func newView(entries []surface.Entry) *view {
	v := &view{latest: map[name]string{}, texts: map[string]int{}, sizes: map[int]bool{}, heads: map[length][]string{}}
	v.follow(entries)
	return v
}

func (v *view) follow(entries []surface.Entry) {
	for _, entry := range entries {
		if m, ok := entry.Data.(event.ContextMessage); ok {
			v.add(m)
		}
	}
}

// add notes a message. To add the same messages again changes no answer.
func (v *view) add(m event.ContextMessage) {
	v.texts[m.Text]++
	v.sizes[len(m.Text)] = true
	if m.ID != "" {
		if older, ok := v.latest[name{m.Source, m.ID}]; ok {
			v.texts[older]--
		}
		v.latest[name{m.Source, m.ID}] = m.Text
	} else if head, whole, ok := uncut(m.Text); ok {
		v.heads[length{m.Source, whole}] = append(v.heads[length{m.Source, whole}], head)
	}
}

// names reports whether the model has seen anything under m's ID.
func (v *view) names(m event.ContextMessage) bool {
	_, ok := v.latest[name{m.Source, m.ID}]
	return ok
}

// ids returns the IDs under which the model sees something of a source.
func (v *view) ids(source string) (ids []string) {
	for n, text := range v.latest {
		if n.source == source && text != withdrawn {
			ids = append(ids, n.id)
		}
	}
	slices.Sort(ids)
	return ids
}

// shows reports whether m would tell the model nothing new. An item that was
// cut counts as shown, or it would be sent again whenever the room differed.
func (v *view) shows(m event.ContextMessage) bool {
	if latest, ok := v.latest[name{m.Source, m.ID}]; ok {
		head, whole, cut := uncut(latest)
		return latest == m.Text || cut && whole == len(m.Text) && strings.HasPrefix(m.Text, head)
	}
	for _, head := range v.heads[length{m.Source, len(m.Text)}] {
		if strings.HasPrefix(m.Text, head) {
			return true
		}
	}
	return v.sizes[len(m.Text)] && v.texts[m.Text] > 0
}

// uncut returns what is left of a text that was cut, and its length before.
func uncut(text string) (head string, whole int, ok bool) {
	i := strings.LastIndex(text, cutOpening)
	if i < 0 {
		return "", 0, false
	}
	var shown int
	_, err := fmt.Sscanf(text[i:], cutFormat, &shown, &whole)
	return text[:i], whole, err == nil && shown == i
}
