package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/context/memory"
)

func (m *memoryApp) list(ctx context.Context, own memory.Memory, _ []string) error {
	records, err := own.List(ctx)
	if err != nil {
		return err
	}
	records = slices.DeleteFunc(records, func(r memory.Record) bool { return r.State == memory.Superseded && !m.all })
	tones := map[string]render.Tone{memory.Candidate: render.Warn, memory.Active: render.Plain, memory.Superseded: render.Quiet}
	return showMemory(m, own.Owner, records, []string{"ID", "STATE", "BY", "ADDED", "TEXT"}, func(r memory.Record) []cell {
		return []cell{{render.Active, r.ID}, {tones[r.State], r.State}, plain(r.By), plain(humanize.Time(r.Created)), plain(oneLine(r.Text))}
	})
}

func (m *memoryApp) audit(ctx context.Context, own memory.Memory, args []string) error {
	entries, err := own.Audit(ctx)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		if entries = slices.DeleteFunc(entries, func(e memory.Entry) bool { return e.ID != args[0] }); len(entries) == 0 {
			return fmt.Errorf("%w %.40q", memory.ErrNotFound, args[0])
		}
	}
	return showMemory(m, own.Owner, entries, []string{"TIME", "ID", "ACTION", "BY", "SESSION", "EVIDENCE"}, func(e memory.Entry) []cell {
		return []cell{
			plain(e.Time.Local().Format(time.DateTime)), {render.Active, e.ID}, plain(e.Action), plain(e.By), plain(e.Session), plain(oneLine(e.Evidence)),
		}
	})
}

func showMemory[T any](m *memoryApp, of memory.Owner, values []T, headings []string, row func(T) []cell) error {
	switch {
	case m.asJSON:
		return printEach(m.stdout, values)
	case len(values) == 0:
		m.stderr.note(`nothing is remembered for %s; "bridle memory add TEXT" adds a candidate`, describeOwner(of))
	default:
		rows := [][]cell{nil}
		for _, heading := range headings {
			rows[0] = append(rows[0], quiet(heading))
		}
		for _, value := range values {
			rows = append(rows, row(value))
		}
		m.stdout.table("", rows...)
	}
	return nil
}

// oneLine cuts nothing, since a person must see all that they activate.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
