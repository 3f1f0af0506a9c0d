//go:build unix

package files

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

func TestGlob(t *testing.T) {
	f := setup(t, tree{"z.go": "", ".ci/run": "", ".git/config": "", "src/a.go": "", "src/a.ts": "", "src/x/b.go": "", "two\nlines": ""})
	for pattern, want := range map[string]string{
		"*.go": "z.go\nsrc/a.go\nsrc/x/b.go\n", "./*.go": "z.go\n", "src/*.{go,ts}": "src/a.go\nsrc/a.ts\n",
		"*/*/*.go": "src/x/b.go\n", "**/x/*": "src/x/b.go\n", "src/x/": "src/x/b.go\n", "src/a.go": "src/a.go\n",
		"run": ".ci/run\n", "config": "No files match.\n", "two*": `two\x0alines` + "\n",
		"scr/*": "error: scr does not exist. Did you mean src?", "[a": "error: bad glob...not closed...",
		"*/../../*": "error: ...cannot follow a wildcard", "{..,a}/*": "No files match.\n",
	} {
		f.want(globArgs{Pattern: pattern}, want)
	}
	f.rules.Workspace.Dir = f.path("src")
	f.want(globArgs{"*.go", ".."}, "../z.go\na.go\nx/b.go\n")
}

func TestGrep(t *testing.T) {
	f := setup(t, tree{
		"a.go": "one\nTwo\none two\n", "b/c.md": "two", "b/binary": "two\x00",
		"min.js":   strings.Repeat("é", 200_000) + "needle" + strings.Repeat("é", 200_000),
		"huge.log": strings.Repeat("filler\n", 1_300_000) + "last\n",
	})
	const skipped = "[Skipped 1 file (unreadable, or over 8 MiB), such as huge.log...]\n"
	f.want(grepArgs{Pattern: "two"}, "a.go:3:one two\nb/c.md:1:two\n"+skipped)
	f.want(grepArgs{Pattern: "(?i)^two", Glob: "*.go"}, "a.go:2:Two\n")
	f.want(grepArgs{Pattern: "two", Glob: "!{b,*.log}"}, "a.go:3:one two\n")
	f.want(grepArgs{Pattern: "last", Path: "huge.log"}, "huge.log:1300001:last\n")
	f.want(grepArgs{Pattern: "two", Path: "b/binary"}, "error: ...binary file...")
	f.want(grepArgs{Pattern: "needle", Path: "min.js"}, "min.js:1:…"+strings.Repeat("é", 50)+"needle"+strings.Repeat("é", 97)+"…\n")
	f.want(grepArgs{Pattern: "f("}, `error: ...missing closing )...put \ before...`)
	f.want(grepArgs{Pattern: `one\ntwo`}, "error: ...one line at a time...")
	f.want(grepArgs{Pattern: strings.Repeat(".{999}", 9)}, "error: the pattern is too large...")
}

func TestNoHalfOfAPatternCountsWhereAnIgnoreFileIsCut(t *testing.T) {
	const first = "b.go\n"
	f := setup(t, tree{"a.go": "", "b.go": "", ".gitignore": first + strings.Repeat("#", maxIgnoreFile-len(first)-2) + "\n*.log\n"})
	f.want(globArgs{Pattern: "*.go"}, "a.go\n")
}

func TestSearchesAreBoundedAndInOrder(t *testing.T) {
	files := tree{}
	var want strings.Builder
	for i := range 700 {
		name := fmt.Sprintf("%02d/%03d", i/50, i)
		if files[name] = "x"; i < maxMatches {
			want.WriteString(name + ":1:x\n")
		}
	}
	f := setup(t, files)
	f.want(grepArgs{Pattern: "x"}, want.String()+"[Stopped after 200 matches...]\n")
	f.want(globArgs{Pattern: "*"}, "00/000\n...09/499\n[Stopped after 500 files...]\n")
}

// finds checks the files that both searches give under a path.
func (f fixture) finds(path, names string) {
	f.Helper()
	f.want(globArgs{"*", path}, strings.ReplaceAll(names+" ", " ", "\n"))
	f.want(grepArgs{Pattern: "x", Path: path}, strings.ReplaceAll(names+" ", " ", ":1:x\n"))
}

func TestSearchesShowOnlyWhatTheRulesAllow(t *testing.T) {
	f := setup(t, tree{
		"a": "x", ".env": "x", "key.pem": "x", "private/b": "x", "private/key.pem": "x", "private/.env": "x",
		"../out/c": "x", "../out/d.txt": "x", "../out/.env": "x", "../out/key.pem": "x", "../out/up": "-> ../far", "../far": "x",
		"same": "-> a", "env": "-> .env", "far": "-> ../far", "out": "-> ../out", "self": "-> .",
	}, "deny read(.env)", "ask read(private)", "ask read(*.pem)", "deny read(o*t/*.txt)")
	f.finds("", "a same")
	f.finds("private", "private/b")
	f.finds("key.pem", "key.pem")
	f.finds("../out", "^/out/c ^/out/d.txt")
	f.finds("out", "out/c")
	if present, absent := f.call(globArgs{Pattern: ".en?"}), f.call(globArgs{Pattern: ".no?"}); present != absent {
		t.Errorf("a denied name can be guessed: %q, %q", present, absent)
	}
}

