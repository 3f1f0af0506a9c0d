//go:build unix

package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/bridle/bridle"

func loadPackages(t *testing.T, mode packages.LoadMode, patterns ...string) []*packages.Package {
	found, err := packages.Load(&packages.Config{Context: t.Context(), Mode: packages.NeedName | mode}, patterns...)
	if err != nil || packages.PrintErrors(found) > 0 {
		t.Fatalf("loading %s: %v", patterns, err)
	}
	return found
}

func goAPI(t *testing.T) (lines []string) {
	var importable []string
	for _, p := range loadPackages(t, 0, module+"/...") {
		if p.Name != "main" && !isInternal(p.PkgPath) {
			importable = append(importable, p.PkgPath)
		}
	}
	for _, p := range loadPackages(t, packages.NeedTypes, importable...) {
		d := describer{t: t, pkg: p.Types}
		for _, name := range p.Types.Scope().Names() {
			d.object(p.Types.Scope().Lookup(name))
		}
		lines = append(lines, d.lines...)
	}
	return lines
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// describer writes a line for each thing that a user's program can depend on.
type describer struct {
	t     *testing.T
	pkg   *types.Package
	lines []string
}

func (d *describer) add(format string, args ...any) {
	path := strings.TrimPrefix(strings.TrimPrefix(d.pkg.Path(), module), "/")
	if path == "" {
		path = d.pkg.Name()
	}
	d.lines = append(d.lines, strings.TrimSpace(path+": "+fmt.Sprintf(format, args...)))
}

func (d *describer) object(o types.Object) {
	if !o.Exported() {
		return
	}
	switch o := o.(type) {
	case *types.Const:
		d.add("const %s %s = %s", o.Name(), d.text(o.Type()), o.Val().ExactString())
	case *types.Var:
		d.add("var %s %s", o.Name(), d.text(o.Type()))
	case *types.Func:
		d.add("func %s%s", o.Name(), strings.TrimPrefix(d.text(o.Type()), "func"))
	case *types.TypeName:
		if o.IsAlias() {
			d.add("type %s = %s", o.Name(), d.text(types.Unalias(o.Type())))
		} else {
			d.named(o.Name(), o.Type())
		}
	}
}

func (d *describer) named(name string, t types.Type) {
	switch under := t.Underlying().(type) {
	case *types.Struct:
		d.add("type %s struct", name)
		for i := range under.NumFields() {
			if field := under.Field(i); field.Exported() {
				d.add("type %s field %s %s %s", name, field.Name(), d.text(field.Type()), under.Tag(i))
			}
		}
	case *types.Interface:
		// One line, since a further method would break whoever implements it.
		var methods []string
		for m := range under.Methods() {
			methods = append(methods, m.Name()+strings.TrimPrefix(d.text(m.Type()), "func"))
		}
		d.add("type %s interface { %s }", name, strings.Join(methods, "; "))
		return
	default:
		d.add("type %s %s", name, d.text(under))
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m := m.Obj(); m.Exported() {
			on := "pointer method"
			if types.NewMethodSet(t).Lookup(d.pkg, m.Name()) != nil {
				on = "method"
			}
			d.add("type %s %s %s%s", name, on, m.Name(), strings.TrimPrefix(d.text(m.Type()), "func"))
		}
	}
}

// text leaves out the names of parameters, which no caller depends on.
func (d *describer) text(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		return "func" + d.signature(f)
	}
	return types.TypeString(t, func(p *types.Package) string {
		if isInternal(p.Path()) {
			d.t.Errorf("%s exposes %s, which users cannot import", d.pkg.Path(), t)
		}
		if p == d.pkg {
			return ""
		}
		return p.Name()
	})
}

func (d *describer) signature(f *types.Signature) (text string) {
	list := func(vars *types.Tuple) (each []string) {
		for v := range vars.Variables() {
			each = append(each, d.text(v.Type()))
		}
		return each
	}
	for p := range f.TypeParams().TypeParams() {
		text += fmt.Sprintf("[%s %s]", p, d.text(p.Constraint()))
	}
	params, results := list(f.Params()), list(f.Results())
	if last := len(params) - 1; f.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text += "(" + strings.Join(params, ", ") + ")"
	if len(results) > 1 {
		return text + " (" + strings.Join(results, ", ") + ")"
	}
	return strings.TrimSpace(text + " " + strings.Join(results, ""))
}
