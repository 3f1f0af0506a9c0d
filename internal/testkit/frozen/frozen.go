// Package frozen holds Bridle's public surface to the files in api/. Each line
// of those is a promise, so a test may add lines but never takes one away.
package frozen

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// addVariable, if set, makes [Check] write new lines to the file.
const addVariable = "BRIDLE_API_ADD"

// Check fails the test unless the file api/name has just these lines.
func Check(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join(moduleRoot(t), "api", name)
	for _, fault := range compare(path, lines, os.Getenv(addVariable) != "") {
		t.Errorf("api/%s: %v", name, fault)
	}
}

func compare(path string, lines []string, add bool) (faults []error) {
	text, err := os.ReadFile(path)
	if err != nil && (!add || !os.IsNotExist(err)) {
		return []error{err}
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, lines))))
	for _, line := range all {
		switch {
		case !slices.Contains(lines, line):
			faults = append(faults, fmt.Errorf("this is gone or has changed, and users rely on it: %s", line))
		case !slices.Contains(promised, line) && !add:
			faults = append(faults, fmt.Errorf(`this is new; to keep it for good, run "make api": %s`, line))
		}
	}
	if add {
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			faults = append(faults, err)
		}
	}
	return faults
}

func moduleRoot(t *testing.T) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("the test runs outside the module (%v)", err)
	return ""
}
