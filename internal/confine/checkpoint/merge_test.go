package checkpoint

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

// An edit gives the lines that take the place of one, which may be among them.
func drawEdits(r *rapid.T, base []string, line func() string) (edited [][]string) {
	for _, old := range base {
		added := line()
		edited = append(edited, rapid.SampledFrom([][]string{{old}, {old}, {old}, {old}, {old}, {old}, {}, {added}, {old, added}, {added, old}}).Draw(r, "edit"))
	}
	return edited
}

// With no two lines alike there is one right merge. Git finds it unless two edits are next to each other.
func TestMergesAreGits(t *testing.T) {
	testenv.Need(t, "git")
	dir := t.TempDir()
	var merges, compared int
	testenv.Check(t, 150, func(r *rapid.T) {
		var count int
		line := func() string {
			count++
			return fmt.Sprintln("line", count)
		}
		base := make([]string, rapid.IntRange(1, 12).Draw(r, "lines"))
		for i := range base {
			base[i] = line()
		}
		one, other := drawEdits(r, base, line), drawEdits(r, base, line)
		sides := [][]string{slices.Concat(one...), base, slices.Concat(other...)}
		var texts [3]string
		for i, lines := range sides {
			texts[i] = strings.Join(lines, "")
			if rapid.IntRange(0, 9).Draw(r, "the last line's end") == 5 {
				texts[i] = strings.TrimSuffix(texts[i], "\n")
			}
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(texts[i]), 0o600); err != nil {
				r.Fatal(err)
			}
		}
		merged, ok := mergeLines(texts[1], texts[0], texts[2])
		command := exec.Command("git", "merge-file", "-p", "0", "1", "2")
		command.Dir = dir
		if gits, err := command.Output(); err == nil {
			compared++
			if !ok || merged != string(gits) {
				r.Fatalf("%q merged to %q, %t, but git gives %q", texts, merged, ok, gits)
			}
		}
		if !ok {
			return
		}
		merges++
		// It has each side's lines in their order, but for those that the other side deleted, and no more.
		lines := slices.Collect(strings.Lines(strings.TrimSuffix(merged, "\n") + "\n"))
		for _, pair := range [][2][]string{{sides[0], sides[2]}, {sides[2], sides[0]}} {
			want := slices.DeleteFunc(slices.Clone(pair[0]), func(l string) bool { return slices.Contains(base, l) && !slices.Contains(pair[1], l) })
			got := slices.DeleteFunc(slices.Clone(lines), func(l string) bool { return l == "\n" || !slices.Contains(base, l) && slices.Contains(pair[1], l) })
			if !slices.Equal(got, want) {
				r.Fatalf("%q merged to %q", texts, merged)
			}
		}
	})
	t.Logf("%d merges, of which git made %d", merges, compared)
}
