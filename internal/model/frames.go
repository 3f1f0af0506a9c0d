package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// frames cuts an answer into chunks. It reads server-sent events, however loosely
// written, and the plain JSON of a server that does not stream. go-openai's reader
// drops a last line without a line end, gives up after 300 keep-alives, and holds
// a line of any length.
type frames struct {
	lines *bufio.Scanner
	// begun is set once a line has shown that this is a stream at all.
	begun bool
}

func newFrames(r io.Reader) *frames {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxReplyBytes)
	return &frames{lines: lines}
}

// next returns the next chunk, which is valid until the next call, or [io.EOF].
func (f *frames) next() ([]byte, error) {
	var (
		kind string // the event's name
		data []byte
		bare bool // data is plain JSON, which runs to the end of the answer
	)
	for f.lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(f.lines.Bytes(), []byte("\ufeff")))
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch name := string(field); {
		case bare || bytes.HasPrefix(line, []byte("{")):
			value, bare = line, true
		case len(line) == 0:
			if len(data) > 0 {
				return asChunk(kind, data), nil
			}
			kind = ""
			continue
		case name == "error":
			kind = name
		case name == "data" && kind != "ping":
		case name == "event":
			kind, value = string(value), nil
		case f.begun || name == "id" || name == "retry" || strings.HasPrefix("data", name): //nolint:gocritic // The order is meant.
			// A comment, a field of no use here, or a line that was cut short.
			value = nil
		default:
			return nil, f.notAStream(line)
		}
		f.begun = true
		if len(value) == 0 {
			continue
		}
		if len(data) == 0 && string(value) == "[DONE]" && kind != "error" {
			return nil, io.EOF
		}
		// Some servers leave out the blank line, so a whole chunk goes at once.
		if len(data) == 0 && json.Valid(value) {
			if bare {
				return plain(value)
			}
			return asChunk(kind, value), nil
		}
		data = append(append(data, value...), ' ')
		if len(data) > maxReplyBytes {
			return nil, tooLarge()
		}
	}
	switch err := f.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, tooLarge()
	case err != nil:
		return nil, err
	case bare && json.Valid(data):
		return plain(data)
	case len(data) > 0 && (kind == "error" || json.Valid(data)):
		return asChunk(kind, data), nil
	}
	return nil, io.EOF
}

// plain returns JSON that came outside any event, unless it is plainly no model's answer.
func plain(data []byte) ([]byte, error) {
	if !mentions(string(data), `"choices"`, `"usage"`, `"error"`) {
		return nil, notAReply(data)
	}
	return data, nil
}

// asChunk gives an error event the shape of an error chunk.
func asChunk(kind string, data []byte) []byte {
	if kind != "error" {
		return data
	}
	if !json.Valid(data) {
		data, _ = json.Marshal(string(data)) // Any string can be encoded.
	}
	return fmt.Appendf(nil, `{"error":%s}`, data)
}

// notAStream reports an answer such as a web page, given its first line.
func (f *frames) notAStream(first []byte) *failure {
	page := bytes.Clone(first)
	for len(page) < maxErrorBytes && f.lines.Scan() {
		page = append(append(page, '\n'), f.lines.Bytes()...)
	}
	return notAReply(page)
}
