package journal

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// BenchmarkSteps has 1,000 sessions write what a step with one call does, in two
// syncs, as fast as the store takes it.
func BenchmarkSteps(b *testing.B) {
	b.Run("SQLite", func(b *testing.B) {
		s, err := Open(b.Context(), b.TempDir())
		if err != nil {
			b.Fatal(err)
		}
		defer s.Close()
		steps(b, s)
	})
	b.Run("Postgres", func(b *testing.B) { steps(b, openPostgres(b, pgtest.New(b).DB, 0)) })
}

func steps(b *testing.B, s *Store) {
	const sessions, each = 1000, 10
	logs, text := make([]*Log, sessions), strings.Repeat("word ", 100)
	all := func(do func(i int) error) {
		var group sync.WaitGroup
		for i := range logs {
			group.Go(func() {
				if err := do(i); err != nil {
					b.Error(err)
				}
			})
		}
		if group.Wait(); b.Failed() {
			b.FailNow()
		}
	}
	began := time.Now()
	all(func(i int) (err error) {
		if logs[i], err = s.Create(deaf); err != nil {
			return err
		}
		return logs[i].Sync(event.SessionStart{})
	})
	opening := time.Since(began)
	for b.Loop() {
		all(func(i int) (err error) {
			for range each {
				err = errors.Join(err,
					logs[i].Sync(event.AssistantMessage{Text: text}, event.ToolCall{}, event.GateDecision{}),
					logs[i].Sync(event.ToolResult{Content: text}, event.RequestStart{}))
			}
			return err
		})
	}
	b.ReportMetric(float64(b.N*sessions*each)/b.Elapsed().Seconds(), "steps/s")
	b.ReportMetric(sessions/opening.Seconds(), "opens/s")
	all(func(i int) error { return logs[i].Close() })
}
