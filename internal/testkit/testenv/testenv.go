// Package testenv tells tests what the machine has.
package testenv

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Need returns the path of a program, and calls [Missing] if there is none.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program)
	}
	return path
}

// Missing skips the test for want of something. In CI it fails instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s, which CI must provide", what)
	}
	t.Skipf("this test needs %s", what)
}

// BuildBridle builds the command into dir, for a package directly under test/.
// It returns what the go command printed.
func BuildBridle(dir string, flags ...string) ([]byte, error) {
	// The test cache must know that the tests depend on the binary's source.
	for _, source := range []string{"abi", "cmd", "guests", "host", "internal", "sandbox"} {
		if err := filepath.WalkDir("../../"+source, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return nil, err
		}
	}
	return exec.Command("go", slices.Concat([]string{"build"}, flags, []string{"-o", dir, "../../cmd/bridle"})...).CombinedOutput()
}

// FilesWith lists the files under a folder that have some text among their bytes.
func FilesWith(t testing.TB, dir, text string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			if bytes.Contains(data, []byte(text)) {
				paths = append(paths, path)
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // another process has removed it meanwhile
			return nil
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

const piPackage = "@mariozechner/pi-coding-agent@0.73.1"

// Pi returns the path of pi, the agent that benchmarks compare Bridle with. It
// installs it in the user's cache once, or else skips the benchmark.
func Pi(b *testing.B) string {
	b.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		b.Fatal(err)
	}
	dir := filepath.Join(cache, "bridle-test", filepath.Base(piPackage))
	pi := filepath.Join(dir, "node_modules", ".bin", "pi")
	if _, err := os.Stat(pi); err != nil {
		install := exec.CommandContext(b.Context(), "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", dir, piPackage)
		if out, err := install.CombinedOutput(); err != nil {
			b.Skipf("%s cannot be installed: %v\n%s", piPackage, err, out)
		}
	}
	return pi
}

// Check tests a property on a fixed seed and number of cases. The flags
// -rapid.seed and -rapid.checks take their place for a wider search.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(cases), "rapid.nofailfile": "true"} {
		if slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-"+name) }) {
			continue
		}
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
