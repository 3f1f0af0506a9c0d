package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

func TestProfile(t *testing.T) {
	const work = `/Users/a "b")\`
	l := &layout{
		requests: map[string]access{"/": absent, "/usr": readable, work: writable, work + "/a/.env": hidden, work + "/.git/config": protected, "/c/own": cache},
		pins:     []pin{{path: work + "/.git/commondir"}},
	}
	got := profile(l, []rule.Glob{{Base: "/c"}, {Base: "/w", Rest: "**/*.k"}}, []rule.Glob{{Base: "/new\nline"}})
	want := baseProfile + strings.ReplaceAll(`(allow file-read* file-write*
  (subpath "WORK"))
(allow file-read*
  (subpath "/usr"))
(deny file-write*
  (subpath "WORK/.git/commondir")
  (subpath "WORK/.git/config")
  (subpath "/new\nline"))
(deny file-read* file-write*
  (regex "^/w/([^/]+/)*[^/]*\\.[kK](/|$)")
  (subpath "WORK/a/.env")
  (subpath "/c"))
(deny file-write-unlink
  (literal "/")
  (literal "/Users")
  (literal "WORK")
  (literal "WORK/.git")
  (literal "WORK/a"))
(allow file-read* file-write*
  (subpath "/c/own"))
(allow file-read-metadata
  (literal "/")
  (literal "/c"))
`, "WORK", `/Users/a \"b\")\\`)
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := profile(&layout{}, nil, nil); got != baseProfile || strings.Contains(got, "network") || strings.Contains(got, "trustd") {
		t.Errorf("with no paths:\n%s", got)
	}
}

func TestSocketProfile(t *testing.T) {
	const own = `(allow network-bind network-inbound (local unix-socket (subpath "/t")))
(allow network-outbound (remote unix-socket (subpath "/t")))
(deny file-write-unlink file-link (require-all (vnode-type SOCKET) (require-not (subpath "/t"))))
`
	port := func(n string) string { return `(allow network-outbound (remote tcp "localhost:` + n + "\"))\n" }
	set := func(preset rule.Preset, allow ...string) *rule.Set {
		var rules []rule.Rule
		for verdict, texts := range map[event.Verdict][]string{event.Allow: allow, event.Ask: {"localhost:81"}, event.Deny: {"127.0.0.1:82"}} {
			for _, text := range texts {
				r, err := rule.Parse("http("+text+")", verdict, "")
				if err != nil {
					t.Fatal(err)
				}
				rules = append(rules, r)
			}
		}
		return rule.NewSet(workspace.Workspace{Root: "/w", Past: true}, preset, false, rules)
	}
	open := set(rule.WorkspaceWrite, "localhost:5432", "*.example.com")
	for name, c := range map[string]struct {
		Options
		want string
	}{
		"no network":         {Options{Rules: open}, ""},
		"the whole network":  {Options{Rules: open, Network: true}, networkProfile + trustProfile},
		"a host and a port":  {Options{Rules: open, ProxyPort: 9}, port("9") + port("5432") + trustProfile},
		"a server":           {Options{Rules: open, ProxyPort: 9, Server: new(Server)}, port("9")},
		"read-only":          {Options{Rules: set(rule.ReadOnly, "localhost:5432", "example.com"), ProxyPort: 9}, port("9")},
		"ports with a catch": {Options{Rules: set(rule.WorkspaceWrite, "localhost:81", "localhost:82", "GET localhost:83"), ProxyPort: 9}, port("9")},
	} {
		if got := socketProfile(c.Options, "/t"); got != own+c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, own+c.want)
		}
	}
}

