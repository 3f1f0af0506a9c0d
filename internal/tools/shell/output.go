package shell

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/base/lazy"
)

// The end of a command's output, where it says what went wrong, gets more room.
const (
	headBytes = 300_000
	tailBytes = 700_000
)

// slack is how far a cut moves to reach the end of a line. Whole lines read
// better, and half a secret would get past a hook that knows the whole.
const slack = 20_000

// output keeps the start and the end of what is written to it, in constant memory.
type output struct {
	head, tail []byte
	total      int64
}

func (o *output) Write(p []byte) (int, error) {
	o.total += int64(len(p))
	n := min(len(p), headBytes-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[n:]...)
	if len(o.tail) > 2*tailBytes {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailBytes:]...)
	}
	return len(p), nil
}

// unfinished takes back a short last line that has no end yet.
func (o *output) unfinished() []byte {
	last := &o.tail
	if len(o.tail) == 0 {
		last = &o.head
	}
	i := bytes.LastIndexByte(*last, '\n') + 1
	line := (*last)[i:]
	if i == 0 || len(line) > slack {
		return nil
	}
	*last, o.total = (*last)[:i], o.total-int64(len(line))
	return line
}

// String returns the output as plain text, and says how much of it was cut.
func (o *output) String() string {
	if o.total <= headBytes+tailBytes {
		return plain(string(o.head) + string(o.tail))
	}
	head, tail := o.head, o.tail[max(0, len(o.tail)-tailBytes):]
	if i := bytes.LastIndexByte(head, '\n'); i >= headBytes-slack {
		head = head[:i+1]
	}
	if i := bytes.IndexByte(tail[:slack], '\n'); i >= 0 {
		tail = tail[i+1:]
	}
	return fmt.Sprintf("%s\n[… %d of %d bytes cut; filter the output, or send it to a file, to see them …]\n%s",
		plain(string(head)), o.total-int64(len(head)+len(tail)), o.total, plain(string(tail)))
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
