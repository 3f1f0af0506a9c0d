// Package tomlfile decodes TOML strictly, and remembers where each value stood
// so that later checks can point at it.
package tomlfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/text/textfile"
)

// File is a decoded file. Its [Place] is the top-level table.
type File struct{ Place }

// Size is a number of bytes, written with a unit: "64MiB".
type Size int64

// ErrNewer marks a file of a version that this Bridle does not know.
var ErrNewer = errors.New("upgrade Bridle")

// DecodeVersioned fills the struct that v points to. Each error starts with the file's
// name and a line, and is about the first fault in the file.
//
// A key must match a field's `toml` tag exactly; an embedded struct without a
// tag lends its fields. A field is one of:
//
//   - a string, limited to some words by a tag such as `oneof:"auto external"`
//   - a bool, or a signed integer or float64 that must not be negative
//   - a [time.Duration] or a [Size], written as a string with a unit
//   - a json.RawMessage, which takes any table and holds it as a JSON object
//   - an any, which takes any value
//   - a struct, or a pointer to, slice of or string-keyed map of these
//
// A field whose key is absent keeps its value. A table that stands for another
// file of the same kind names it for hints, as in `elsewhere:"the job's file"`.
//
// The key "version" counts from 1 up to newest. It is judged first, wherever it
// stands, since a newer version explains any other fault.
func DecodeVersioned(name string, data []byte, newest int, v any) (*File, error) {
	root, values, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	if value, given := values["version"]; given {
		var version int
		at := root.Key("version")
		switch err := bindInt(at, value, reflect.ValueOf(&version).Elem()); {
		case err != nil:
			return nil, err
		case version == 0:
			return nil, at.Errorf("there is no version 0; write version = %d", newest)
		case version > newest:
			return nil, at.Errorf("the file has version %d, and this Bridle reads version %d; %w", version, newest, ErrNewer)
		}
	}
	return fill(root, values, v)
}

func parse(name string, data []byte) (root Place, values map[string]any, _ error) {
	text := textfile.Decode(data)
	// Scanning comes first because it bounds the keys, on which the parser
	// spends quadratic time and memory.
	found := scan(text)
	if found.tooFar > 0 {
		return root, nil, fmt.Errorf("%s:%d: a key is over %d bytes long, or nested over %d deep", name, found.tooFar, maxKey, maxDepth)
	}
	// A garbled comment does no harm, but a garbled rule would match nothing.
	if found.garbled > 0 && textfile.Garbled(data) {
		return root, nil, fmt.Errorf("%s:%d: the text is in an unknown encoding; save the file as UTF-8", name, found.garbled)
	}
	if _, err := toml.Decode(text, &values); err != nil {
		return root, nil, syntaxError(name, text, err)
	}
	return Place{file: name, line: 1, node: found.root}, values, nil
}

// DecodeFlag is [DecodeVersioned] for one dotted key and its value as typed on a command
// line, where text has no quotes. Its places are the flag, with no line.
func DecodeFlag(flag, key, text string, v any) (*File, error) {
	var value any = text
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		value = n
	}
	root := &node{}
	for _, name := range slices.Backward(strings.Split(key, ".")) {
		value = map[string]any{name: value}
		root = &node{keys: map[string]*node{name: root}}
	}
	return fill(Place{file: flag, node: root}, value, v)
}

func fill(root Place, values, v any) (*File, error) {
	target := reflect.ValueOf(v).Elem()
	if err := (binder{root: target.Type()}).bind(root, values, target, ""); err != nil {
		return nil, err
	}
	return &File{root}, nil
}

func syntaxError(name, text string, err error) error {
	var parse toml.ParseError
	if !errors.As(err, &parse) {
		return fmt.Errorf("%s: %w", name, err)
	}
	// The parser's own line is one too far when the fault is a line's end.
	at := min(max(parse.Position.Start, 0), len(text))
	start := strings.LastIndexByte(text[:at], '\n') + 1
	line, _, _ := strings.Cut(text[start:], "\n")
	return fmt.Errorf("%s:%d: not valid TOML: %s%s",
		name, 1+strings.Count(text[:at], "\n"), printable(parse.Message), syntaxAdvice(line, parse.Message))
}

// syntaxAdvice recognises the slips that people make most.
func syntaxAdvice(line, message string) string {
	switch {
	case strings.HasPrefix(line, "```"):
		return " (remove the ``` lines, which belong to Markdown)"
	case strings.ContainsAny(line, "“”‘’"):
		return ` (use straight quotes: ")`
	case strings.Contains(line, "\u00a0"):
		return " (the line has a no-break space; type a plain one)"
	case strings.Contains(line, `\`) && (strings.Contains(message, "escape") || strings.Contains(message, "hexadecimal")):
		return ` (put text with backslashes in single quotes: 'C:\dir')`
	case strings.HasPrefix(message, "expected value but found") && !strings.Contains(message, `'\n'`),
		strings.Contains(message, "to end with a newline") && strings.Contains(line, "=") && !strings.ContainsAny(line, `"'`):
		return " (text needs quotes; true, false and plain numbers such as 1000 or 0.5 do not)"
	}
	return ""
}

// printable shortens a message that quotes the file, and keeps the file's
// control characters away from the terminal.
func printable(message string) string {
	const most = 200
	var b strings.Builder
	for _, r := range clip.Bytes(message, most) {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
