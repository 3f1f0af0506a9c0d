package tokens

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestCount(t *testing.T) {
	var wg sync.WaitGroup
	for text, want := range map[string]int{
		"":                           0,
		"hello world":                2,
		"tiktoken is great!":         6,
		"<|endoftext|>":              7,
		strings.Repeat("a", 200_000): 25_000,
	} {
		wg.Go(func() {
			if got := Count(text); got != want {
				t.Errorf("Count(%.20q) = %d, want %d", text, got, want)
			}
		})
	}
	wg.Wait()
}

func TestCuttingOrdinaryTextAddsNoTokens(t *testing.T) {
	for _, name := range []string{"tokens.go", "../../../LICENSE"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := Count(string(data)), len(encoder().EncodeOrdinary(string(data))); got != want {
			t.Errorf("%s: %d tokens in pieces, %d as a whole", name, got, want)
		}
	}
}

func TestPiecesAreBoundedAndKeepCharactersWhole(t *testing.T) {
	testenv.Check(t, 100, func(t *rapid.T) {
		unit := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.Just("\x80")).Draw(t, "unit")
		text := strings.Repeat(unit, 2*pieceSize)
		end := pieceEnd(text)
		if end <= pieceSize/2 || end > pieceSize {
			t.Fatalf("cut at %d", end)
		}
		if utf8.ValidString(text) && !utf8.ValidString(text[:end]) {
			t.Fatalf("cut at %d, inside a character", end)
		}
	})
}

// The rates at both sizes should be alike.
func BenchmarkCount(b *testing.B) {
	for name, unit := range map[string]string{"prose": "The quick brown fox jumps over it. ", "run": "a"} {
		for _, size := range []int{10_000, 100_000} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				Count("load")
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Count(text)
				}
			})
		}
	}
}
