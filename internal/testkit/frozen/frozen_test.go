package frozen

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestALineCanBeAddedButNeverTakenAway(t *testing.T) {
	path := filepath.Join(t.TempDir(), "names.txt")
	for _, step := range []struct {
		lines       string
		add         bool
		fault, file string
	}{
		{"b a", true, "<nil>", "a\nb\n"},
		{"a b", false, "<nil>", "a\nb\n"},
		{"a b c", false, `"make api": c`, "a\nb\n"},
		{"a", false, "users rely on it: b", "a\nb\n"},
		{"a c", true, "users rely on it: b", "a\nb\nc\n"},
	} {
		fault := fmt.Sprint(errors.Join(compare(path, strings.Fields(step.lines), step.add)...))
		if file, _ := os.ReadFile(path); !strings.HasSuffix(fault, step.fault) || string(file) != step.file {
			t.Errorf("%+v: the fault is %q, and the file %q", step, fault, file)
		}
	}
}

func TestKeys(t *testing.T) {
	type lent struct {
		When time.Time `json:"when"`
	}
	type node struct {
		lent
		Mode     string           `json:"mode,omitempty" oneof:"on off"`
		Counts   map[string][]int `json:"counts"`
		Children []*node          `json:"children"`
		Untagged bool
		Hidden   string `json:"-"`
	}
	got := Keys("x", reflect.TypeFor[node](), "json")
	want := []string{"x when time", "x mode string", "x mode = on", "x mode = off", "x counts.*[] integer", "x children[] nested", "x Untagged boolean"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKeysOfASchema(t *testing.T) {
	var named map[string]Schema
	if err := json.Unmarshal([]byte(`{"List": {"required": ["items"], "properties": {"items": {"items": {"$ref": "#/Item"}}}},
		"Item": {"type": "string", "enum": ["on"]}}`), &named); err != nil {
		t.Fatal(err)
	}
	got := named["List"].Keys("x", named, true)
	if want := []string{"x requires (items)", "x items[] = on", "x items[] string"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
