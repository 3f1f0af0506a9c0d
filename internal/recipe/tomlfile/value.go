package tomlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/text/suggest"
)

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
