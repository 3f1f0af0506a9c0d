package shell

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine/process"
)

// The end of a command's output, where it says what went wrong, gets more room.
const (
	headBytes = 300_000
	tailBytes = 700_000
)

// slack is how far a cut moves to reach the end of a line. Whole lines read
// better, and half a secret would get past a hook that knows the whole.
const slack = 20_000

func newOutput() *process.Buffer { return &process.Buffer{Head: headBytes, Tail: tailBytes} }

// cutUnfinished splits off a short last line that has no end yet.
func cutUnfinished(out process.Text) (finished process.Text, line string) {
	last := &out.Head
	if out.Cut > 0 {
		last = &out.Tail
	}
	end := strings.LastIndexByte(*last, '\n') + 1
	if end > 0 && len(*last)-end <= slack {
		*last, line = (*last)[:end], (*last)[end:]
	}
	return out, line
}

// render returns output as plain text, and says how much of it was cut.
func render(out process.Text) string {
	head, tail := out.Head, out.Tail
	if out.Cut == 0 {
		return plain(head)
	}
	total := out.Cut + int64(len(head)+len(tail))
	if i := strings.LastIndexByte(head, '\n'); i >= headBytes-slack {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail[:slack], '\n'); i >= 0 {
		tail = tail[i+1:]
	}
	return fmt.Sprintf("%s\n[… %d of %d bytes cut; filter the output, or send it to a file, to see them …]\n%s",
		plain(head), total-int64(len(head)+len(tail)), total, plain(tail))
}

var (
	// terminalControls matches escape sequences, and then any other control but \t, \n and \r.
	terminalControls = lazy.Regexp(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]`)
	lineEnd          = lazy.Regexp(`\r+\n`)
)

// plain returns valid UTF-8 that moves no cursor. Carriage returns and NULs
// end lines, so that nothing is overwritten or run together.
func plain(text string) string {
	text = strings.ToValidUTF8(text, "?")
	// Most output has no control, and the expression is slow on a megabyte.
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		text = terminalControls().ReplaceAllString(text, "")
	}
	text = strings.NewReplacer("\r", "\n", "\x00", "\n").Replace(lineEnd().ReplaceAllString(text, "\n"))
	return strings.TrimRight(text, "\n")
}
