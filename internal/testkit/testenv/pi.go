package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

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
