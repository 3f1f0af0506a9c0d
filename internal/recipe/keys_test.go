package recipe

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

// eachKey visits the dotted keys under a type, and enters those for which visit is true.
func eachKey(t reflect.Type, prefix string, visit func(key string, isTable bool) bool) {
	for _, field := range reflect.VisibleFields(t) {
		name, inner := field.Tag.Get("toml"), field.Type
		if inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if isTable := inner.Kind() == reflect.Struct; name != "" && name != "-" && visit(prefix+name, isTable) && isTable {
			eachKey(inner, prefix+name+".", visit)
		}
	}
}

func TestNoKeyIsReadAndThenIgnored(t *testing.T) {
	handled := []string{"version"} // decoding it is all there is to do
	for _, s := range newBuilder(nil).settings(&layer{}) {
		handled = append(handled, s.key)
	}
	eachKey(reflect.TypeFor[document](), "", func(key string, isTable bool) bool {
		if !isTable && !slices.Contains(handled, key) {
			t.Errorf("%s has no row in builder.settings", key)
		}
		return !slices.Contains(handled, key)
	})
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	var manual []byte
	pages, _ := filepath.Glob("../../docs/reference/*.md")
	for _, name := range pages {
		page, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, page...)
	}
	eachKey(reflect.TypeFor[document](), "", func(key string, _ bool) bool {
		name := key[strings.LastIndex(key, ".")+1:]
		if !slices.ContainsFunc([]string{"`" + name + "`", "`" + key + "`", "[" + key + "]", "\n" + name + " = "}, func(spelt string) bool { return strings.Contains(string(manual), spelt) }) {
			t.Errorf("the manual does not describe %s", key)
		}
		return true
	})
}

func TestEveryKeyIsInAFrozenFile(t *testing.T) {
	used := map[string]bool{}
	names, _ := filepath.Glob("testdata/v1/*.toml")
	for _, name := range names {
		meta, err := toml.DecodeFile(name, new(map[string]any))
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range meta.Keys() {
			used[key.String()] = true
		}
	}
	eachKey(reflect.TypeFor[document](), "", func(key string, _ bool) bool {
		if !used[key] {
			t.Errorf("no file of testdata/v1 has %s; add one, with a test, and leave the others as they are", key)
		}
		return true
	})
}
