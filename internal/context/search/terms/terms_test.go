package terms_test

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/bridle/bridle/internal/context/search/terms"
)

// A change to this table needs a new terms.Version.
func TestOf(t *testing.T) {
	for text, want := range map[string]string{
		"readFile(path)":    "readfil read file path",
		"READ_FILE __init":  "readfil read file init",
		"HTTPClient":        "httpclient http client",
		"NewSHA256Hash":     "newsha256hash new sha256 sha 256 hash",
		"listURLs toIPv6":   "listurl list url toipv6 to ipv6 ipv",
		"0xDEADbeef 3.14":   "0xdeadbeef 3 14",
		"a3f9c2e1b7d4a8f0":  "a3f9c2e1b7d4a8f0",
		"Café cafe\u0301":   "cafe cafe",
		"ＧＯ ﬁle Straße":     "go file strass",
		"ΟΔΌΣ οδός Привет":  "οδοσ οδοσ привет",
		"用Go写代码":            "用 go 写 写代 代 代码 码",
		"ｶﾞｽ 한글":            "ガ ガス ス 한 한글 글",
		"a\xffb _ \"c\"*-d": "a b c d",
	} {
		if got := strings.Join(terms.Of(text), " "); got != want {
			t.Errorf("Of(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestQuery(t *testing.T) {
	for text, want := range map[string]string{
		"How is the lock of a lock taken?": "lock taken",
		"to be or not to be":               "to be or not",
		`body: NEAR("x" y*) ^z`:            "bodi near x y z",
		"猫":                                "猫",
		"数据库":                              "数据 据库",
		"猫が":                               "猫 猫が",
		"?!":                               "",
	} {
		if got := strings.Join(terms.Query(text), " "); got != want {
			t.Errorf("Query(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestFormsOfAWordMeetAndOtherWordsDoNot(t *testing.T) {
	seen := map[string]string{}
	for _, forms := range []string{
		"parse parses parsed parser parsing", "write writes writer writing", "retry retries retried retrying",
		"stop stops stopped", "use uses used using", "user users", "class classes", "cache caches cached caching",
		"allocate allocation allocator allocated", "compress compression compressed", "cancel cancelled canceled",
		"state states", "stat stats", "string strings", "str", "status statuses", "add added adds", "key keys",
		"readFile read_file ReadFiles READFILE", "normalize normalization", "buffer buffered buffers",
	} {
		want := terms.Whole(strings.Fields(forms)[0])
		for form := range strings.FieldsSeq(forms) {
			if got := terms.Whole(form); got != want || got == "" {
				t.Errorf("%q gives %q, want %q", form, got, want)
			}
		}
		if other, ok := seen[want]; ok {
			t.Errorf("%q meets %q", forms, other)
		}
		seen[want] = forms
	}
	if got := terms.Whole("two words"); got != "" {
		t.Errorf("two words give %q", got)
	}
}

func FuzzTermsAreJustText(f *testing.F) {
	for _, seed := range []string{`"a" OR b* NEAR(c) -d:e 'f' & !g`, "हिन्दी ภาษาไทย ½ ㈱ İ ǅ", "\x00\xff_", "RETRY", "Writing", "MAX_SIZE_64", strings.Repeat("é", 500)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		all := terms.Of(text)
		for _, term := range all {
			if term == "" || len(term) > 256 || strings.ContainsFunc(term, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
				t.Errorf("%q gives the term %q", text, term)
			}
		}
		for _, term := range all[:min(len(all), 50)] {
			if got := terms.Find([]string{"", text}, []string{"0", term}); got[0] != 0 || got[1]&2 == 0 {
				t.Errorf("Find misses %q in %q", term, text)
			}
		}
		asked := terms.Query(text)
		if len(asked) == 0 && len(all) > 0 || slices.ContainsFunc(asked, func(term string) bool { return !slices.Contains(all, term) }) {
			t.Errorf("%q would not find itself: it asks for %q, and holds %q", text, asked, all)
		}
	})
}

func BenchmarkEach(b *testing.B) {
	text := strings.Repeat("// ServeHTTP replies to the request.\nfunc (s *fileServer) ServeHTTP(w ResponseWriter, max_bytes int64) {\n", 500)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		terms.Each(text, func([]byte) {})
	}
}
