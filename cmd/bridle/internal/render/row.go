package render

import (
	"strings"
)

// Tone is how a piece of text should strike the reader.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Quiet
	Strong
	Active
	Good
	Warn
	Bad
)

var codes = [...]string{Quiet: "2", Strong: "1", Active: "36", Good: "32", Warn: "33", Bad: "31"}

// Paint returns text as one safe line, in a tone.
func (p *Printer) Paint(tone Tone, text string) string {
	text = Line(text)
	if !p.Color || tone == Plain || text == "" {
		return text
	}
	return "\x1b[" + codes[tone] + "m" + text + "\x1b[0m"
}

// The marks that begin a row. What the model says has none, and no text can put
// itself in the first column, so nothing passes for a call or a verdict.
const (
	MarkSpeech  = " "
	MarkPrompt  = ">"
	MarkCall    = "●"
	MarkVerdict = "└"
	MarkOutput  = "│"
	MarkInfo    = "·"
	MarkWarning = "!"
	MarkDone    = "✓"
	MarkFailed  = "✗"
	markNested  = "↳"
)

// Row is one line of a session's story.
type Row struct {
	// Depth counts the calls within which the row lies.
	Depth int
	Mark  string
	Tone  Tone
	// Title, if set, stands out before the text and takes the row's tone alone.
	Title, Text string
}

// Rows gives each line of a text a row.
func Rows(mark string, tone Tone, text string) (rows []Row) {
	for line := range strings.Lines(strings.Trim(Text(text), "\n")) {
		line = strings.ReplaceAll(strings.TrimRight(line, " \t\n"), "\t", "    ")
		rows = append(rows, Row{Mark: mark, Tone: tone, Text: line})
	}
	return rows
}

// Format returns a row as one safe line, without its end.
func (p *Printer) Format(r Row) string {
	line := p.Paint(Quiet, strings.Repeat(markNested+" ", r.Depth)) + p.Paint(r.Tone, r.Mark) + " "
	if r.Title != "" {
		line += p.Paint(Strong, r.Title) + " " + Line(r.Text)
	} else {
		line += p.Paint(r.Tone, r.Text)
	}
	return strings.TrimRight(line, " ")
}
