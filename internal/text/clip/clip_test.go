package clip

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestNoCutSplitsACharacterOrWastesRoom(t *testing.T) {
	const text = "aé猫😀z😀"
	for size := -1; size <= len(text)+1; size++ {
		head, tail := Head(text, size), Tail(text, size)
		if !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) {
			t.Errorf("%d: %q and %q are not the text's ends", size, head, tail)
		}
		for _, end := range []string{head, tail} {
			if !utf8.ValidString(end) || len(end) > max(size, 0) || len(end) < min(size-3, len(text)) {
				t.Errorf("%d: got %q", size, end)
			}
		}
	}
}

func TestBytesThatAreNoTextAreStillCutNearTheLimit(t *testing.T) {
	junk := strings.Repeat("\x80", 100)
	if head, tail := Head(junk, 50), Tail(junk, 50); len(head) != 47 || len(tail) != 47 {
		t.Errorf("kept %d and %d bytes", len(head), len(tail))
	}
}

func TestOnlyACutIsMarked(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes("猫猫", 6), "猫猫"}, {Bytes("猫猫", 5), "猫…"}, {Chars("猫猫猫", 3), "猫猫猫"}, {Chars("猫猫猫", 2), "猫…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
