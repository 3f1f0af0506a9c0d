//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

// newAuthor returns a user with the toolchain of a language.
func newAuthor(t *testing.T, language string) user {
	u := newUser(t)
	output := func(program string, args ...string) string {
		out, err := exec.Command(testenv.Need(t, program), args...).Output()
		u.check(err)
		return strings.TrimSpace(string(out))
	}
	switch language {
	case "go":
		u.env = append(u.env, "GOCACHE="+output("go", "env", "GOCACHE"), "GOPROXY=off", "GOTOOLCHAIN=local",
			"PATH="+filepath.Join(output("go", "env", "GOROOT"), "bin")+":"+os.Getenv("PATH"))
		u.sh(0, "go telemetry off") // or it writes to the home folder after the test
	case "js":
		testenv.Need(t, "node")
	case "rust":
		testenv.Need(t, "cargo")
		if _, err := os.Stat(output("rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown")); err != nil {
			testenv.Missing(t, "Rust's wasm32-unknown-unknown target")
		}
		// Cargo finds its registry through the real environment.
		u.env = append(os.Environ(), u.env...)
		u.env = append(u.env, "BRIDLE_HOME=", "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "CARGO_TARGET_DIR="+sharedCache(t, "scaffolds"))
		for name, folder := range map[string]string{"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"} {
			u.env = append(u.env, name+"="+cmp.Or(os.Getenv(name), filepath.Join(os.Getenv("HOME"), folder)))
		}
	}
	return u
}

// TestScaffolds does what "guest new" says to do next, and then has the guest take part in a turn.
func TestScaffolds(t *testing.T) {
	kinds := map[string]struct{ reply, call, result string }{
		"hook":    {`"block"`, `{ tool = "write", args = { path = "yarn.lock", content = "" } }`, "yarn.lock is generated"},
		"context": {`"Use make."`, `{ tool = "glob", args = { pattern = "*.txt" } }`, "Mind the gap."},
		"tool":    {`"content":"3"`, `{ tool = "my-tool__count_words", args = { text = "` + strings.Repeat("a ", 731) + `" } }`, "731"},
	}
	for _, language := range []string{"go", "rust", "js"} {
		for kind, want := range kinds {
			t.Run(language+"/"+kind, func(t *testing.T) {
				u := newAuthor(t, language)
				u.write("NOTES.md", "Mind the gap.")
				u.script(fmt.Sprintf("[[reply]]\ncall = [%s]\n[[reply]]\nexpect = [%q]\ntext = 'Done.'", want.call, want.result))
				advice := u.sh(0, fmt.Sprintf("bridle guest new my-%s --kind %[1]s --lang %s", kind, language), "[[guest]]")
				step := func(name string) string {
					found := regexp.MustCompile(`(?m)^  ` + name + ` +(.*)$`).FindStringSubmatch(advice)
					if found == nil {
						t.Fatalf("no %s step in:\n%s", name, advice)
					}
					return found[1]
				}
				u.sh(0, step("test"), map[string]string{"go": "PASS", "rust": "1 passed", "js": "pass 1"}[language])
				u.sh(0, "bridle guest build my-"+kind)
				u.sh(0, step("try"), want.reply)
				u.sh(0, step("use")+" --yes")
				u.sh(0, "bridle run go", "Done.")
			})
		}
	}
}

func TestABuildFailureIsShown(t *testing.T) {
	u := newAuthor(t, "go")
	u.sh(0, "bridle guest new broken && echo 'var _ = missing' >> broken/main.go")
	u.sh(1, "bridle guest build broken", "undefined: missing", "go build failed")
	u.sh(1, `PATH=/nowhere "$(command -v bridle)" guest build broken`, "go is not on the PATH")
}

func TestTheGuide(t *testing.T) {
	u := newAuthor(t, "go")
	testenv.Need(t, "node")
	u.follow("writing-guests.md")
}
