package meter

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	magic  = "\x00asm"
	header = magic + "\x01\x00\x00\x00"

	pageSize = 1 << 16
	maxPages = 1 << 16
)

const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var sectionOrder = []byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection,
	exportSection, startSection, elementSection, dataCountSection, codeSection, dataSection,
}

// The kinds of import and export.
const (
	kindFunction = iota
	kindTable
	kindMemory
	kindGlobal
)

// Module is a module whose every part but the code has been inspected.
type Module struct {
	Info
	types     []Type
	functions []int // the type of each, imported ones first
	exported  []export
	bodies    []*reader
	dataCount int // -1 without that section

	// These sections are already in their rewritten form.
	tables, memories, globals, exports, elements, data vector
}

type export struct {
	name     string
	function int
}

// Parse inspects a module. It keeps a reference to wasm.
func Parse(wasm []byte) (_ *Module, err error) {
	switch {
	case len(wasm) > maxSize:
		return nil, fmt.Errorf("the module has %d bytes, and the limit is %d MiB", len(wasm), maxSize>>20)
	case !bytes.HasPrefix(wasm, []byte(magic)):
		return nil, errors.New("this is not a WebAssembly binary")
	case len(wasm) >= len(header) && !bytes.HasPrefix(wasm, []byte(header)):
		return nil, errors.New("this is a component or an unknown version; build a core module (WASI preview 1)")
	}
	defer catch(&err)
	m := &Module{Info: Info{Exports: map[string]Type{}, Restorable: true}, dataCount: -1}
	r := &reader{data: wasm}
	r.bytes(uint32(len(header)))
	for allowed := sectionOrder; !r.done(); {
		id, content := r.byte(), r.sized()
		if id == customSection {
			continue
		}
		i := slices.Index(allowed, id)
		if i < 0 {
			content.refuse("section %d is out of order, or not part of WebAssembly 2.0", id)
		}
		allowed = allowed[i+1:]
		m.parseSection(id, content)
		content.finish()
	}
	if len(m.Imports)+len(m.bodies) != len(m.functions) {
		r.refuse("the module is cut short or damaged: functions and their bodies do not match")
	}
	if m.memories.n == 0 {
		return nil, errors.New("the module has no memory")
	}
	return m, nil
}

func (m *Module) parseSection(id byte, r *reader) {
	each := func(what string, limit int, parse func(*reader)) {
		for range r.count(what, limit) {
			parse(r)
		}
	}
	switch id {
	case typeSection:
		each("types", maxTypes, m.parseType)
	case importSection:
		each("imports", maxImports, m.parseImport)
	case functionSection:
		each("functions", maxFunctions, func(r *reader) {
			m.functions = append(m.functions, r.index("type", len(m.types)))
		})
	case tableSection:
		each("tables", maxTables, m.parseTable)
	case memorySection:
		each("memories", 1, m.parseMemory)
	case globalSection:
		each("globals", maxGlobals, m.parseGlobal)
	case exportSection:
		each("exports", maxExports, m.parseExport)
	case startSection:
		m.export(Start, r.index("function", len(m.functions)))
		if m.Exports[Start] != (Type{}) {
			r.refuse("the start function takes or returns values")
		}
	case elementSection:
		room := maxElements
		each("element segments", maxSegments, func(r *reader) { room -= m.parseElements(r, room) })
	case dataCountSection:
		m.dataCount = r.count("data segments", maxSegments)
	case codeSection:
		each("functions", maxFunctions, func(r *reader) { m.bodies = append(m.bodies, r.sized()) })
	case dataSection:
		m.parseData(r)
	}
}

func (m *Module) parseType(r *reader) {
	if form := r.byte(); form != 0x60 {
		r.refuse("type form %#x is not part of WebAssembly 2.0", form)
	}
	list := func(what string) string {
		var types strings.Builder
		for range r.count(what, maxArity) {
			types.WriteString(r.valueType())
		}
		return types.String()
	}
	m.types = append(m.types, Type{list("parameters"), list("results")})
}

func (m *Module) parseImport(r *reader) {
	module, name := r.name(), r.name()
	if r.byte() != kindFunction {
		r.refuse("the import %q of %q is not a function, and only functions can be imported", name, module)
	}
	t := r.index("type", len(m.types))
	m.functions = append(m.functions, t)
	m.Imports = append(m.Imports, Import{module, name, m.types[t]})
}

// limits reads an initial and a maximum size, and lowers the latter to ceiling.
func (r *reader) limits(what string, ceiling int) (initial, most int) {
	flags := r.byte()
	if flags > 1 {
		r.refuse("shared and 64-bit memories and tables are not supported")
	}
	initial, most = r.count(what, ceiling), ceiling
	if flags == 1 {
		most = int(min(r.u32(), uint32(ceiling)))
	}
	return initial, most
}

func (m *Module) parseTable(r *reader) {
	t := r.refType()
	initial, most := r.limits("table entries", MaxTableSize)
	m.tables.add().raw(t[0], 1).uint(initial).uint(most)
}

func (m *Module) parseMemory(r *reader) {
	initial, most := r.limits("pages of memory", maxPages)
	m.Memory = int64(initial) * pageSize
	m.memories.add().raw(1).uint(initial).uint(most)
}

func (m *Module) parseGlobal(r *reader) {
	t, mutable := r.valueType(), r.byte()
	if mutable != 0 {
		m.exports.add().name(Global(m.Globals)).op(kindGlobal, m.globals.n)
		m.Globals++
		if t == v128 || t == funcref || t == externref {
			m.Restorable = false
		}
	}
	m.constant(r, m.globals.add().raw(t[0], mutable))
}

// parseExport keeps functions alone: the host reaches the rest in other ways.
func (m *Module) parseExport(r *reader) {
	name := r.name()
	if strings.HasPrefix(name, reserved) {
		r.refuse("the export %q has a name that is reserved for the host", name)
	}
	if r.byte() == kindFunction {
		m.export(name, r.index("function", len(m.functions)))
	} else {
		r.u32()
	}
}

func (m *Module) export(name string, function int) {
	m.exported = append(m.exported, export{name, function})
	m.Exports[name] = m.types[m.functions[function]]
}
