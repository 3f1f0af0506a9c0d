package tomlfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/internal/text/clip"
)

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
