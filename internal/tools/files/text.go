package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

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
