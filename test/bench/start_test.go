package bench

import (
	"testing"
	"time"

	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/sandbox"
)

// BenchmarkStart measures what a process pays for an embedded module: with an
// empty cache, with a full one, and for each further guest of that module.
func BenchmarkStart(b *testing.B) {
	b.Run("first-party", func(b *testing.B) {
		reportStart(b, sandbox.Spec{Wasm: builtin.Module(), Embedded: true, Init: []byte(`{"kind":"init","abi":1,"name":"todo","builtin":"todo","config":{}}`)})
	})
	b.Run("JavaScript", func(b *testing.B) { reportStart(b, javaScriptSpec(b)) })
}

func reportStart(b *testing.B, spec sandbox.Spec) {
	options := sandbox.Options{CacheDir: b.TempDir()}
	start := func() (first, further time.Duration) {
		engine := sandbox.NewEngine(options)
		defer engine.Close()
		load := func() {
			_, err := engine.Load(b.Context(), spec)
			check(b, err)
		}
		return timed(load), timed(load)
	}
	cold, _ := start()
	warm, further := make([]time.Duration, 15), make([]time.Duration, 15)
	for i := range warm {
		warm[i], further[i] = start()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cold.Seconds()*1000, "ms-cold")
	b.ReportMetric(median(warm).Seconds()*1000, "ms-warm")
	b.ReportMetric(median(further).Seconds()*1000, "ms-further")
}
