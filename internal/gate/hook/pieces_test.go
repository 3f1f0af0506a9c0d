package hook

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestNoSecretHidesOnABoundary(t *testing.T) {
	shapes := regexp.MustCompile(`(?s)sk-[A-Z]{20,}|pass phrase\n[A-Z ]{30}|-----BEGIN KEY-----.*?(-----END KEY-----|$)`)
	secrets := []string{
		"sk-" + strings.Repeat("Q", 60),
		"pass phrase\n" + strings.Repeat("QQ ", 10),
		"-----BEGIN KEY-----\n" + strings.Repeat(strings.Repeat("Q", 64)+"\n", 100) + "-----END KEY-----",
	}
	testenv.Check(t, 100, func(t *rapid.T) {
		filler := rapid.SampledFrom([]string{"x", "é𝄞", "word ", "a line\n", `{"k":1},`}).Draw(t, "filler")
		secret := rapid.SampledFrom(secrets).Draw(t, "secret")
		before := strings.Repeat(filler, (pieceSize-rapid.IntRange(0, len(secret)).Draw(t, "offset"))/len(filler))
		after := strings.Repeat(filler, rapid.IntRange(0, pieceSize/len(filler)).Draw(t, "after"))

		got := inPieces(before+secret+after, func(piece string) (string, bool) {
			if len(piece) > pieceSize+overlap || !utf8.ValidString(piece) {
				t.Fatalf("bad piece of %d bytes", len(piece))
			}
			return shapes.ReplaceAllString(piece, "[redacted]"), true
		})
		if got != before+"[redacted]"+after {
			t.Fatalf("got %d bytes, of which %d are the secret's", len(got), strings.Count(got, "Q"))
		}
	})
}

func TestAFilterThatChangesEverythingSeesEachByteOnce(t *testing.T) {
	text := strings.Repeat("some words\n", 20_000)
	double := strings.NewReplacer("o", "oo", "\n", "|")
	if got := inPieces(text, func(piece string) (string, bool) { return double.Replace(piece), true }); got != double.Replace(text) {
		t.Errorf("got %d bytes, want %d", len(got), len(double.Replace(text)))
	}
}

func TestABlockOfOnePieceWithholdsAll(t *testing.T) {
	if got := inPieces(strings.Repeat("fine ", 30_000)+"bad", func(piece string) (string, bool) {
		return piece, !strings.Contains(piece, "bad")
	}); got != "" {
		t.Errorf("%d bytes got through", len(got))
	}
}
