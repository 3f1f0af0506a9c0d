package fold

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// files folds what each caller has seen of each file. Only the version that it
// saw last counts.
type files struct {
	seen map[callerAndPath]event.FileSeen
	// unsent holds the model's reads that it has not replied to yet. Until it
	// does, it knows nothing of them, and they may still be shortened.
	unsent []unsentRead
}

type callerAndPath struct{ caller, path string }

type unsentRead struct {
	seq     int64
	content string
	file    event.FileSeen
}

func (f *files) apply(e event.Event) {
	switch data := e.Data.(type) {
	case event.ToolResult:
		f.applyResult(e.Seq, data)
	case event.SurfaceReplace:
		f.shorten(data)
	case event.TurnUndo, event.TurnRedo: // the model must read again what it would replace
		maps.DeleteFunc(f.seen, func(key callerAndPath, _ event.FileSeen) bool { return key.caller == "" })
		f.unsent = nil
	case event.AssistantMessage:
		for _, read := range f.unsent {
			f.add("", read.file)
		}
		f.unsent = nil
	}
}

func (f *files) applyResult(seq int64, result event.ToolResult) {
	switch {
	case result.File == nil:
	case result.Caller != "":
		f.add(result.Caller, *result.File)
	case result.Tool == "read":
		f.unsent = append(f.unsent, unsentRead{seq, result.Content, *result.File})
	default:
		// The model has changed the file, so its earlier reads are of an older version.
		f.unsent = slices.DeleteFunc(f.unsent, func(read unsentRead) bool { return read.file.Path == result.File.Path })
		f.add("", *result.File)
	}
}

func (f *files) shorten(replace event.SurfaceReplace) {
	for i, read := range f.unsent {
		hidden := slices.Index(replace.Hides, read.seq)
		if hidden < 0 {
			continue
		}
		left := ""
		if hidden < len(replace.Contents) {
			left = replace.Contents[hidden]
		}
		f.unsent[i].file.Lines = IntactLines(read.file.Lines, read.content, left)
	}
}

func (f *files) add(caller string, file event.FileSeen) {
	if f.seen == nil {
		f.seen = map[callerAndPath]event.FileSeen{}
	}
	key := callerAndPath{caller, file.Path}
	if earlier := f.seen[key]; earlier.SHA256 == file.SHA256 {
		file.Lines = union(earlier.Lines, file.Lines)
	}
	f.seen[key] = file
}

// union returns the lines of a and b as a new list, in order and with no overlap.
func union(a, b []event.LineRange) (merged []event.LineRange) {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y event.LineRange) int { return x.First - y.First })
	for _, r := range all {
		merged = AppendLines(merged, r)
	}
	return merged
}

// AppendLines adds a range that starts no earlier than the last of the list. It
// joins the two if they touch.
func AppendLines(list []event.LineRange, r event.LineRange) []event.LineRange {
	if len(list) == 0 || list[len(list)-1].Last+1 < r.First {
		return append(list, r)
	}
	last := &list[len(list)-1]
	last.Last = max(last.Last, r.Last)
	return list
}

// IntactLines returns those of a read's lines that are still whole after its
// result has been changed. In a result, each line follows its number and a tab.
func IntactLines(lines []event.LineRange, result, changed string) (intact []event.LineRange) {
	if result == changed {
		return lines
	}
	left := map[string]bool{}
	for line := range strings.SplitSeq(changed, "\n") {
		left[line] = true
	}
	for line := range strings.SplitSeq(result, "\n") {
		number, _, _ := strings.Cut(line, "\t")
		n, err := strconv.Atoi(number)
		if err == nil && left[line] && slices.ContainsFunc(lines, func(r event.LineRange) bool { return r.First <= n && n <= r.Last }) {
			intact = AppendLines(intact, event.LineRange{First: n, Last: n})
		}
	}
	return intact
}

// FileSeen returns what a caller last saw of a file. The model is the caller "".
func (s *State) FileSeen(caller, path string) (file event.FileSeen, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, ok = s.files.seen[callerAndPath{caller, path}]
	return file, ok
}
