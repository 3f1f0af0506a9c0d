package retrieval

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/context/search/terms"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/text/textfile"
)

type question struct {
	part, text string
	answers    []string
}

func questions(t testing.TB) (all []question) {
	data, err := os.ReadFile("testdata/questions.txt")
	check(t, err)
	for line := range strings.Lines(textfile.Decode(data)) {
		if fields := strings.Split(line, " | "); line[0] != '#' {
			all = append(all, question{fields[0], fields[1], strings.Fields(fields[2])})
		}
	}
	return all
}

func (q question) answeredBy(paths []string) bool {
	return slices.ContainsFunc(paths[:min(len(paths), 10)], func(path string) bool { return slices.Contains(q.answers, path) })
}

// words are the question's own, without its stop words.
func (q question) words() (words []string) {
	asked := terms.Query(q.text)
	for word := range strings.FieldsFuncSeq(q.text, func(r rune) bool { return !inIdentifier(r) }) {
		if slices.Contains(asked, terms.Whole(word)) {
			words = append(words, "-e", word)
		}
	}
	return words
}

// BenchmarkTargetRetrieval searches a copy of GOROOT/src, beside ripgrep.
func BenchmarkTargetRetrieval(b *testing.B) {
	rg := testenv.Need(b, "rg")
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	check(b, err)
	w := newWorld(b, nil)
	check(b, os.CopyFS(w.ws.Root, os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))))
	time.Sleep(2 * time.Second) // or the files would count as still changing
	ripgrep := func(args ...string) []byte {
		cmd := exec.Command(rg, append(append([]string{"--no-config"}, args...), ".")...)
		cmd.Dir = w.ws.Root
		out, err := cmd.Output()
		check(b, err)
		return out
	}
	s := w.searcher(w.pool(), Options{}, usualRules()...)
	x := s.index(s.opts.Rules())
	build := timed(func() { s.paths(b, "first") })
	// walked is a search where no watch can say that nothing has changed.
	walked := func(text string) func() {
		return func() {
			x.fresh = freshness{}
			s.paths(b, text)
		}
	}

	b.Run("Identifier", func(b *testing.B) {
		var ours, walking, theirs []time.Duration
		for name, path := range map[string]string{
			"ParseDuration": "time/format.go", "growslice": "runtime/slice.go", "ListenAndServeTLS": "net/http/server.go",
			"ErrUnexpectedEOF": "io/io.go", "WithCancelCause": "context/context.go", "ConstantTimeCompare": "crypto/subtle/constant_time.go",
			"findRunnable": "runtime/proc.go", "NewSingleHostReverseProxy": "net/http/httputil/reverseproxy.go", "MarshalIndent": "encoding/json/encode.go",
		} {
			for range 5 {
				theirs = append(theirs, timed(func() { ripgrep("-F", "-n", name) }))
				walking = append(walking, timed(walked(name)))
				var found []string
				if ours = append(ours, timed(func() { found = s.paths(b, name) })); !slices.Contains(found, path) {
					b.Fatalf("%s is declared in %s, and was found in %q", name, path, found)
				}
			}
		}
		compare(b, ours, walking, theirs)
	})

	b.Run("Question", func(b *testing.B) {
		var ours, walking, theirs []time.Duration
		for _, q := range questions(b) {
			// One rare word is the quickest run that ripgrep can make.
			theirs = append(theirs, timed(func() { ripgrep("-F", "-n", "NewSingleHostReverseProxy") }))
			walking = append(walking, timed(walked(q.text)))
			ours = append(ours, timed(func() { s.paths(b, q.text) }))
		}
		compare(b, ours, walking, theirs)
		b.ReportMetric(ms(slices.Max(ours)), "ms-slowest")
	})

	b.Run("Refresh", func(b *testing.B) {
		var ours, theirs []time.Duration
		path := filepath.Join(w.ws.Root, "net/http/client.go")
		text, err := os.ReadFile(path)
		check(b, err)
		for i := range 21 {
			word := "changed" + strconv.Itoa(i) + "times"
			check(b, os.WriteFile(path, slices.Concat(text, []byte("// "+word)), 0o644))
			ours = append(ours, timed(func() { check(b, x.withLock(b.Context(), func() error { return x.refresh(b.Context()) })) }))
			if found, err := x.heldBy(b, word); err != nil || len(found) != 1 {
				b.Fatalf("after a refresh, %d files hold the new word (%v)", len(found), err)
			}
			theirs = append(theirs, timed(func() {
				check(b, filepath.WalkDir(w.ws.Root, func(_ string, entry fs.DirEntry, err error) error {
					_, statErr := entry.Info()
					return errors.Join(err, statErr)
				}))
			}))
		}
		check(b, os.WriteFile(path, text, 0o644))
		info, err := os.Stat(x.disk.path)
		check(b, err)
		b.ReportMetric(ms(median(ours)), "ms")
		b.ReportMetric(ms(median(theirs)), "ms-stat-walk")
		b.ReportMetric(ms(median(ours))/ms(median(theirs)), "x-stat-walk")
		b.ReportMetric(build.Seconds(), "s-first-build")
		b.ReportMetric(float64(info.Size())/(1<<20), "MiB-index")
	})

	b.Run("Recall", func(b *testing.B) {
		asked, ours, theirs := map[string]float64{}, map[string]float64{}, map[string]float64{}
		for _, q := range questions(b) {
			asked[q.part]++
			if q.answeredBy(s.paths(b, q.text)) {
				ours[q.part]++
			}
			if q.answeredBy(byCount(ripgrep(append([]string{"--count-matches", "--ignore-case", "--word-regexp", "--no-unicode", "-F"}, q.words()...)...))) {
				theirs[q.part]++
			}
		}
		for part, n := range asked {
			b.ReportMetric(ours[part]/n, "recall@10-"+part)
			b.ReportMetric(theirs[part]/n, "recall@10-"+part+"-ripgrep")
		}
	})
}

// heldBy looks a word up without a refresh.
func (x *index) heldBy(t testing.TB, word string) (found []*file, err error) {
	err = x.withLock(t.Context(), func() error {
		return x.disk.usages(terms.Whole(word), func(f *file, _ usage) { found = append(found, f) })
	})
	return found, err
}

// byCount ranks the files in ripgrep's lines of PATH:COUNT.
func byCount(out []byte) []string {
	counts := map[string]int{}
	for line := range bytes.Lines(out) {
		path, count, _ := strings.Cut(strings.TrimSpace(string(line)), ":")
		counts[filepath.ToSlash(filepath.Clean(path))], _ = strconv.Atoi(count)
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

func compare(b *testing.B, ours, walking, theirs []time.Duration) {
	b.ReportMetric(ms(median(ours)), "ms")
	b.ReportMetric(ms(median(walking)), "ms-walking")
	b.ReportMetric(ms(median(theirs)), "ms-ripgrep")
	b.ReportMetric(ms(median(theirs))/ms(median(ours)), "x-faster")
	b.ReportMetric(ms(median(theirs))/ms(median(walking)), "x-faster-walking")
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
