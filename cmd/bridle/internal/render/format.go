package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/host"
)

// Count gives "1 step" or "1,200 steps".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Duration gives a time to the precision that people care about.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Totals gives what a turn has spent, on one line. A cost appears only where there is a price.
func Totals(t host.Result) string {
	calls := Count(t.Calls, "call")
	if t.Refused > 0 {
		calls += fmt.Sprintf(" (%d refused)", t.Refused)
	}
	u := t.Usage
	tokens := Count(u.Input, "token") + " in"
	if u.Cached > 0 {
		tokens += fmt.Sprintf(" (%s cached)", humanize.Comma(int64(u.Cached)))
	}
	tokens += fmt.Sprintf(", %s out", humanize.Comma(int64(u.Output)))
	if u.Estimated {
		tokens += " (estimated)"
	}
	parts := []string{Count(t.Steps, "step"), calls, tokens}
	if u.CostUSD > 0 {
		parts = append(parts, fmt.Sprintf("$%.4f", u.CostUSD))
	}
	return strings.Join(append(parts, Duration(t.Duration)), " · ")
}

// List joins items with commas, or says "nothing".
func List[T ~string](items []T) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(", " + string(item))
	}
	return cmp.Or(strings.TrimPrefix(text.String(), ", "), "nothing")
}
