//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bridle/bridle/internal/testkit/bundletest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// TestBundles gives each script a registry of its own at $REG, which wants a login.
func TestBundles(t *testing.T) {
	testenv.Need(t, "docker-registry")
	manual, err := os.ReadFile("../../docs/reference/bundles.md")
	if err != nil {
		t.Fatal(err)
	}
	registry := func(ts *testscript.TestScript) *bundletest.Registry {
		return ts.Value("registry").(*bundletest.Registry)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/bundle", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			r, home := bundletest.Start(t, true), filepath.Join(env.WorkDir, ".home")
			env.Values["registry"] = r
			env.Vars = append(env.Vars, userEnv(t, t.TempDir())...)
			env.Vars = append(env.Vars, "BRIDLE_HOME="+home, "REG=oci://"+r.Host, "DOCKER_CONFIG="+r.Login(t, bundletest.Password))
			if err := os.MkdirAll(filepath.Join(home, "cache"), 0o700); err != nil {
				return err
			}
			return os.Symlink(sharedCache(t, "wasm"), filepath.Join(home, "cache", "wasm"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   exits,
			"offline": func(ts *testscript.TestScript, _ bool, _ []string) { registry(ts).Stop() },
			// expand FROM TO copies a file, with its variables filled in.
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
			},
			// capture NAME PATTERN sets NAME to the first match in the last output.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout")))
			},
			// spoil FILE changes one byte of the registry's copy of a file.
			"spoil": func(ts *testscript.TestScript, _ bool, args []string) {
				data := []byte(ts.ReadFile(args[0]))
				stored := registry(ts).Stored(data)
				data[0]++
				ts.Check(os.WriteFile(stored, data, 0o644))
			},
			// manual FILE… runs the manual's commands, and saves its recipes as the files.
			"manual": func(ts *testscript.TestScript, _ bool, files []string) {
				text := strings.ReplaceAll(string(manual), "oci://registry.example.com", ts.Getenv("REG"))
				for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(text, -1) {
					if block[1] == "sh" {
						ts.Check(ts.Exec("sh", "-ec", block[2]))
						continue
					}
					ts.Check(os.WriteFile(ts.MkAbs(files[0]), []byte(block[2]), 0o644))
					files = files[1:]
				}
			},
		},
	})
}
