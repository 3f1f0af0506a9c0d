package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
)

const editDescription = "Replace text in a file. old_text must match exactly, indentation included, and only once: " +
	"add nearby lines to make it unique, or set replace_all."

type editArgs struct {
	Path       string `json:"path" minLength:"1"`
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

func planEdit(state *fold.State, rules *rule.Set, args editArgs) (gate.Plan, error) {
	c := change{from: toLF(args.OldText), to: toLF(args.NewText), all: args.ReplaceAll}
	switch c.from {
	case "":
		return gate.Plan{}, errors.New("old_text is empty; give the text to replace, or use write to create a file")
	case c.to:
		return gate.Plan{}, errors.New("old_text and new_text are the same, so nothing would change")
	}
	t, err := resolve(rules, textfile.UnescapeName(args.Path))
	if err != nil {
		return gate.Plan{}, err
	}
	edit := func(ctx context.Context, old *version) (update, error) { return t.edit(ctx, state, old, c) }
	return t.planUpdate(edit, abi.Read, abi.Write), nil
}

// edit changes a file in its own encoding. What the caller had seen of it stays seen.
func (t target) edit(ctx context.Context, state *fold.State, old *version, c change) (update, error) {
	switch {
	case old == nil:
		return update{}, fs.ErrNotExist
	case isBinary(old.data):
		return update{}, errBinary
	}
	original, err := textfile.ForEdit(old.data)
	if err != nil {
		return update{}, err
	}
	text, starts, err := t.applyTo(c, original.Text)
	if err != nil {
		return update{}, err
	}
	if !c.addsOnlyASCII() && textfile.Garbled(old.data) {
		return update{}, errGarbledEdit
	}
	u := update{content: original.Encode(text), report: fmt.Sprintf("Edited %s: %s.%s", t, c.describe(starts), linkNote(old))}
	if before, err := t.seenLines(ctx, state, old.data, original); err == nil {
		after := c.carry(before, starts, textfile.LineCount(strings.TrimPrefix(text, bom)))
		u.seen = &event.FileSeen{Path: gate.SeenPath(t.rules.Workspace, t.Real), SHA256: gate.SeenDigest([]byte(u.content)), Lines: rangesOf(after, true)}
	}
	return u, nil
}

var errGarbledEdit = errors.New("it is not valid UTF-8 and new_text would mix two encodings in it, so it was left as it is. " +
	"Add only ASCII text, or first convert it with a command such as iconv")

// describe says where the new text stands, given the lines at which it starts.
func (c change) describe(lines []int) string {
	switch n := textfile.LineCount(c.to); {
	case len(lines) > 1:
		return fmt.Sprintf("%d replacements, at lines %s", len(lines), listFirst(lines, 10, strconv.Itoa))
	case n == 0:
		return fmt.Sprintf("removed the text at line %d", lines[0])
	case n == 1:
		return fmt.Sprintf("the new text is at line %d", lines[0])
	default:
		return fmt.Sprintf("the new text is at lines %d-%d", lines[0], lines[0]+n-1)
	}
}

var (
	errSecretReplaced = errors.New("you see only a stand-in for this secret file, and a write would destroy its real values, " +
		"so it was left as it is. Use edit on the text that you can see")
	errSecretMissed = errors.New("the real file differs from its stand-in there, so it was left as it is. " +
		"Keep old_text within one line, and leave the hidden values out")
)

// applyTo makes a change to t's text. In a secret file it can change only what the
// stand-in shows, and a failure tells nothing of the real text.
func (t target) applyTo(c change, text string) (changed string, starts []int, err error) {
	standIn, secret := t.rules.Workspace.StandIn(t.Real)
	if !secret {
		return c.apply(text)
	}
	_, shown, err := c.apply(textfile.Decode(standIn))
	if err != nil {
		return "", nil, fmt.Errorf("in the stand-in for this secret file, %w", err)
	}
	changed, starts, err = c.apply(text)
	if err != nil || len(starts) != len(shown) { // a further match would lie in a hidden value
		return "", nil, errSecretMissed
	}
	return changed, starts, nil
}

// change is an edit whose texts have LF line ends.
type change struct {
	from, to string
	all      bool
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// apply makes the change in a text with any line ends. It returns the result,
// and the lines of it at which the replacements start.
func (c change) apply(text string) (result string, lines []int, err error) {
	rest := strings.TrimPrefix(text, bom)
	view := toLF(rest)
	matches, err := c.find(view)
	if err != nil {
		return "", nil, err
	}
	// What both texts share is not touched, so it keeps its own line ends.
	head, tail := shared(c.from, c.to)
	removed, added := len(c.from)-head-tail, c.to[head:len(c.to)-tail]

	var out strings.Builder
	out.WriteString(text[:len(text)-len(rest)])
	lineEnd := firstLineEnd(rest, "\n")
	done, line := 0, 1
	for _, at := range matches {
		line += strings.Count(view[done:at], "\n")
		lines = append(lines, line)
		var kept, old string
		kept, rest = cutView(rest, at+head-done)
		old, rest = cutView(rest, removed)
		out.WriteString(kept)
		lineEnd = lastLineEnd(kept, lineEnd)
		writeLike(&out, added, old, lineEnd)
		line += strings.Count(c.to[:len(c.to)-tail], "\n")
		done = at + head + removed
		if out.Len()+len(rest) > maxChanged {
			return "", nil, errTooLarge
		}
	}
	out.WriteString(rest)
	return out.String(), lines, nil
}

func (c change) addsOnlyASCII() bool {
	head, tail := shared(c.from, c.to)
	return !strings.ContainsFunc(c.to[head:len(c.to)-tail], func(r rune) bool { return r > unicode.MaxASCII })
}

// find returns the offsets at which to replace, or says why there are none.
func (c change) find(view string) ([]int, error) {
	var matches []int
	for at := 0; ; {
		i := strings.Index(view[at:], c.from)
		if i < 0 {
			break
		}
		matches = append(matches, at+i)
		at += i + len(c.from)
	}
	if len(matches) == 0 {
		return nil, c.miss(view)
	}
	if last := strings.LastIndex(view, c.from); !c.all && len(matches) == 1 && last != matches[0] {
		matches = append(matches, last) // it overlaps the first
	}
	if c.all || len(matches) == 1 {
		return matches, nil
	}
	lines, done, line := make([]int, len(matches)), 0, 1
	for i, at := range matches {
		line += strings.Count(view[done:at], "\n")
		lines[i], done = line, at
	}
	return nil, fmt.Errorf("old_text matches %d times, at lines %s; add nearby lines to pick one, or set replace_all",
		len(matches), listFirst(lines, 10, strconv.Itoa))
}

// shared returns how many bytes two texts share at their start, and how many
// more at their end.
func shared(a, b string) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// cutView cuts text after n bytes, counting a CRLF as one.
func cutView(text string, n int) (before, after string) {
	at := 0
	for range n {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return text[:at], text[at:]
}

// writeLike writes text with the line ends of old, one for one. Further lines
// end as the last of those did, or in lineEnd.
func writeLike(out *strings.Builder, text, old, lineEnd string) {
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		out.WriteString(line)
		if ended {
			lineEnd = firstLineEnd(old, lineEnd)
			_, old, _ = strings.Cut(old, "\n")
			out.WriteString(lineEnd)
		}
	}
}

func firstLineEnd(text, otherwise string) string {
	return lastLineEnd(text[:strings.IndexByte(text, '\n')+1], otherwise)
}

func lastLineEnd(text, otherwise string) string {
	switch i := strings.LastIndexByte(text, '\n'); {
	case i < 0:
		return otherwise
	case i > 0 && text[i-1] == '\r':
		return "\r\n"
	}
	return "\n"
}
