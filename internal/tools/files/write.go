package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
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

var (
	errNeverRead = errors.New("it exists and you have not read it, so it was left as it is. " +
		"Read it, and write it in a later step; or change a part with edit")
	errChangedSince = errors.New("it has changed since it was read, so it was left as it is. " +
		"Read it again and keep what is new in it, or change a part with edit")
)

// callers returns who makes the current call, and who made the calls around it.
// So a script may replace a file that the model which wrote it has read.
func callers(ctx context.Context) (names []string) {
	current := gate.Current(ctx)
	if current == nil {
		return []string{""}
	}
	for _, call := range gate.Enclosing(ctx, current.Gate.Log) {
		names = append(names, call.Caller)
	}
	return names
}

// seenLines says of each line of a file whether the current call's callers have
// seen it. It fails if they have not seen this version at all.
func (t target) seenLines(ctx context.Context, state *fold.State, data []byte, original textfile.Original) ([]bool, error) {
	var versions []event.FileSeen
	for _, caller := range callers(ctx) {
		if seen, ok := state.FileSeen(caller, gate.SeenPath(t.rules.Workspace, t.Real)); ok {
			versions = append(versions, seen)
		}
	}
	if len(versions) == 0 {
		return nil, errNeverRead
	}
	present := gate.SeenDigest(data)
	versions = slices.DeleteFunc(versions, func(seen event.FileSeen) bool { return seen.SHA256 != present })
	if len(versions) == 0 {
		return nil, errChangedSince
	}
	lines := make([]bool, textfile.LineCount(strings.TrimPrefix(original.Text, bom)))
	for _, seen := range versions {
		for _, r := range seen.Lines {
			for n := max(r.First, 1); n <= min(r.Last, len(lines)); n++ {
				lines[n-1] = true
			}
		}
	}
	return lines, nil
}

// rangesOf returns the lines that have the given value.
func rangesOf(lines []bool, value bool) (ranges []event.LineRange) {
	for i, line := range lines {
		if line == value {
			ranges = fold.AppendLines(ranges, event.LineRange{First: i + 1, Last: i + 1})
		}
	}
	return ranges
}

// checkAllSeen names the lines that have not been seen, if there are any.
func checkAllSeen(lines []bool) error {
	unseen := rangesOf(lines, false)
	if len(unseen) == 0 {
		return nil
	}
	list := listFirst(unseen, 5, func(r event.LineRange) string {
		if r.Last > r.First {
			return fmt.Sprintf("%d-%d", r.First, r.Last)
		}
		return strconv.Itoa(r.First)
	})
	return fmt.Errorf("you have not seen all of it (unseen lines: %s), so it was left as it is. Change a part with edit, "+
		"or first read those lines with offset and limit. A line that comes redacted or cut stays unseen", list)
}

// carry returns which of a file's lines are seen after the change, given which
// were before it, where the replacements start, and how many lines there now
// are. The lines of a replacement are seen if all those that it touched were.
func (c change) carry(before []bool, starts []int, total int) []bool {
	// One more stands for the place after the last line end, where a match may end.
	before = append(before, true)
	removed, added := strings.Count(c.from, "\n"), strings.Count(c.to, "\n")
	var after []bool
	for _, start := range starts {
		untouched := start - len(after)
		after = append(after, before[:untouched]...)
		seen := after[start-1] && !slices.Contains(before[untouched:untouched+removed], false)
		after = append(after[:start-1], slices.Repeat([]bool{seen}, added+1)...)
		before = before[untouched+removed:]
	}
	return append(after, before...)[:total]
}
