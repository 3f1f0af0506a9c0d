package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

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
