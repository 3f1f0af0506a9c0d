package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/term"
)

// Printer is standard output or error. All but Write make their text safe for a
// terminal. It remembers the first write that failed, so callers need not check.
type Printer struct {
	Terminal, Color bool

	mu  sync.Mutex
	To  io.Writer
	err error
}

// NewPrinter returns a printer that uses colour only on a terminal, and never with NO_COLOR.
func NewPrinter(f *os.File) *Printer {
	terminal := IsTerminal(f)
	color := terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableColor(f)
	return &Printer{Terminal: terminal, Color: color, To: f}
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (p *Printer) Write(data []byte) (n int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		n, p.err = p.To.Write(data)
	}
	return n, p.err
}

// Err returns the first write that failed, if any.
func (p *Printer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Line writes one line.
func (p *Printer) Line(tone Tone, format string, args ...any) {
	fmt.Fprintln(p, p.Paint(tone, fmt.Sprintf(format, args...)))
}

// Text writes a text as whole lines.
func (p *Printer) Text(text string) {
	text = strings.Trim(Text(text), "\n")
	if text != "" {
		fmt.Fprintln(p, text)
	}
}

// Heading begins a section, after a blank line.
func (p *Printer) Heading(title string) { fmt.Fprintf(p, "\n%s\n", p.Paint(Strong, title)) }

// Rows writes rows, each on a line.
func (p *Printer) Rows(rows ...Row) {
	for _, row := range rows {
		fmt.Fprintln(p, p.Format(row))
	}
}

// Done says what a command has achieved.
func (p *Printer) Done(format string, args ...any) {
	p.Rows(Row{Mark: MarkDone, Tone: Good, Text: fmt.Sprintf(format, args...)})
}

// Note writes a quiet remark.
func (p *Printer) Note(format string, args ...any) {
	p.Rows(Row{Mark: MarkInfo, Tone: Quiet, Text: fmt.Sprintf(format, args...)})
}

// Warn writes each warning on a line.
func (p *Printer) Warn(warnings ...string) {
	for _, text := range warnings {
		p.Rows(Row{Mark: MarkWarning, Tone: Warn, Text: text})
	}
}

// Complain writes an error. Its further lines are indented, so that what it
// quotes cannot pass for a line of Bridle's.
func (p *Printer) Complain(err error) {
	for i, row := range Rows(MarkSpeech, Plain, err.Error()) {
		if i == 0 {
			row.Mark = ""
			fmt.Fprint(p, p.Paint(Bad, "bridle:"))
		}
		p.Rows(row)
	}
}

// PrintEach writes a list as --json has it: one object on each line.
func PrintEach[T any](out *Printer, values []T) error {
	for _, value := range values {
		if err := JSON(out, value); err != nil {
			return err
		}
	}
	return nil
}

// Cell is one field of a table.
type Cell struct {
	Tone Tone
	Text string
}

// Table is rows of cells.
type Table = [][]Cell

// Of returns a cell in this tone.
func (t Tone) Of(text string) Cell { return Cell{t, text} }

// Field returns a row with a label, and a value in this tone.
func (t Tone) Field(label, value string) []Cell { return []Cell{{Quiet, label}, {t, value}} }

// Field returns a row with a label and a plain value.
func Field(label, value string) []Cell { return Plain.Field(label, value) }

// Headings returns the row that names a table's columns.
func Headings(names ...string) (row []Cell) {
	for _, name := range names {
		row = append(row, Quiet.Of(name))
	}
	return row
}

// Table writes rows in aligned columns.
func (p *Printer) Table(indent string, rows ...[]Cell) {
	width := func(c Cell) int { return utf8.RuneCountInString(Line(c.Text)) }
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row[:len(row)-1] {
			widths[i] = max(widths[i], width(c))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, c := range row {
			line.WriteString(p.Paint(c.Tone, c.Text) + strings.Repeat(" ", max(widths[i]-width(c), 0)+2))
		}
		fmt.Fprintln(p, strings.TrimRight(indent+line.String(), " "))
	}
}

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
	MarkChange  = "±"
	MarkUndo    = "↶"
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
