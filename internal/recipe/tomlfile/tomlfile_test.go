package tomlfile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/text/textfile"
)

type lent struct {
	Steps int `toml:"steps"`
}

type job struct {
	Name   string          `toml:"name"`
	Config json.RawMessage `toml:"config"`
	Parts  []lent          `toml:"part"`
}

type sample struct {
	lent
	Small  int8              `toml:"small"`
	Mode   string            `toml:"mode" oneof:"enforce audit"`
	On     bool              `toml:"on"`
	Share  *float64          `toml:"share"`
	Time   time.Duration     `toml:"time"`
	Memory tomlfile.Size     `toml:"memory"`
	Labels map[string]string `toml:"labels"`
	Rules  struct {
		Deny []string `toml:"deny"`
	} `toml:"rules"`
	Jobs []job `toml:"job"`
}

const text = `steps = 2e3 # [not] a = "table"
mode = """
audit"""
on = true
share = 1
time = "1h 30m"
memory = "1.5 MiB"
labels = { "a.b" = 'c\', "\u00e9" = """d]"""" }
[rules]
deny = [ # ]
  "x", "y\"]",

  'z',
]
[[job]]
name = "one"
config = { day = 2026-01-02, list = [{ at = 07:30:00 }] }
[[job]]
[[job.part]]
[[ job . "part" ]]
steps = 3
`

