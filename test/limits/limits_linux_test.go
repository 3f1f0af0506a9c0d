package limits

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var all = flag.Bool("all", false, "also try the costly inputs")

// A probe tries one figure of the page.
type probe struct {
	// row is the first cell of the figure's row, and nth counts its bold figures from 0.
	row string
	nth int
	// says is part of the message, with %s where the figure stands.
	says string
	// give runs the binary on an input of size n.
	give func(w *world, n int) outcome
	// far is the size of an input far over the limit, if not a thousand times the limit.
	far int
	// edge says when an input at the limit is tried, which must be accepted.
	edge when
	// costly leaves the whole probe to -all.
	costly bool
	// caps replace the tight ones.
	caps caps
}

type when int

const (
	always when = iota
	withAll
	never
)

// huge is the size of a stream or a sparse file that nothing could hold.
const huge = 64 * gib

var probes = slices.Concat(inputProbes, recipeProbes, modelProbes, toolProbes, contextProbes, mcpProbes, guestProbes, serverProbes)

// figures returns the bold figures of the page's table, by row.
func figures(t *testing.T) map[string][]string {
	page, err := os.ReadFile("../../docs/reference/limits.md")
	check(t, err)
	rows := map[string][]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| (.+?) \|`).FindAllStringSubmatch(string(page), -1) {
		for _, bold := range regexp.MustCompile(`\*\*(.+?)\*\*`).FindAllStringSubmatch(row[2], -1) {
			rows[row[1]] = append(rows[row[1]], strings.ReplaceAll(bold[1], ",", ""))
		}
	}
	return rows
}

func valueOf(t *testing.T, figure string) int {
	digits, unit, _ := strings.Cut(figure, " ")
	n, err := strconv.Atoi(digits)
	check(t, err)
	return n * map[string]int{"": 1, "KiB": kib, "MiB": mib}[unit]
}

func TestEachBoldFigureHasAProbe(t *testing.T) {
	for row, found := range figures(t) {
		for nth, figure := range found {
			if !slices.ContainsFunc(probes, func(p probe) bool { return p.row == row && p.nth == nth }) {
				t.Errorf("nothing tries %s in the row %q", figure, row)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	if *all {
		compileGuests(t)
	}
	rows := figures(t)
	for _, p := range probes {
		if p.nth >= len(rows[p.row]) {
			t.Errorf("the page has no bold figure %d in a row %q", p.nth, p.row)
			continue
		}
		figure := rows[p.row][p.nth]
		t.Run(strings.ReplaceAll(p.row, "`", "")+" "+figure, func(t *testing.T) {
			if p.costly && !*all {
				t.Skip("this needs -all")
			}
			limit := valueOf(t, figure)
			message := p.message(figure, limit)

			o := p.try(t, cmp.Or(p.far, 1000*limit), cmp.Or(p.caps, tightCaps))
			if !message.MatchString(o.said) {
				t.Errorf("far over the limit, it exits with %d and does not say %q:\n%s", o.Status, fmt.Sprintf(p.says, figure), ends(o.said))
			}
			t.Log(message.FindString(o.said))
			if p.edge == never || p.edge == withAll && !*all {
				return
			}
			if o := p.try(t, limit, roomyCaps); o.Status != 0 || message.MatchString(o.said) || strings.Contains(o.said, `"is_error":true`) {
				t.Errorf("at the limit, it exits with %d and says:\n%s", o.Status, ends(o.said))
			}
		})
	}
}

// message matches what the probe says, where 1 MiB may be spelt 1.0 MiB, 1024 KiB or 1048576.
func (p probe) message(figure string, value int) *regexp.Regexp {
	spelt := strings.Replace(figure, " ", `(\.0)? `, 1)
	if strings.HasSuffix(figure, "MiB") {
		spelt += fmt.Sprintf("|%d KiB|%d", value/kib, value)
	}
	return regexp.MustCompile(fmt.Sprintf(regexp.QuoteMeta(p.says), `\b(`+spelt+`)`) + `(\D.{0,100}|$)`)
}

func (p probe) try(t *testing.T, n int, c caps) outcome {
	w := newWorld(t)
	w.caps = c
	o := p.give(w, n)
	t.Logf("%d: %s, %d MiB", n, o.CPU.Round(time.Millisecond), o.Peak/mib)
	if err := o.overrun(c); err != nil {
		t.Errorf("given %d, %v", n, err)
	}
	return o
}

// ends shortens an output to its first part, and what it has from its last result on.
func ends(said string) string {
	if i := strings.LastIndex(said, `"tool/result"`); i >= 0 {
		said, _, _ = strings.Cut(said[i:], "\n")
	}
	if len(said) > 800 {
		return said[:400] + "\n…\n" + said[len(said)-400:]
	}
	return said
}
