package recipe_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/bridle/bridle/internal/text/textfile"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return textfile.Decode(data)
}

func TestTheStarterRecipeLoads(t *testing.T) {
	starter := read(t, "../../harness.toml")
	r := load(t, files{"harness.toml": starter}.named())
	equal(t, guests(r), []string{"instructions", "todo"})
	equal(t, rules(r), nil)

	uncommented := regexp.MustCompile(`(?m)^# (\w+ = |\[\[)`).ReplaceAllString(starter, "$1")
	equal(t, load(t, files{"harness.toml": uncommented}.named()).Model.Name, "qwen3-coder")
}

func TestTheManualsRecipesLoad(t *testing.T) {
	snippets := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/reference/recipe.md"), -1)
	if len(snippets) == 0 {
		t.Fatal("docs/reference/recipe.md has no recipes")
	}
	for _, snippet := range snippets {
		equal(t, load(t, files{"harness.toml": snippet[1], "tracker.wasm": "", "vowels.wasm": ""}.named()).Warnings, nil)
	}
}