func TestWhatIsIgnoredCanBeNamed(t *testing.T) {
	f := setup(t, tree{
		".gitignore": ".*\nmodules/\nbuild/*\n*.log\n", "modules/m/a.log": "x", "build/b": "x", "env/.gitignore": "*", "env/c.py": "x",
		"src/d": "x", "src/d.log": "x", "nested/.git": "", "nested/e.log": "x",
	})
	f.finds("", "nested/e.log src/d")
	f.finds("src", "src/d")
	f.finds("src/d.log", "src/d.log")
	f.finds("modules/m", "modules/m/a.log")
	f.finds("build", "build/b")
	f.want(globArgs{Pattern: "env/*.py"}, "env/c.py\n")
	f.want(globArgs{Pattern: "d.log"}, "No files match.\n[What .gitignore excludes was skipped...]\n")
}

func TestIgnoresWhatGitIgnores(t *testing.T) {
	gitPath := testenv.Need(t, "git")
	files := tree{}
	for _, dir := range []string{"", "a/", "a/a/", "a/b/", "b/", "b/a/b/"} {
		for _, name := range []string{"ab", "a.o", ".c", "c "} {
			files[dir+name] = ""
		}
	}
	f := setup(t, files)
	git := func(args ...string) string {
		cmd := exec.Command(gitPath, args...)
		cmd.Dir, cmd.Env = f.path(""), []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	git("init")
	part := `(a|b|ab|\*|\*\*|\*\.o|a\*|\?|\?\?|\[ab\]|\[!a\]\*|\[\[:alpha:\]\]b|\.c|c\\ |\\a)`
	text := rapid.StringMatching(`\x{feff}?(([!#]?/?` + part + `(/` + part + `){0,2}/? ?)\r?\n){0,4}`)
	testenv.Check(t, 100, func(t *rapid.T) {
		for _, name := range []string{".git/info/exclude", ".gitignore", "a/.gitignore"} {
			f.put(tree{name: text.Draw(t, name)})
		}
		want := strings.FieldsFunc(git("ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
		got := strings.FieldsFunc(f.call(globArgs{Pattern: "*"}), func(r rune) bool { return r == '\n' })
		if got[0] == "No files match." {
			got = nil
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}

// FuzzScan holds the quick search to the plain one.
func FuzzScan(f *testing.F) {
	for _, pattern := range []string{"a", "^$", "(?i)task|É", `b+\s*a|c$`, "(ab){2}", "x|", "\ufffd", "(?i:a)B", `\bs?k`} {
		f.Add(pattern, "abab\r\n\nTAſK\nb a\né\xff\nAB c")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		q, err := compileQuery(pattern)
		if err != nil || isBinary([]byte(text)) || strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
			return
		}
		var got, want []int
		for i, line := range slices.Collect(strings.Lines(strings.TrimPrefix(text, bom))) {
			if q.expr.Match(trimLineEnd([]byte(line))) {
				want = append(want, i+1)
			}
		}
		hits, err := newScanner(q).scan(t.Context(), strings.NewReader(text), len(text)+1)
		for _, h := range hits {
			got = append(got, h.line)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

// BenchmarkGrep searches Go's own source, in turn with ripgrep if that is installed.
func BenchmarkGrep(b *testing.B) {
	goroot, err := exec.Command(testenv.Need(b, "go"), "env", "GOROOT").Output()
	must(b, err)
	dir := filepath.Join(strings.TrimSpace(string(goroot)), "src")
	f := setup(b, nil, "deny read(.env)", "ask read(*.pem)", "ask read(~/.ssh)")
	f.rules.Workspace, err = workspace.At(dir, dir)
	must(b, err)
	for name, pattern := range map[string]string{"literal": "ErrNoProgress", "folded": "(?i)errnoprogress", "regexp": `func \(\w+ \*Root\) \w+`, "classes": `^[A-Z]{30}\d`} {
		b.Run(name, func(b *testing.B) {
			var ripgrep time.Duration
			for b.Loop() {
				f.call(grepArgs{Pattern: pattern})
				b.StopTimer()
				start := time.Now()
				if err := exec.Command("rg", "--hidden", "-n", pattern, dir).Run(); !errors.Is(err, exec.ErrNotFound) {
					ripgrep += time.Since(start)
				}
				b.StartTimer()
			}
			if ripgrep > 0 {
				b.ReportMetric(float64(b.Elapsed())/float64(ripgrep), "×ripgrep")
			}
		})
	}
}
