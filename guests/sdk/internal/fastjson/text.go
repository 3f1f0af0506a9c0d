package fastjson

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"
)

// AppendText appends text as a JSON string.
func AppendText(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	out = append(slices.Grow(out, len(text)+len(text)/8+2), '"')
	for {
		i := plain(text, 0)
		out = append(out, text[:i]...)
		if i == len(text) {
			return append(out, '"')
		}
		switch b := text[i]; b {
		case '"', '\\':
			out = append(out, '\\', b)
		case '\n':
			out = append(out, '\\', 'n')
		case '\t':
			out = append(out, '\\', 't')
		default:
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
		text = text[i+1:]
	}
}

// plain returns the index of the first quote, backslash or control character
// from i on, or else the length of text.
func plain(text string, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		b := text[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A subtraction sets the top bit of the first ASCII byte that is too small.
		if found := ((w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) &^ w & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for ; i < len(text); i++ {
		if b := text[i]; b < ' ' || b == '"' || b == '\\' {
			return i
		}
	}
	return len(text)
}