func TestValuesAndLinesSurviveAnySaving(t *testing.T) {
	want := sample{
		lent: lent{2000}, Mode: "audit", On: true, Share: new(1.0), Time: 90 * time.Minute, Memory: 3 << 19,
		Labels: map[string]string{"a.b": `c\`, "é": `d]"`},
		Jobs: []job{
			{Name: "one", Config: json.RawMessage(`{"day":"2026-01-02","list":[{"at":"07:30:00"}]}`)},
			{Parts: []lent{{}, {3}}},
		},
	}
	want.Rules.Deny = []string{"x", `y"]`, "z"}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, saved := range map[string]string{"plain": text, "BOM and CRLF": "\ufeff" + crlf, "UTF-16": wide} {
		var got sample
		f, err := tomlfile.DecodeVersioned("f.toml", []byte(saved), 1, &got)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v, %v\nwant %+v", name, got, err, want)
		}
		for place, wantAt := range map[tomlfile.Place]string{
			f.Key("on"):                     "f.toml:4",
			f.Key("labels", "é"):            "f.toml:8",
			f.Key("rules", "deny").Index(1): "f.toml:11",
			f.Key("rules", "deny").Index(2): "f.toml:13",
			f.Key("job").Index(1):           "f.toml:18",
			f.Key("job").Index(1).Key("part").Index(1).Key("steps"): "f.toml:21",
		} {
			if !place.Exists() || place.String() != wantAt {
				t.Errorf("%s: %s is at %s, want %s", name, place.Path(), place, wantAt)
			}
		}
		if absent := f.Key("job").Index(1).Key("name"); absent.Exists() || absent.String() != "f.toml:18" {
			t.Errorf("%s: an absent key is at %s, want its table's line", name, absent)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"[rules]\ndney = []":       `f.toml:2: unknown key "rules.dney" (did you mean "deny"?)`,
		"steps = 1\nSteps = 2":     `f.toml:2: unknown key "Steps" (did you mean "steps"?)`,
		"deny = []":                `f.toml:1: unknown key "deny" (it belongs under [rules])`,
		"[rules]\nsteps = 1":       `f.toml:2: unknown key "rules.steps" (it belongs at the top of the file`,
		"[rules]\nxyzzy = 1":       `(the keys here are deny)`,
		"zz = 1\naa = 1":           `f.toml:1: unknown key "zz"`,
		"[[job]]\n[[job]]\nname=1": `f.toml:3: "job.name" takes text in quotes, not the number 1`,
		"[job]":                    `"job" takes a list of tables, each headed [[job]], not a table`,
		"[[rules]]":                `"rules" takes a table, headed [rules], not a list of [[tables]]`,
		"rules.deny = 'x'":         `"rules.deny" takes a list in [brackets], not the text "x"`,
		"rules.deny = ['x',\n[]]":  `f.toml:2: "rules.deny" takes text in quotes, not a list`,
		"mode = 'audti'":           `takes "enforce" or "audit", not the text "audti" (did you mean "audit"?)`,
		"on = 'true'":              `takes true or false`,
		"steps = -1":               `"steps" cannot be negative`,
		"steps = 1.5":              `takes a whole number`,
		"small = 300":              `"small" is too large`,
		"share = -0.5":             `cannot be negative`,
		"share = nan":              `takes a number`,
		"time = 30":                `takes a time with a unit`,
		"time = '30'":              `takes a time with a unit`,
		"time = '-1s'":             `cannot be negative`,
		"memory = 64":              `takes a size with a unit`,
		"memory = '64'":            `takes a size with a unit`,
		"memory = '1,5MB'":         `takes a size with a unit`,
		"memory = '9EiB'":          `takes a size with a unit`,
		"memory = '-1MB'":          `cannot be negative`,
		"[[job]]\nconfig = 1":      `takes a table`,
		"[[job]]\nconfig.a = inf":  `cannot hold inf or nan`,
		"\nsteps =\non = true":     `f.toml:2: not valid TOML`,
		"on = true\n\non = true":   `f.toml:3: not valid TOML`,
		"mode = audit":             `text needs quotes`,
		"time = 30m":               `text needs quotes`,
		"mode = “audit”":           `use straight quotes`,
		"on\u00a0= true":           `no-break space`,
		`mode = "C:\Users"`:        `single quotes`,

		"```toml":                           "belong to Markdown",
		"# f\xfcr\nrules.deny = ['f\xfcr']": "f.toml:2: the text is in an unknown encoding",

		"a = " + strings.Repeat("[", 1<<20):    `nested over 32 deep`,
		strings.Repeat("a.", 1<<19) + "a = 1":  `nested over 32 deep`,
		"[" + strings.Repeat("a", 1<<11) + "]": `over 1024 bytes long`,
	} {
		if _, err := tomlfile.DecodeVersioned("f.toml", []byte(text), 1, new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestDecodeFlag(t *testing.T) {
	var got sample
	if f, err := tomlfile.DecodeFlag("--set", "steps", "1_000", &got); err != nil || got.Steps != 1000 || !f.Key("steps").Exists() {
		t.Errorf("got %d, %v", got.Steps, err)
	}
	const want = `--set: unknown key "rules.dney" (did you mean "deny"?)`
	if _, err := tomlfile.DecodeFlag("--set", "rules.dney", "x", &got); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

var placed = regexp.MustCompile(`^f:\d+: [^\x00-\x1f]+$`)

// FuzzDecode holds the scanner to the parser: whatever one reads, the other can place.
func FuzzDecode(f *testing.F) {
	f.Add(text)
	f.Add("a.'b'.c = [[1, 2], [{ d = 1979-05-27 07:32:00 }]]\n[e]\n\"\" = {\n f = 1, # g\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := tomlfile.DecodeVersioned("f", []byte(text), 1, new(sample)); err != nil && !placed.MatchString(err.Error()) {
			t.Fatalf("the error has no line, or has control characters: %q", err)
		}
		var values map[string]any
		file, err := tomlfile.DecodeVersioned("f", []byte(text), 1, &values)
		if err == nil {
			checkPlaced(t, file.Place, reflect.ValueOf(values))
		} else if !strings.Contains(err.Error(), "nested over") && !strings.Contains(err.Error(), "unknown encoding") {
			if _, parseErr := toml.Decode(textfile.Decode([]byte(text)), &values); parseErr == nil && values["version"] == nil {
				t.Fatalf("refused valid TOML: %v", err)
			}
		}
	})
}

func checkPlaced(t *testing.T, at tomlfile.Place, v reflect.Value) {
	if !at.Exists() {
		t.Fatalf("%q has no place", at.Path())
	}
	switch v.Kind() {
	case reflect.Interface:
		checkPlaced(t, at, v.Elem())
	case reflect.Map:
		for key, value := range v.Seq2() {
			checkPlaced(t, at.Key(key.String()), value)
		}
	case reflect.Slice:
		for i := range v.Len() {
			checkPlaced(t, at.Index(i), v.Index(i))
		}
	}
}

func TestTheVersionIsJudgedFirst(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "<nil>",
		"version = 1":                "<nil>",
		"version = 2":                "<nil>",
		"future = true\nversion = 3": "f:2: the file has version 3, and this Bridle reads version 2; upgrade Bridle",
		"future = true\nversion = 2": `f:1: unknown key "future"`,
		"version = 0":                "f:1: there is no version 0; write version = 2",
		"version = '1'":              `f:1: "version" takes a whole number`,
	} {
		var doc struct {
			Version int `toml:"version"`
		}
		_, err := tomlfile.DecodeVersioned("f", []byte(text), 2, &doc)
		if !strings.HasPrefix(fmt.Sprint(err), want) || errors.Is(err, tomlfile.ErrNewer) != strings.Contains(want, "upgrade") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
