// Package memory keeps short texts from one session to the next. Each belongs to
// one [event.Owner], and is recalled only once a person or the application has
// activated it. docs/reference/memory.md describes it for users.
//
// Start at [Memory], one owner's part of a [Database]: change.go has what alters
// it, and recall.go how it is searched.
package memory

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/host/event"

	"github.com/bridle/bridle/internal/confine/process"
)

const (
	// MaxText bounds a record's text, and a piece of evidence, in bytes.
	MaxText = 4096
	// MaxCandidates is how many candidates may wait before the model and the
	// guests can propose no more.
	MaxCandidates = 100
)

// Errors that callers tell apart.
var (
	// ErrNotFound is also the error for a record of another owner.
	ErrNotFound = errors.New("there is no memory")
	ErrState    = errors.New("the memory is")
	ErrInvalid  = errors.New("cannot keep")
)

// ownerKey leads the primary key of every table.
func ownerKey(o event.Owner) string {
	names := fmt.Appendf(nil, "%d:%s%d:%s%s", len(o.Tenant), o.Tenant, len(o.Principal), o.Principal, o.Scope)
	return fmt.Sprintf("%.16x", sha256.Sum256(names))
}

// The states of a record.
const (
	Candidate  = "candidate"
	Active     = "active"
	Superseded = "superseded"
	Forgotten  = "forgotten"
)

// Record is one memory.
type Record struct {
	ID    string `json:"id"`
	State string `json:"state"`
	Text  string `json:"text"`
	// By and Session say who wrote the text.
	By      string `json:"by"`
	Session string `json:"session,omitempty"`
	// Supersedes is the ID of the record whose place this one took.
	Supersedes string    `json:"supersedes,omitempty"`
	Created    time.Time `json:"created"`
}

// Entry is one line of the audit. It never holds a record's text.
type Entry struct {
	Time time.Time `json:"time"`
	// Action is "proposed", "activated", "superseded", "forgotten" or "recalled".
	Action   string `json:"action"`
	ID       string `json:"id"`
	By       string `json:"by,omitempty"`
	Session  string `json:"session,omitempty"`
	Evidence string `json:"evidence,omitempty"`
}

// Actor is who makes a change, and in which session if any.
type Actor struct{ By, Session string }

// The actors that may do more than propose.
const (
	Person      = "person"
	Application = "application"
)

func (a Actor) mayReview() bool { return a.By == Person || a.By == Application }

// OutsideAgent fails if an agent started this process, which then cannot speak for a person.
func OutsideAgent() error {
	if os.Getenv(process.AgentVariable) != "" {
		return errors.New("an agent's command cannot manage memory; propose with the remember tool, and leave the review to the user")
	}
	return nil
}

// Clean returns a text as it would be stored, or says why it cannot be. What a
// person cannot see they cannot review, so invisible characters are refused.
func Clean(text string) (string, error) { return clean("memory", text) }

func clean(what, text string) (string, error) {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	switch {
	case text == "":
		return "", fmt.Errorf("%w the %s: it is empty", ErrInvalid, what)
	case len(text) > MaxText:
		return "", fmt.Errorf("%w the %s: it has %d bytes; shorten it to %d", ErrInvalid, what, len(text), MaxText)
	case !utf8.ValidString(text):
		return "", fmt.Errorf("%w the %s: it is not UTF-8", ErrInvalid, what)
	}
	for _, r := range text {
		if invisible(r) {
			return "", fmt.Errorf("%w the %s: remove its invisible character %U", ErrInvalid, what, r)
		}
	}
	return text, nil
}

func invisible(r rune) bool {
	switch r {
	case '\n', '\t', '\u200c', '\u200d', '\u200e', '\u200f', '\ufe0e', '\ufe0f': // some scripts and emoji need these
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector)
}
