package gitconfig

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestSettingsAreReadAsGitReadsThem(t *testing.T) {
	testenv.Need(t, "git")
	pieces := func(most int, from ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(from), 0, most), func(s []string) string { return strings.Join(s, "") })
	}
	header := rapid.SampledFrom([]string{"[core]\n", "[Core] ", "[a \"b]\\\"\"]\r\n", "[a.b]\n", "# [x]\\\n", "; y = z\n", "flag\n", ""})
	value := pieces(5, "a", "/b", " ", `" ;#"`, `""`, `\"`, `\\`, `\t`, "\\\n", "\\\r\n", "=", "[c]")
	end := rapid.SampledFrom([]string{"\n", "\r\n", " # note\n", ";\n"})
	testenv.Check(t, 60, func(t *rapid.T) {
		var text strings.Builder
		text.WriteString("[first]\n")
		for range 4 {
			text.WriteString(header.Draw(t, "header") + "\tPa-th2 =" + value.Draw(t, "value") + end.Draw(t, "end"))
		}
		cmd := exec.Command("git", "config", "--file", "-", "--list", "-z")
		cmd.Stdin = strings.NewReader(text.String())
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		var got, want []string
		for record := range strings.SplitSeq(string(out), "\x00") {
			if key, value, assigned := strings.Cut(record, "\n"); assigned {
				section, _, _ := strings.Cut(key, ".")
				want = append(want, section+key[strings.LastIndex(key, "."):]+"="+value)
			}
		}
		for key, value := range Settings(text.String()) {
			got = append(got, key+"="+value)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q\n got %q\nwant %q", text.String(), got, want)
		}
	})
}

func FuzzNoTextHidesALaterGitSetting(f *testing.F) {
	f.Add("[a \"b\n=\"\\")
	f.Add("\ufeff[core\\")
	f.Fuzz(func(t *testing.T, text string) {
		var last string
		for key, value := range Settings(text + "\n\n[core]\nhooksPath = h") {
			last = key + "=" + value
		}
		if last != "core.hookspath=h" {
			t.Fatalf("the last setting is %q", last)
		}
	})
}
