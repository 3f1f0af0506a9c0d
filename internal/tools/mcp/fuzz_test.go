package mcp

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzLongLines(f *testing.F) {
	f.Add("banner\r\n{\"jsonrpc\":\"2.0\"}\n\nno end")
	f.Fuzz(func(t *testing.T, text string) {
		lines := func(from io.Reader, split bufio.SplitFunc) (all []string) {
			s := bufio.NewScanner(from)
			for s.Split(split); s.Scan(); {
				all = append(all, s.Text())
			}
			return all
		}
		want := lines(strings.NewReader(text), bufio.ScanLines)
		for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got := lines(from, longLines()); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}
