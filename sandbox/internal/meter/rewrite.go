package meter

import "slices"

// The functions of a rewritten module, in order: the guest's imports, Tick,
// Stop, the guest's own, a thunk for each import, the helpers, and an entry for
// each export.
const injectedImports = 2

func (m *Module) tick() int           { return len(m.Imports) }
func (m *Module) stop() int           { return len(m.Imports) + 1 }
func (m *Module) thunk(i int) int     { return len(m.functions) + injectedImports + i }
func (m *Module) helper(h helper) int { return m.thunk(len(m.Imports)) + int(h) }

// renumber returns what stands for a function after rewriting. An import is
// only ever reached through its thunk, also from a table.
func (m *Module) renumber(function int) int {
	if function < len(m.Imports) {
		return m.thunk(function)
	}
	return function + injectedImports
}

func (m *Module) target(r *reader) int { return m.renumber(r.index("function", len(m.functions))) }

type rewriter struct {
	*Module
	allTypes     []Type // the guest's, then the injected ones
	fuel, stack  int    // the injected globals, which follow the guest's
	references   map[int]int
	moduleEffort int64
	decls, code  vector
}

// Rewrite inspects the code and returns the metered module. The imports that
// redirect selects come from [HostModule] instead, under the same names.
// It can be called once.
func (m *Module) Rewrite(redirect func(Import) bool) (_ []byte, err error) {
	defer catch(&err)
	rw := &rewriter{Module: m, allTypes: slices.Clone(m.types), references: map[int]int{}}
	rw.fuel, rw.stack = rw.counter(fuelSlice), rw.counter(stackBudget)

	var imports, types vector
	for i, imp := range m.Imports {
		if redirect(imp) {
			imp.Module = HostModule
		}
		imports.add().name(imp.Module).name(imp.Name).op(kindFunction, m.functions[i])
	}
	imports.add().name(HostModule).name(Tick).op(kindFunction, rw.typeIndex(Type{}))
	imports.add().name(HostModule).name(Stop).op(kindFunction, rw.typeIndex(Type{Params: I32}))

	for i, body := range m.bodies {
		t := m.functions[len(m.Imports)+i]
		rw.define(t, rw.meter(m.types[t], body))
	}
	rw.defineThunks()
	rw.defineHelpers()
	rw.defineEntries()
	for _, t := range rw.allTypes {
		types.add().raw(0x60).name(t.Params).name(t.Results)
	}

	w := new(writer).raw([]byte(header)...)
	w.section(typeSection, &types)
	w.section(importSection, &imports)
	w.section(functionSection, &rw.decls)
	w.section(tableSection, &m.tables)
	w.section(memorySection, &m.memories)
	w.section(globalSection, &m.globals)
	w.section(exportSection, &m.exports)
	w.section(elementSection, &m.elements)
	if m.dataCount >= 0 {
		w.raw(dataCountSection).sized(new(writer).uint(m.dataCount).buf)
	}
	w.section(codeSection, &rw.code)
	w.section(dataSection, &m.data)
	return w.buf, nil
}

// Hollow returns a rewritten module in which every function only traps. It is
// quick to validate, and has the layout that the real module's code expects.
func Hollow(metered []byte) []byte {
	r := &reader{data: metered}
	w := new(writer).raw(r.bytes(uint32(len(header)))...)
	for !r.done() {
		id, content := r.byte(), r.sized()
		if id != codeSection {
			w.raw(id).sized(content.data[content.pos:])
			continue
		}
		var code vector
		trap := newBody().raw(opUnreachable, opEnd).buf
		for range content.u32() {
			code.add().sized(trap)
		}
		w.section(id, &code)
	}
	return w.buf
}

// define appends a function, and returns its index.
func (rw *rewriter) define(typeIndex int, body *writer) int {
	rw.decls.add().uint(typeIndex)
	rw.code.add().sized(body.buf)
	return len(rw.Imports) + injectedImports + rw.code.n - 1
}

// typeIndex returns the index of an injected type.
func (rw *rewriter) typeIndex(t Type) int {
	if i := slices.Index(rw.allTypes[len(rw.types):], t); i >= 0 {
		return len(rw.types) + i
	}
	rw.allTypes = append(rw.allTypes, t)
	return len(rw.allTypes) - 1
}

func (rw *rewriter) counter(initial int) (global int) {
	rw.globals.add().raw(I32[0], 1).i32(initial).raw(opEnd)
	return rw.globals.n - 1
}

// reference returns a constant global that refers to a function. It stands
// in for ref.func, each run of which makes wazero allocate for good.
func (rw *rewriter) reference(function int) (global int) {
	if _, ok := rw.references[function]; !ok {
		rw.references[function] = rw.globals.n
		rw.globals.add().raw(funcref[0], 0).op(opRefFunc, function).raw(opEnd)
	}
	return rw.references[function]
}
