package recipe_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe"
)

func TestAddAllowChangesNoOtherByte(t *testing.T) {
	for before, after := range map[string]string{
		"":                                         "[permissions]\nallow = [\"job\"]\n",
		"\ufeff[permissions] # mine\r\nask = []":   "\ufeff[permissions] # mine\r\nallow = [\"job\"]\r\nask = []",
		"[permissions]\n# allow = ['x']\n":         "[permissions]\nallow = [\"job\"]\n# allow = ['x']\n",
		"[permissions]\nallow = [\n  'grep',\n]":   "[permissions]\nallow = [\"job\", \n  'grep',\n]",
		"permissions.deny = ['grep']":              "permissions.allow = [\"job\"]\npermissions.deny = ['grep']",
		"permissions = { deny = ['grep'] }":        "permissions = { allow = [\"job\"], deny = ['grep'] }",
		"[prompt]\nrole = '''\n[permissions]\n'''": "[prompt]\nrole = '''\n[permissions]\n'''\n[permissions]\nallow = [\"job\"]\n",
		"permissions.allow = ['job']":              "permissions.allow = ['job']",
		"not toml":                                 "not toml",
	} {
		path := filepath.Join(t.TempDir(), "harness.toml")
		if err := os.WriteFile(path, []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
		err := recipe.AddAllow(path, "job")
		if got, _ := os.ReadFile(path); string(got) != after || (err != nil) != (before == "not toml") {
			t.Errorf("%q became %q, %v", before, got, err)
		}
	}
}

func TestAddAllowLeavesAloneWhatWouldNotLoad(t *testing.T) {
	const limit = 256 << 10
	for before, want := range map[string]string{
		"version = 2":                "upgrade Bridle",
		strings.Repeat("#", limit):   "would be larger than the 256 KiB",
		strings.Repeat("#", limit+1): "it is larger than 256 KiB",
	} {
		path := filepath.Join(files{"harness.toml": before}.write(t, t.TempDir()), "harness.toml")
		mentions(t, recipe.AddAllow(path, "job"), want)
		equal(t, read(t, path) == before, true)
	}
}
