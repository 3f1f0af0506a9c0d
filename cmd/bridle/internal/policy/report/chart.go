package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
)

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
