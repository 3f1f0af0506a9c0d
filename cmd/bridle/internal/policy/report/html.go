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
	"unicode"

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

// maxRows bounds the tables of tools and of workspaces.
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
