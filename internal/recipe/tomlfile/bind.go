package tomlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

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

func bindScalar(at Place, value any, to reflect.Value, oneOf []string) error {
	switch {
	case to.Type() == reflect.TypeFor[time.Duration]():
		return bindDuration(at, value, to)
	case to.Type() == reflect.TypeFor[Size]():
		return bindSize(at, value, to)
	case to.CanInt():
		return bindInt(at, value, to)
	case to.CanFloat():
		return bindFloat(at, value, to)
	case to.Kind() == reflect.String:
		return bindString(at, value, to, oneOf)
	case to.Kind() == reflect.Bool:
		b, ok := value.(bool)
		if !ok {
			return mismatch(at, "true or false", value)
		}
		to.SetBool(b)
		return nil
	}
	panic("tomlfile: cannot decode into " + to.Type().String())
}

func bindString(at Place, value any, to reflect.Value, oneOf []string) error {
	text, ok := value.(string)
	if len(oneOf) > 0 && !slices.Contains(oneOf, text) {
		want := `"` + strings.Join(oneOf, `" or "`) + `"`
		return fmt.Errorf("%w%s", mismatch(at, want, value), suggest.Hint(text, oneOf))
	}
	if !ok {
		return mismatch(at, "text in quotes", value)
	}
	to.SetString(text)
	return nil
}

func bindInt(at Place, value any, to reflect.Value) error {
	n, ok := value.(int64)
	// 2e6 is a float to TOML, and a whole number to people.
	if f, isFloat := value.(float64); isFloat && f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		n, ok = int64(f), true
	}
	switch {
	case !ok:
		return mismatch(at, "a whole number", value)
	case n < 0:
		return negative(at)
	case to.OverflowInt(n):
		return at.Errorf("%q is too large", at.path)
	}
	to.SetInt(n)
	return nil
}

func bindFloat(at Place, value any, to reflect.Value) error {
	f, ok := value.(float64)
	if n, isInt := value.(int64); isInt {
		f, ok = float64(n), true
	}
	switch {
	case !ok || math.IsNaN(f) || math.IsInf(f, 0):
		return mismatch(at, "a number", value)
	case f < 0:
		return negative(at)
	}
	to.SetFloat(f)
	return nil
}

func bindDuration(at Place, value any, to reflect.Value) error {
	text, _ := value.(string)
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case err != nil:
		return mismatch(at, `a time with a unit, in quotes, such as "500ms", "30s", "10m" or "2h"`, value)
	case d < 0:
		return negative(at)
	}
	to.SetInt(int64(d))
	return nil
}

func bindSize(at Place, value any, to reflect.Value) error {
	text, _ := value.(string)
	if strings.HasPrefix(text, "-") {
		return negative(at)
	}
	n, err := humanize.ParseBytes(text)
	// The library drops commas, which would make "1,5MB" ten times too large.
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") || !strings.ContainsFunc(text, unicode.IsLetter) {
		return mismatch(at, `a size with a unit, in quotes, such as "512KiB" or "64MiB"`, value)
	}
	to.SetInt(int64(n))
	return nil
}

func bindJSON(at Place, value any, to reflect.Value) error {
	if _, ok := value.(map[string]any); !ok {
		return mismatch(at, "a table, such as { key = 1 }", value)
	}
	data, err := json.Marshal(datesAsText(value))
	if err != nil {
		return at.Errorf("%q cannot hold inf or nan, which JSON lacks", at.path)
	}
	to.SetBytes(data)
	return nil
}

// localLayouts are keyed by the zones with which the parser marks a date or
// time that has none.
var localLayouts = map[string]string{
	"date-local":     time.DateOnly,
	"time-local":     "15:04:05.999999999",
	"datetime-local": "2006-01-02T15:04:05.999999999",
}

// datesAsText keeps this machine's time zone out of the dates in a value.
func datesAsText(value any) any {
	switch v := value.(type) {
	case time.Time:
		return v.Format(cmp.Or(localLayouts[v.Location().String()], time.RFC3339Nano))
	case map[string]any:
		for key := range v {
			v[key] = datesAsText(v[key])
		}
	case []map[string]any:
		for _, table := range v {
			datesAsText(table)
		}
	case []any:
		for i := range v {
			v[i] = datesAsText(v[i])
		}
	}
	return value
}

func negative(at Place) error { return at.Errorf("%q cannot be negative", at.path) }

func mismatch(at Place, want string, value any) error {
	return at.Errorf("%q takes %s, not %s", at.path, want, describe(value))
}

func describe(value any) string {
	switch v := value.(type) {
	case string:
		return fmt.Sprintf("the text %.60q", v)
	case int64, float64:
		return fmt.Sprint("the number ", v)
	case bool:
		return fmt.Sprint(v)
	case time.Time:
		return "a date or time"
	case map[string]any:
		return "a table"
	case []map[string]any:
		return "a list of [[tables]]"
	}
	return "a list"
}
