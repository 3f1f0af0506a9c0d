package report

import (
	"crypto/sha256"
	_ "embed" // the page and its style
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"

	"github.com/bridle/bridle/cmd/bridle/internal/render"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

var (
	//go:embed page.html
	page string
	//go:embed page.css
	style string
)

// maxRows bounds the tables of tools, workspaces and hosts.
const maxRows = 12

// HTML writes the report as one page that has no script and loads nothing.
func (r Report) HTML(w io.Writer) error {
	css := strings.ReplaceAll(style, "\r\n", "\n") // as a browser will hash it
	digest := sha256.Sum256([]byte(css))
	t, err := template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(css) },
		"digest": func() string { return base64.StdEncoding.EncodeToString(digest[:]) },
		"number": func(n int) string { return humanize.Comma(int64(n)) },
		"plural": func(n int, noun string) string { return english.PluralWord(n, noun, "") },
		"half":   func(n int) int { return n / 2 },
		"round":  func(f float64) string { return fmt.Sprintf("%.2f", f) },
		"share":  share, "percent": percent, "stack": stack, "timelines": timelines, "top": top, "text": visible,
	}).Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

func percent(n, of int) string {
	if s := share(n, of); n == 0 || s >= 0.1 {
		return fmt.Sprintf("%.1f%%", s)
	}
	return "under 0.1%"
}

// ranking is the largest rows, and then one for the rest.
type ranking struct {
	Rows []Row
	Most int
}

func top(all []Row) (r ranking) {
	r.Rows = all
	if len(all) > maxRows {
		rest := Row{Name: fmt.Sprintf("%d others", len(all)-maxRows+1)}
		for _, row := range all[maxRows-1:] {
			rest.Counts = rest.plus(row.Counts)
		}
		r.Rows = slices.Concat(all[:maxRows-1], []Row{rest})
	}
	for _, row := range r.Rows {
		r.Most = max(r.Most, row.Total())
	}
	return r
}

// visible spells out the characters that would hide or reorder a journal's text.
func visible(text string) string {
	return render.Escape(text, func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf) })
}

// segment is one outcome's part of a bar. From and Size are percentages.
type segment struct {
	Outcome    history.Outcome
	From, Size float64
}

// stack lays counts end to end, the gravest first, on a scale that ends at most.
func stack(c Counts, most int) (segments []segment) {
	var from float64
	outcomes := []history.Outcome{history.Deny, history.Ask, history.Rewrite, history.Allow}
	for i, n := range []int{c.Deny, c.Ask, c.Rewrite, c.Allow} {
		if size := share(n, most); n > 0 {
			segments, from = append(segments, segment{outcomes[i], from, size}), from+size
		}
	}
	return segments
}

func share(n, of int) float64 { return 100 * float64(n) / float64(max(of, 1)) }

// timeline is a chart with a column for each day, or each run of days.
type timeline struct {
	Title   string
	Columns []column
	// Top is the value at the top of the scale.
	Top                 int
	First, Middle, Last string
}

type column struct {
	X, Width float64
	Title    string
	Segments []segment
}

// timelines chart all calls, and then those that were not simply allowed, which
// are usually too few to see among the rest.
func timelines(days []Row) []timeline {
	const fewest, most, day = 7, 60, 24 * time.Hour
	if len(days) == 0 {
		return nil
	}
	number := func(r Row) int {
		t, _ := time.Parse(time.DateOnly, r.Name) // Make wrote it
		return int(t.Unix() / int64(day.Seconds()))
	}
	last := number(days[len(days)-1])
	first := min(number(days[0]), last-fewest+1)
	span := (last-first)/most + 1
	all := make([]Counts, (last-first)/span+1)
	for _, d := range days {
		i := min(max(number(d)-first, 0)/span, len(all)-1)
		all[i] = all[i].plus(d.Counts)
	}
	stopped := make([]Counts, len(all))
	for i, c := range all {
		stopped[i] = Counts{Rewrite: c.Rewrite, Ask: c.Ask, Deny: c.Deny}
	}
	each := "each day"
	if span > 1 {
		each = fmt.Sprintf("every %d days", span)
	}
	label := func(i int) string { return time.Unix(0, 0).UTC().AddDate(0, 0, first+i*span).Format("2 Jan 2006") }
	return []timeline{chart("All calls, "+each, all, label), chart("Not simply allowed, "+each, stopped, label)}
}

func chart(title string, counts []Counts, label func(int) string) timeline {
	n := len(counts)
	t := timeline{Title: title, First: label(0), Middle: label(n / 2), Last: label(n - 1)}
	for _, c := range counts {
		t.Top = max(t.Top, c.Total())
	}
	t.Top = roundUp(t.Top)
	slot := share(1, n)
	for i, c := range counts {
		t.Columns = append(t.Columns, column{
			X: slot * (float64(i) + 0.12), Width: slot * 0.76, Segments: stack(c, t.Top),
			Title: fmt.Sprintf("%s: %s calls, %d denied, %d asked, %d rewritten", label(i), humanize.Comma(int64(c.Total())), c.Deny, c.Ask, c.Rewrite),
		})
	}
	return t
}

// roundUp returns a round and even number that is at least n.
func roundUp(n int) int {
	unit := 2
	for unit*10 < n {
		unit *= 10
	}
	return max((n+unit-1)/unit, 1) * unit
}
