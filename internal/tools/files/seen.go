package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/text/textfile"
)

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
