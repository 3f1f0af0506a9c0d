package provider

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
)

const (
	// maxID bounds an ID. A longer one is replaced by its digest.
	maxID = 256
	// maxMisses bounds the items of one source that are weighed or shown to the
	// hooks in vain, so that a flood costs little more than its ranking.
	maxMisses = 64
)

// source is one provider's items, and what becomes of them.
type source struct {
	name     string
	priority int
	// bytes, if not 0, is a limit of its own.
	bytes int
	items []abi.Item

	quotas               quotas
	named                map[string]bool
	misses, cut, dropped int
}

// screener returns text as the hooks leave it, or "" if they withhold it.
type screener func(source, text string) (string, error)

// choose returns the messages for the best items that are new to the view and
// within the limits, and adds them to the view.
func choose(sources []*source, limits recipe.Providers, v *view, screen screener) (kept []event.Data, err error) {
	shared := tokenQuota(limits.Items, limits.Tokens)
	for _, s := range sources {
		s.named, s.quotas = map[string]bool{}, quotas{shared, tokenQuota(limits.SourceItems, limits.SourceTokens)}
		if s.bytes > 0 {
			s.quotas = quotas{byteQuota(s.bytes)}
		}
		// These come first, since another item may now have the same text.
		kept = append(kept, s.withdraw(v)...)
	}
	for _, c := range rank(sources) {
		m, ok, err := c.source.consider(*c.item, v, screen)
		if err != nil {
			return nil, err
		}
		if ok {
			v.add(m)
			kept = append(kept, m)
		}
	}
	return kept, nil
}

type candidate struct {
	source    *source
	item      *abi.Item
	relevance float64
	place     int
}

// rank orders the items that have text by relevance, then by priority, and then
// as the recipe and the providers list them.
func rank(sources []*source) (ranked []candidate) {
	byPriority := func(a, b *source) int { return cmp.Compare(b.priority, a.priority) }
	for _, s := range slices.SortedStableFunc(slices.Values(sources), byPriority) {
		ranked = slices.Grow(ranked, len(s.items))
		for i := range s.items {
			c := candidate{source: s, item: &s.items[i], place: len(ranked)}
			if !math.IsNaN(c.item.Relevance) {
				c.relevance = min(max(c.item.Relevance, 0), 1)
			}
			if !blank(c.item.Text) {
				ranked = append(ranked, c)
			}
		}
	}
	slices.SortFunc(ranked, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.relevance, a.relevance), a.place-b.place) })
	return ranked
}

// withdraw takes back what the model sees under the IDs of items without text.
func (s *source) withdraw(v *view) (messages []event.Data) {
	for _, item := range s.items {
		if !blank(item.Text) {
			continue
		}
		if m := s.message(item.ID, withdrawn); v.names(m) && !v.shows(m) {
			v.add(m)
			messages = append(messages, m)
		}
	}
	return messages
}

// consider returns the message for an item, if it is to be kept. The hooks see the
// whole text, since a cut could split a secret, and the quotas what they leave.
func (s *source) consider(item abi.Item, v *view, screen screener) (m event.ContextMessage, ok bool, err error) {
	if s.misses >= maxMisses || s.quotas.full() {
		// Most of a flood ends here, so its text is not even read.
		if !v.shows(event.ContextMessage{Source: s.name, ID: item.ID, Text: item.Text}) {
			s.dropped++
		}
		return m, false, nil
	}
	m = s.message(item.ID, item.Text)
	switch {
	case v.shows(m):
		s.named[m.ID] = true
		return m, false, nil
	case !s.quotas.mayTake(m):
		s.misses, s.dropped = s.misses+1, s.dropped+1
		return m, false, nil
	}
	m, err = s.screened(m, screen)
	if err != nil {
		return m, false, err
	}
	s.named[m.ID] = true
	if blank(m.Text) || v.shows(m) {
		s.misses++
		return m, false, nil
	}
	whole := m.Text
	m.Text = s.quotas.take(m)
	if m.Text == "" {
		s.misses, s.dropped = s.misses+1, s.dropped+1
	} else if m.Text != whole {
		s.cut++
	}
	return m, m.Text != "", nil
}

// screened takes a message's ID and text through the hooks. It has no text if
// they withhold either.
func (s *source) screened(m event.ContextMessage, screen screener) (_ event.ContextMessage, err error) {
	if m.ID != "" {
		m.ID, err = screen(s.name, m.ID)
		if err != nil || m.ID == "" {
			return event.ContextMessage{}, err
		}
	}
	m.Text, err = screen(s.name, m.Text)
	return s.message(m.ID, m.Text), err
}

// message returns an item as the journal would hold it. Only the best item of a
// reply keeps an ID that several have, or each would forever replace the other.
func (s *source) message(id, text string) event.ContextMessage {
	id = clean(id)
	if len(id) > maxID {
		id = fmt.Sprintf("%.8x", sha256.Sum256([]byte(id)))
	}
	if s.named[id] {
		id = ""
	}
	return event.ContextMessage{Source: s.name, ID: id, Text: clean(text)}
}

func clean(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// loss tells the user what did not fit, if anything.
func (s *source) loss() string {
	var parts []string
	if s.cut > 0 {
		parts = append(parts, count(s.cut)+" cut")
	}
	if s.dropped > 0 {
		parts = append(parts, count(s.dropped)+" left out")
	}
	if parts == nil {
		return ""
	}
	if s.bytes > 0 {
		return strings.Join(parts, " and ") + " to keep within the guest's limits.context"
	}
	return strings.Join(parts, " and ") + " to keep within [context.providers]"
}

func count(items int) string {
	if items == 1 {
		return "1 item"
	}
	return fmt.Sprint(items, " items")
}
