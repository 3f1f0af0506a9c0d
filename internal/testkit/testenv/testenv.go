// Package testenv tells tests what the machine has.
package testenv

import (
	"os"
	"os/exec"
	"testing"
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
