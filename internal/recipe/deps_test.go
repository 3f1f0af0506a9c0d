package recipe_test

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestRecipeLinksNoDatabaseNoWasmRuntimeAndNoHigherLayer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	banned := regexp.MustCompile(`(?m)^.*(sqlite|pgx|wazero|bridle/sandbox|bridle/internal/(agent|control|context|tools|loop|guest|model|gate)\b).*$`)
	for _, name := range banned.FindAll(out, -1) {
		t.Errorf("recipe depends on %s", name)
	}
}
