package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/text/textfile"
)

const (
	bom = "\ufeff"
	// sniffed is how much of a file's start decides whether it is text.
	sniffed = 8 << 10
)

var errBinary = errors.New("this is a binary file, not text; a shell command such as file or xxd can inspect it")

// isBinary reports whether a file that starts with head is not text.
func isBinary(head []byte) bool {
	head = head[:min(len(head), sniffed)]
	// UTF-16 has zero bytes that are no NUL characters.
	return bytes.IndexByte(head, 0) >= 0 && strings.Contains(textfile.Decode(head), "\x00")
}

// asText returns a file's content in UTF-8, with no byte order mark, or
// errBinary. Reading fails once ctx ends. It keeps scratch until it is read.
func asText(ctx context.Context, file io.Reader, scratch *[sniffed]byte) (io.Reader, error) {
	file = cancellable{ctx, file}
	n, err := io.ReadFull(file, scratch[:])
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		file = bytes.NewReader(nil)
	case err != nil:
		return nil, err
	}
	head := scratch[:n]
	if isBinary(head) {
		return nil, errBinary
	}
	file = io.MultiReader(bytes.NewReader(head), file)
	if n == 0 || head[0] < utf8.RuneSelf {
		return file, nil // it has no mark, so a search is spared the decoder's copying
	}
	return textfile.NewReader(file), nil
}

// utf8Check finds out whether all that is written to it is valid UTF-8.
type utf8Check struct {
	validator *transform.Writer
	err       error
}

func newUTF8Check() *utf8Check {
	return &utf8Check{validator: transform.NewWriter(io.Discard, encoding.UTF8Validator)}
}

func (c *utf8Check) Write(p []byte) (int, error) {
	if c.err == nil {
		_, c.err = c.validator.Write(p)
	}
	return len(p), nil
}

// failed reports whether the text so far is not valid. ended says that no more follows.
func (c *utf8Check) failed(ended bool) bool {
	return c.err != nil || ended && c.validator.Close() != nil
}

type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

func trimLineEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// maxOutput keeps a result, with its notes, under the size at which it would spill.
const maxOutput = 48_000

// listing is a result's lines, bounded in number and in size.
type listing struct {
	strings.Builder
	most, lines int
	// full says that a line was left out.
	full bool
}

// add appends a line, and reports whether there was room for it.
func (l *listing) add(line string) bool {
	line = strings.ToValidUTF8(line, "\ufffd")
	l.full = l.full || l.lines == l.most || l.Len()+len(line) >= maxOutput
	if l.full {
		return false
	}
	l.lines++
	l.WriteString(line)
	l.WriteByte('\n')
	return true
}

// note appends a remark that is not one of the lines.
func (l *listing) note(format string, args ...any) { fmt.Fprintf(l, "["+format+"]\n", args...) }

// window returns about size bytes of a line from the given offset, and marks
// what it leaves out.
func window(line string, from, size int) string {
	from = max(0, min(from, len(line)-size))
	to := min(from+size, len(line))
	text := clip.Head(line, to)[len(clip.Head(line, from)):]
	if from > 0 {
		text = "…" + text
	}
	if to < len(line) {
		text += "…"
	}
	return text
}

// listFirst spells the first few items, with commas between them.
func listFirst[Item any](items []Item, most int, spell func(Item) string) string {
	var words []string
	for _, item := range items[:min(len(items), most)] {
		words = append(words, spell(item))
	}
	if len(items) > most {
		words = append(words, "…")
	}
	return strings.Join(words, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
