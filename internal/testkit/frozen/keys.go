package frozen

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Keys lists each key in the encoded form of a type, as "prefix a.b[].c kind".
// The format is that of the struct tags: "json" or "toml".
func Keys(prefix string, t reflect.Type, format string) []string {
	w := walk{prefix: prefix, format: format}
	w.value("", t, "")
	return w.lines
}

type walk struct {
	prefix, format string
	lines          []string
	within         []reflect.Type
}

func (w *walk) add(path, kind string) {
	w.lines = append(w.lines, strings.Join(strings.Fields(w.prefix+" "+path+" "+kind), " "))
}

func (w *walk) value(path string, t reflect.Type, tag reflect.StructTag) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		w.value(path, t.Elem(), tag)
	case t == reflect.TypeFor[time.Time]():
		w.add(path, "time")
	case t == reflect.TypeFor[time.Duration]() && w.format == "toml":
		w.add(path, "duration")
	case t.Name() == "Size" && w.format == "toml":
		w.add(path, "size")
	case t.Implements(reflect.TypeFor[json.Marshaler]()), kind == reflect.Interface:
		w.add(path, "value")
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), kind == reflect.String, t == reflect.TypeFor[[]byte]():
		w.add(path, "string")
		for word := range strings.FieldsSeq(tag.Get("oneof")) {
			w.add(path, "= "+word)
		}
	case kind == reflect.Slice, kind == reflect.Array:
		w.value(path+"[]", t.Elem(), tag)
	case kind == reflect.Map:
		w.value(join(path, "*"), t.Elem(), tag)
	case kind == reflect.Struct:
		w.fields(path, t)
	case kind == reflect.Bool:
		w.add(path, "boolean")
	case kind == reflect.Float32, kind == reflect.Float64:
		w.add(path, "number")
	default:
		w.add(path, "integer")
	}
}

func (w *walk) fields(path string, t reflect.Type) {
	if slices.Contains(w.within, t) {
		w.add(path, "nested")
		return
	}
	w.within = append(w.within, t)
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get(w.format), ","); {
		case field.Anonymous && name == "":
			w.value(path, field.Type, field.Tag)
		case !field.IsExported(), name == "-", name == "" && w.format == "toml":
		default:
			w.value(join(path, cmp.Or(name, field.Name)), field.Type, field.Tag)
		}
	}
	w.within = w.within[:len(w.within)-1]
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }
