package terms

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// Find returns, for each line, which of up to 64 terms it holds: bit i stands
// for wanted[i]. It is much faster than [Of], since it tokenizes few of the lines.
func Find(lines, wanted []string) []uint64 {
	// Stemming only cuts a word's end, and may leave an e or an i there.
	stubs := make([][]byte, len(wanted))
	for i, term := range wanted {
		stubs[i] = []byte(term[:max(len(strings.TrimRight(term, "ei")), 1)])
	}
	found := make([]uint64, len(lines))
	var plain []byte
	for n, line := range lines {
		var all byte
		plain = slices.Grow(plain[:0], len(line))
		for _, c := range []byte(line) {
			all |= c
			if c != '_' {
				plain = append(plain, c|0x20) // lower case; it leaves digits alone
			}
		}
		if all < utf8.RuneSelf && !slices.ContainsFunc(stubs, func(stub []byte) bool { return bytes.Contains(plain, stub) }) {
			continue
		}
		Each(line, func(term []byte) {
			for i, want := range wanted {
				if string(term) == want {
					found[n] |= 1 << i
				}
			}
		})
	}
	return found
}
