package meter

import (
	"bytes"
	"cmp"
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

// constant copies a constant expression. With no imported globals, that is
// one instruction.
func (m *Module) constant(r *reader, w *writer) {
	op := r.byte()
	w.raw(op)
	switch op {
	case opI32Const, opI64Const, opF32Const, opF64Const, opRefNull:
		literal(op, r, w)
	case opRefFunc:
		w.uint(m.target(r))
	case opVector:
		if r.u32() != vectorConst {
			r.refuse("a constant expression is not a plain constant")
		}
		w.raw(vectorConst).raw(r.bytes(16)...)
	default:
		r.refuse("a constant expression is not a plain constant")
	}
	if r.byte() != opEnd {
		r.refuse("a constant expression is not a plain constant")
	}
	w.raw(opEnd)
}

// literal copies the value of a constant instruction.
func literal(op byte, r *reader, w *writer) {
	switch op {
	case opI32Const:
		w.signed(r.signed(32))
	case opI64Const:
		w.signed(r.signed(64))
	case opF32Const:
		w.raw(r.bytes(4)...)
	case opF64Const:
		w.raw(r.bytes(8)...)
	case opRefNull:
		w.raw(r.refType()[0])
	}
}

// parseElements copies an element segment of at most room entries, and
// returns their number.
func (m *Module) parseElements(r *reader, room int) int {
	const inactive, explicit, expressions = 1, 2, 4
	flags := r.index("kind of element segment", 8)
	w := m.elements.add().uint(flags)
	if flags&inactive == 0 {
		if flags&explicit != 0 {
			w.uint(r.index("table", m.tables.n))
		}
		m.constant(r, w)
	}
	if flags&(inactive|explicit) != 0 {
		if flags&expressions != 0 {
			w.raw(r.refType()[0])
		} else {
			w.uint(r.index("kind of element", 1))
		}
	}
	n := r.count("table elements", room)
	w.uint(n)
	for range n {
		if flags&expressions != 0 {
			m.constant(r, w)
		} else {
			w.uint(m.target(r))
		}
	}
	return n
}

type dataSegment struct {
	passive bool
	offset  uint32
	content []byte
}

func (d dataSegment) end() uint64 { return uint64(d.offset) + uint64(len(d.content)) }

func (m *Module) parseData(r *reader) {
	const passive, explicit = 1, 2
	var segments []dataSegment
	for range r.count("data segments", maxSegments) {
		flags := r.index("kind of data segment", 3)
		if flags == explicit {
			r.index("memory", 1)
		}
		d := dataSegment{passive: flags == passive}
		if !d.passive {
			d.offset = r.offset()
		}
		d.content = slices.Clip(r.bytes(r.u32()))
		if !d.passive && d.end() > uint64(m.Memory) {
			r.refuse("a data segment lies outside the memory")
		}
		segments = append(segments, d)
	}
	if m.dataCount < 0 { // so no instruction names a segment
		segments = join(segments)
	}
	for _, d := range segments {
		if d.passive {
			m.data.add().uint(passive).sized(d.content)
		} else {
			m.data.add().uint(0).i32(int(int32(d.offset))).raw(opEnd).sized(d.content)
		}
	}
}

func (r *reader) offset() uint32 {
	op, offset := r.byte(), r.signed(32)
	if op != opI32Const || r.byte() != opEnd {
		r.refuse("a constant expression is not a plain constant")
	}
	return uint32(offset)
}

// join fills the small gaps between segments. Go's linker makes tens of
// thousands of them, which would each cost time in every new instance.
func join(segments []dataSegment) (joined []dataSegment) {
	const maxGap = 128
	sorted := slices.DeleteFunc(slices.Clone(segments), func(d dataSegment) bool { return d.passive })
	slices.SortFunc(sorted, func(a, b dataSegment) int { return cmp.Compare(a.offset, b.offset) })
	var end uint64
	for i, d := range sorted {
		switch gap := uint64(d.offset) - end; {
		case uint64(d.offset) < end:
			return segments // they overlap, so their order matters
		case i == 0 || gap > maxGap:
			joined = append(joined, d)
		default:
			last := &joined[len(joined)-1]
			last.content = append(append(last.content, make([]byte, gap)...), d.content...)
		}
		end = d.end()
	}
	return joined
}
