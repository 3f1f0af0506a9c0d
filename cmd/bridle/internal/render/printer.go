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
