package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
)

const writeDescription = "Create a file, with any missing folders, or replace all of the content of one that you have read. " +
	"To change a part, use edit."

type writeArgs struct {
	Path    string `json:"path" minLength:"1"`
	Content string `json:"content"`
}

var (
	errMayNotRead     = errors.New("it exists and the rules do not allow reading it, so it was left as it is")
	errBinaryReplaced = errors.New("it is a binary file, so it was left as it is; if it is meant to go, remove it first")
	errGarbledWrite   = errors.New("it is not valid UTF-8 and a write would destroy its other characters, so it was left as it is. " +
		"Use edit with ASCII text, or first convert it with a command such as iconv")
)

func planWrite(state *fold.State, rules *rule.Set, args writeArgs) (gate.Plan, error) {
	if strings.HasSuffix(args.Path, "/") {
		return gate.Plan{}, errors.New("the path ends in a slash; name a file, and its folders are made with it")
	}
	t, err := resolve(rules, textfile.UnescapeName(args.Path))
	if err != nil {
		return gate.Plan{}, err
	}
	write := func(ctx context.Context, old *version) (update, error) { return t.write(ctx, state, old, args.Content) }
	return t.planUpdate(write, abi.Write), nil
}

func (t target) write(ctx context.Context, state *fold.State, old *version, content string) (update, error) {
	if _, secret := t.rules.Workspace.StandIn(t.Real); secret {
		return update{}, errSecretReplaced
	}
	size := count(textfile.LineCount(content), "line")
	report := fmt.Sprintf("Created %s (%s).", t, size)
	if old != nil {
		original, err := t.replaceable(ctx, state, old.data)
		if err != nil {
			return update{}, err
		}
		content = original.Encode(inFormOf(original, content))
		report = fmt.Sprintf("Replaced %s (%s).%s", t, size, linkNote(old))
	}
	return update{content, report, gate.SeenWhole(t.rules.Workspace, t.Real, []byte(content))}, nil
}

// replaceable returns a file's text, if the caller knows all that a write would destroy.
func (t target) replaceable(ctx context.Context, state *fold.State, data []byte) (textfile.Original, error) {
	original, damaged := textfile.ForEdit(data)
	lines, err := t.seenLines(ctx, state, data, original)
	switch {
	case err != nil && t.rules.Judge("read", t.Effects(abi.Read)).Verdict == event.Deny:
		return original, errMayNotRead // this comes first, since the others tell of the content
	case err != nil && isBinary(data):
		return original, errBinaryReplaced
	case damaged != nil:
		return original, damaged
	case textfile.Garbled(data):
		return original, errGarbledWrite
	case errors.Is(err, errNeverRead) && len(data) == 0:
		return original, nil // there is nothing to lose
	case err != nil:
		return original, err
	}
	return original, checkAllSeen(lines)
}

// inFormOf gives content the byte order mark and the line ends of the file that
// it replaces, since read shows neither. A line that the file has keeps its own
// end, and a new one ends like the line before it.
func inFormOf(original textfile.Original, content string) string {
	var out strings.Builder
	old, marked := strings.CutPrefix(original.Text, bom)
	if marked {
		out.WriteString(bom)
		content = strings.TrimPrefix(content, bom)
	}
	switch original.LineEnd() {
	case "\n":
		return out.String() + content
	case "\r":
		return out.String() + strings.ReplaceAll(toLF(content), "\n", "\r")
	}
	ends := map[string][]string{}
	for line := range strings.Lines(old) {
		if text, end := cutLineEnd(line); end != "" {
			ends[text] = append(ends[text], end)
		}
	}
	lineEnd := firstLineEnd(old, "\n")
	for line := range strings.Lines(content) {
		text, given := cutLineEnd(line)
		if own := ends[text]; len(own) > 0 {
			lineEnd = own[0]
			ends[text] = own[1:]
		}
		out.WriteString(text)
		if given == "\n" {
			out.WriteString(lineEnd)
		} else {
			out.WriteString(given)
		}
	}
	return out.String()
}

func cutLineEnd(line string) (text, end string) {
	end = lastLineEnd(line, "")
	return strings.TrimSuffix(line, end), end
}
