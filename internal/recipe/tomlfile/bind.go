package tomlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/text/suggest"
)

// binder copies parsed values into Go values. The parser's own binding will
// not do: it ignores a key's case, and reads a bare number as nanoseconds.
type binder struct {
	root reflect.Type
	// elsewhere names the file where keys of the root go that are found here, if that is another.
	elsewhere string
}

func (b binder) bind(at Place, value any, to reflect.Value, tag reflect.StructTag) error {
	// Callers act on Exists, so a value that the scanner missed must not pass.
	if !at.Exists() {
		return at.Errorf("cannot tell where %q is set; write it on a line of its own", printable(at.path))
	}
	if to.Type() == reflect.TypeFor[json.RawMessage]() {
		return bindJSON(at, value, to)
	}
	switch to.Kind() {
	case reflect.Pointer:
		if to.IsNil() {
			to.Set(reflect.New(to.Type().Elem()))
		}
		return b.bind(at, value, to.Elem(), tag)
	case reflect.Interface:
		to.Set(reflect.ValueOf(value))
		return nil
	case reflect.Slice:
		return b.bindList(at, value, to, tag)
	case reflect.Struct, reflect.Map:
		return b.bindTable(at, value, to)
	default:
		return bindScalar(at, value, to, strings.Fields(tag.Get("oneof")))
	}
}

func (b binder) bindList(at Place, value any, to reflect.Value, tag reflect.StructTag) error {
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		if inner(to.Type()).Kind() == reflect.Struct {
			return mismatch(at, fmt.Sprintf("a list of tables, each headed [[%s]]", at.path), value)
		}
		return mismatch(at, "a list in [brackets]", value)
	}
	to.Set(reflect.MakeSlice(to.Type(), list.Len(), list.Len()))
	for i := range list.Len() {
		if err := b.bind(at.Index(i), list.Index(i).Interface(), to.Index(i), tag); err != nil {
			return err
		}
	}
	return nil
}

func (b binder) bindTable(at Place, value any, to reflect.Value) error {
	table, ok := value.(map[string]any)
	if !ok {
		return mismatch(at, fmt.Sprintf("a table, headed [%s]", at.path), value)
	}
	bindKey := b.bindField
	if to.Kind() == reflect.Map {
		bindKey = b.bindEntry
		to.Set(reflect.MakeMap(to.Type()))
	}
	for _, key := range inFileOrder(at, table) {
		if err := bindKey(at.Key(key), key, table[key], to); err != nil {
			return err
		}
	}
	return nil
}

func (b binder) bindEntry(at Place, key string, value any, to reflect.Value) error {
	entry := reflect.New(to.Type().Elem()).Elem()
	if err := b.bind(at, value, entry, ""); err != nil {
		return err
	}
	to.SetMapIndex(reflect.ValueOf(key).Convert(to.Type().Key()), entry)
	return nil
}

func (b binder) bindField(at Place, key string, value any, to reflect.Value) error {
	var known []string
	for _, field := range keyed(to.Type()) {
		if keyOf(field) == key {
			b.elsewhere = field.Tag.Get("elsewhere")
			return b.bind(at, value, to.FieldByIndex(field.Index), field.Tag)
		}
		known = append(known, keyOf(field))
	}
	hint := suggest.Hint(key, known)
	if home := homeOf(key, b.root); hint == "" && home != "" {
		if b.elsewhere != "" {
			home = "in " + b.elsewhere + ", " + home
		}
		hint = fmt.Sprintf(" (it belongs %s)", home)
	}
	return at.Errorf("unknown key %q%s", printable(at.path), cmp.Or(hint, " (the keys here are "+strings.Join(known, ", ")+")"))
}

// homeOf says where a misplaced key is known, looking one table deep.
func homeOf(key string, root reflect.Type) string {
	var homes []string
	for _, table := range keyed(root) {
		header, fields := "["+keyOf(table)+"]", keyed(inner(table.Type))
		if table.Type.Kind() == reflect.Slice {
			header = "[" + header + "]"
		}
		switch {
		case keyOf(table) == key && len(fields) > 0:
			return "in a table of its own, headed " + header
		case keyOf(table) == key:
			return "at the top of the file, before any [table]"
		case slices.ContainsFunc(fields, func(f reflect.StructField) bool { return keyOf(f) == key }):
			homes = append(homes, "under "+header)
		}
	}
	return strings.Join(homes, " or ")
}

func inFileOrder(at Place, table map[string]any) []string {
	return slices.SortedFunc(maps.Keys(table), func(a, b string) int {
		return cmp.Or(at.Key(a).line-at.Key(b).line, strings.Compare(a, b))
	})
}

// keyed returns the fields of t that a key can set; none if t is no struct.
func keyed(t reflect.Type) []reflect.StructField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		return keyOf(f) == "" || keyOf(f) == "-"
	})
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
	return key
}

// inner returns what t points to or lists.
func inner(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}