func TestXcrunGetsACopyOfItsCache(t *testing.T) {
	users, own := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", users)
	t.Setenv("TMP", users)
	for _, content := range []string{"first", "second"} {
		if err := os.WriteFile(filepath.Join(users, "xcrun_db"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		path := strings.TrimPrefix(ownXcrunCache(own), "xcrun_db=")
		if got, err := os.ReadFile(path); string(got) != "first" || filepath.Dir(path) != own {
			t.Errorf("%s holds %q: %v", path, got, err)
		}
	}
}

func TestProfileShowsOnlyTheWorkspaceOfAnEnclosure(t *testing.T) {
	got := profile(&layout{requests: map[string]access{"/": readable, "/all": absent, "/all/own": writable}}, nil, nil)
	const want = `(allow file-read*
  (subpath "/"))
(deny file-read-data file-write*
  (subpath "/all"))
(allow file-read* file-write*
  (subpath "/all/own"))
`
	if !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s\nwant it to end in\n%s", got, want)
	}
}

func matches(g rule.Glob, path string) bool {
	return slices.ContainsFunc(regexps(g), func(expr string) bool { return regexp.MustCompilePOSIX(expr).MatchString(path) })
}

func TestRegexpsAgreeWithRules(t *testing.T) {
	joined := func(separator string, part *rapid.Generator[string]) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(part, 1, 3), func(parts []string) string { return strings.Join(parts, separator) })
	}
	pieces := rapid.SampledFrom([]string{"a", "b", "+", `\[`, "*a", "?", "[a-b]", "[!a/]", `[\]+]`, "{a,b+}", "{a,{b,a/b}}"})
	patterns := joined("/", rapid.OneOf(joined("", pieces), rapid.SampledFrom([]string{"*", "**/a", "**/?"})))
	names := joined("/", joined("", rapid.SampledFrom([]string{"a", "b", "+", "[", "]"})))
	testenv.Check(t, 1000, func(t *rapid.T) {
		g := rule.Glob{Base: "/w (1)", Rest: patterns.Draw(t, "pattern")}
		if path := g.Base + "/" + names.Draw(t, "name"); matches(g, path) != g.Covers(path) {
			t.Fatalf("%q: the rule says %v", regexps(g), g.Covers(path))
		}
	})
	for pattern, path := range map[string]string{"**/.env": "/a/.ENV", "é?": "/Éü", "[x-z]": "/Y", "[!a]": "/é", "a{,b}": "/a", "[!]a]": "/b", "[]a]": "/]", "a[!b]c": "/a/c", "[\ta]": "/\t"} {
		if !matches(rule.Glob{Base: "/", Rest: pattern}, path) {
			t.Errorf("%s does not match %s", pattern, path)
		}
	}
}

// FuzzRegexps holds the profile to refusing all that a rule covers.
func FuzzRegexps(f *testing.F) {
	f.Add("**/{a,b/[c-e]}*.k?y", "x/b/d1.key")
	f.Add(`\[[!a]`, "[b")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		pattern, name = strings.ToLower(pattern), strings.ToLower(name) // as rules do on macOS
		deny, err := rule.Parse("read(./"+pattern+")", event.Deny, "")
		// In Go's POSIX mode, no negated class matches a line feed.
		if err != nil || !fs.ValidPath(name) || strings.Contains(name, "\n") {
			return
		}
		rules := rule.NewSet(workspace.Workspace{Root: "/w", Past: true}, rule.ReadOnly, false, []rule.Rule{deny})
		for _, g := range restrictedGlobs(rules, abi.Read) {
			if path := "/w/" + name; g.Rest != "" && !matches(g, path) && g.Covers(path) {
				t.Errorf("%q covers %q, and %q does not", g, path, regexps(g))
			}
		}
	})
}

// TestSeatbeltTrial puts scripts in the place of sandbox-exec.
func TestSeatbeltTrial(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the trial is a bash script")
	}
	for script, want := range map[string]string{
		`shift 2; exec "$@"`:            "could write-outside, read-outside, read-hidden, link-hidden, move-hidden, connect",
		"echo work proxy tools connect": "could connect",
		"echo bad profile >&2; exit 1":  "bad profile",
		"exit 0":                        "could not write",
		"echo work tools":               "could not reach its proxy",
		"echo work proxy":               "the system's git",
		"echo work proxy tools":         "",
	} {
		program := filepath.Join(t.TempDir(), "sandbox-exec")
		if err := os.WriteFile(program, []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		err := (&backend{trial: trySeatbelt}).try(t.Context(), program)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
