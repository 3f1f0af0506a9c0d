package textfile_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/text/textfile"
)

var saved = map[string]string{
	"plain":    "ab\nc\n",
	"BOM":      "\ufeffab\nc\n",
	"CRLF":     "ab\r\nc\r\n",
	"CR":       "ab\rc\r",
	"mixed":    "ab\r\nc\n",
	"UTF-16LE": "\xff\xfea\x00b\x00\r\x00\n\x00c\x00\n\x00",
	"UTF-16BE": "\xfe\xff\x00a\x00b\x00\n\x00c\x00\n",
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	for name, data := range saved {
		if got := textfile.Decode([]byte(data)); got != "ab\nc\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOddBytes(t *testing.T) {
	for data, want := range map[string]string{
		"": "", "caf\xe9": "caf\ufffd", "a\rb\n": "a\rb\n", "a\x00": "a\x00", "\xff\xfea\x00b": "a\ufffd",
	} {
		if got := textfile.Decode([]byte(data)); got != want {
			t.Errorf("Decode(%q) = %q, want %q", data, got, want)
		}
	}
}

func TestNULSeparatedTextStaysAsItIs(t *testing.T) {
	for _, data := range []string{"a\x00b\x00", "\x00a\x00b", "a\x00b\x00long name\x00"} {
		o, err := textfile.ForEdit([]byte(data))
		if got := textfile.Decode([]byte(data)); got != data || err != nil || o.Text != data || o.Encode("c") != "c" {
			t.Errorf("%q decodes as %q, and for an edit as %q, %v", data, got, o.Text, err)
		}
	}
}

func TestGarbled(t *testing.T) {
	for data, want := range map[string]bool{
		"": false, "é": false, "\xff\xfe\xe9\x00": false, "caf\xe9": true, "\ufeffcaf\xe9": true, "c\x00\xe9\x00": true,
	} {
		if got := textfile.Garbled([]byte(data)); got != want {
			t.Errorf("Garbled(%q) = %t", data, got)
		}
	}
}

func TestAnEditKeepsTheWayOfSaving(t *testing.T) {
	for name, data := range saved {
		o, err := textfile.ForEdit([]byte(data))
		edited := o.Encode(o.Text + "d" + o.LineEnd())
		if err != nil || !strings.HasPrefix(edited, data) || textfile.Decode([]byte(edited)) != "ab\nc\nd\n" {
			t.Errorf("%s: got %q, %v", name, edited, err)
		}
	}
	if _, err := textfile.ForEdit([]byte("\xff\xfea\x00b")); err == nil {
		t.Error("damaged UTF-16 can be edited")
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range saved {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text := textfile.Decode(data); !utf8.ValidString(text) {
			t.Errorf("%q is not UTF-8", text)
		}
		if o, err := textfile.ForEdit(data); err == nil && o.Encode(o.Text) != string(data) {
			t.Errorf("%q would be written back as %q", data, o.Encode(o.Text))
		}
		streamed, err := io.ReadAll(textfile.NewReader(iotest.OneByteReader(bytes.NewReader(data))))
		if err != nil || utf8.Valid(streamed) == textfile.Garbled(data) {
			t.Errorf("%q is read as %q, %v", data, streamed, err)
		}
	})
}
