//go:build unix

package host_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// A call from a script should cost under 1 ms more than a direct one.
func BenchmarkTargetProgram(b *testing.B) {
	const files, rounds = 20, 60
	workspace, direct := texts{}, ht.Use()
	for i := range files {
		name := fmt.Sprintf("pkg/file%d.go", i)
		workspace[name] = strings.Repeat(fmt.Sprintf("func helper%d(n int) int { return n * %d }\n", i, i), 25) + []string{"// TODO\n", "", "", ""}[i%4]
		direct.Calls = append(direct.Calls, ht.Use("read", fmt.Sprintf(`{"path":%q}`, name)).Calls...)
	}
	filter := script(`
		const hits = []
		for (let i = 0; i < 20; i++) {
			const path = "pkg/file" + i + ".go"
			if ((await ctx.tool("read", {path})).content.includes("TODO")) hits.push(path)
		}
		return hits`, "read")

	// Both ways are turns of two steps, so that they share all but the calls.
	// They alternate, so that they also share the machine's load.
	var began, ended clocks
	watch := host.Component{Hooks: map[abi.Event]host.Hook{
		abi.PreToolUse: func(context.Context, abi.Hook) (abi.Decision, error) {
			began = cmp.Or(began, readClocks())
			return abi.Continue(), nil
		},
		abi.PostToolUse: func(context.Context, abi.Hook) (abi.Decision, error) {
			ended = readClocks()
			return abi.Continue(), nil
		},
	}}
	var worlds []*ht.World
	for _, first := range (replies{direct, ht.Use("program", filter)}) {
		worlds = append(worlds, ht.New(b, ht.Setup{
			Recipe: ht.Guest("watch"), Components: components{"watch": watch},
			Files: workspace, Replies: slices.Repeat(replies{first, ht.Say("ok")}, rounds),
		}))
	}
	var wall, cpu [2][]time.Duration
	var tokens [2]int
	for range rounds {
		for way, w := range worlds {
			began = clocks{}
			s := w.Session(host.SessionOptions{})
			result, err := s.Run(b.Context(), "Which files have a TODO?")
			must(b, errors.Join(err, s.Close()))
			equal(b, "calls that ran", result.Calls-result.Refused, files+way)
			wall[way], cpu[way] = append(wall[way], ended.wall.Sub(began.wall)), append(cpu[way], ended.cpu-began.cpu)
			tokens[way] = result.Usage.Input
		}
	}
	ht.Contains(b, worlds[1].Sent(), `file12.go\",\"pkg/file16.go\"]`)
	perCall := func(took []time.Duration) float64 {
		slices.Sort(took)
		return took[rounds/2].Seconds() * 1000 / files
	}
	b.ReportMetric(perCall(wall[0]), "ms/direct-call")
	b.ReportMetric(perCall(wall[1])-perCall(wall[0]), "ms-more/script-call")
	b.ReportMetric(perCall(cpu[1])-perCall(cpu[0]), "cpu-ms-more/script-call")
	b.ReportMetric(float64(tokens[0]), "tokens-sent/direct")
	b.ReportMetric(float64(tokens[1]), "tokens-sent/script")
}

// clocks are a reading of the wall clock, and of the process's processor time.
type clocks struct {
	wall time.Time
	cpu  time.Duration
}

func readClocks() clocks {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only on bad arguments
	return clocks{time.Now(), time.Duration(used.Utime.Nano() + used.Stime.Nano())}
}
