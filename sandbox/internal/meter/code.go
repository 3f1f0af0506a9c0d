package meter

// A function is one body on its way through the rewriter.
type function struct {
	*rewriter
	r *reader
	w *writer
	// locals counts the guest's. Two follow them: what is left of the stack,
	// and the length of a bulk operation.
	locals  int
	blocks  []block
	regions []region // the function, then each open loop
	weight  int      // of the regions that have ended
	// small says that the last instruction pushed a constant up to smallBulk.
	small bool

	// For the compiler's effort: branches and calls so far, and operands now.
	edges, height int
	effort        int64
}

// A block is the function, or a block, loop or if, that has not ended yet.
type block struct {
	region bool // whether it began one
	base   int  // the height below its parameters
	Type
}

// A region is code that one check pays for.
type region struct{ blank, weight int }

func (rw *rewriter) meter(t Type, r *reader) *writer {
	size := len(r.data) - r.pos
	if size > maxBody {
		r.refuse("a function has %d bytes, and the limit is %d", size, maxBody)
	}
	f := function{rewriter: rw, r: r, w: &writer{make([]byte, 0, 2*size+64)}, locals: len(t.Params)}
	f.declareLocals()
	weight, frame := rw.chargeEntry(f.w, f.locals)
	f.blocks, f.regions = []block{{region: true}}, []region{{blank: weight}}
	for len(f.blocks) > 0 {
		f.instruction()
	}
	r.finish()
	f.w.fill(frame, frameWeight+f.locals+f.weight)
	return f.w
}

func (f *function) declareLocals() {
	groups := f.r.count("locals", maxLocals)
	f.w.uint(groups + 1)
	for range groups {
		n := f.r.count("locals", maxLocals)
		f.locals += n
		if f.locals > maxLocals {
			f.r.refuse("too many locals: the limit is %d", maxLocals)
		}
		f.w.uint(n).raw(f.r.valueType()[0])
	}
	f.w.uint(2).raw(I32[0])
}

func (f *function) charge(weight int) { f.regions[len(f.regions)-1].weight += weight }

func (f *function) instruction() {
	r, w := f.r, f.w
	op, small := r.byte(), f.small
	f.small = false
	f.charge(1)
	f.push(stackEffect(op))
	switch op {
	case opUnreachable, opNop, opReturn, opDrop, opSelect, opRefIsNull:
		w.raw(op)
	case opBlock, opLoop, opIf:
		f.open(op)
	case opElse:
		b := f.blocks[len(f.blocks)-1]
		f.height = b.base + len(b.Params)
		w.raw(op)
	case opEnd:
		f.close()
	case opBr, opBrIf:
		f.label(w.raw(op))
	case opBrTable:
		n := r.count("branch targets", maxTargets)
		w.op(op, n)
		for range n + 1 {
			f.label(w)
		}
	case opCall:
		callee := r.index("function", len(f.functions))
		f.beforeCall(f.functions[callee]).op(op, f.renumber(callee))
	case opCallIndirect:
		t := r.index("type", len(f.types))
		f.beforeCall(t).op(op, t).uint(f.table())
	case opSelectTyped:
		if r.u32() != 1 {
			r.refuse("a select must have one type")
		}
		w.raw(op, 1, r.valueType()[0])
	case opLocalGet, opLocalSet, opLocalTee:
		w.op(op, r.index("local", f.locals))
	case opGlobalGet, opGlobalSet:
		w.op(op, r.index("global", f.fuel))
	case opTableGet:
		w.op(op, f.table())
	case opTableSet:
		f.Restorable = false
		w.op(op, f.table())
	case opMemorySize:
		w.op(op, r.index("memory", 1))
	case opMemoryGrow:
		f.checkGrowth(w.op(op, r.index("memory", 1)), OutOfMemory)
	case opI32Const:
		v := r.signed(32)
		f.small = 0 <= v && v <= smallBulk
		w.raw(op).signed(v)
	case opI64Const, opF32Const, opF64Const, opRefNull:
		literal(op, r, w.raw(op))
	case opRefFunc:
		w.op(opGlobalGet, f.reference(f.target(r)))
	case opMisc:
		f.misc(small)
	case opVector:
		f.vector()
	default:
		w.raw(op)
		switch {
		case opFirstAccess <= op && op <= opLastAccess:
			f.access()
		case op < opFirstNumeric || op > opLastNumeric:
			r.refuse("instruction %#x is not part of WebAssembly 2.0; build without %s", op, proposal(op))
		}
	}
}

func (f *function) open(op byte) {
	if len(f.blocks) > maxNesting {
		f.r.refuse("blocks are nested more than %d deep", maxNesting)
	}
	f.edge()
	index := f.r.signed(33)
	var t Type
	switch short := string(rune(index & 0x7f)); {
	case 0 <= index && index < int64(len(f.types)):
		t = f.types[index]
	case -0x40 < index && index < 0 && typeNames[short] != "":
		t.Results = short
	case index != -0x40: // noResult
		f.r.refuse("there is no block type %d", index)
	}
	f.blocks = append(f.blocks, block{op == opLoop, max(f.height-len(t.Params), 0), t})
	f.w.raw(op).signed(index)
	switch {
	case op != opLoop:
	case t.Params == "":
		f.regions = append(f.regions, region{blank: f.chargeLoop(f.w)})
	default: // the check has no parameters to start this loop with, so it gets its own
		f.regions = append(f.regions, region{blank: f.chargeLoop(f.w.raw(opLoop, noResult))})
		f.w.raw(opEnd)
	}
}

func (f *function) close() {
	f.w.raw(opEnd)
	b := f.blocks[len(f.blocks)-1]
	f.blocks, f.height = f.blocks[:len(f.blocks)-1], b.base+len(b.Results)
	if b.region {
		ended := f.regions[len(f.regions)-1]
		f.regions = f.regions[:len(f.regions)-1]
		f.w.fill(ended.blank, min(ended.weight, fuelSlice))
		f.weight += ended.weight
	}
}

func (f *function) label(w *writer) {
	f.edge()
	w.uint(f.r.index("label", len(f.blocks)))
}

func (f *function) table() int { return f.r.index("table", f.tables.n) }

func (f *function) beforeCall(t int) *writer {
	f.push(len(f.types[t].Results) - len(f.types[t].Params))
	f.edge()
	return f.w.op(opLocalGet, f.locals).op(opGlobalSet, f.stack)
}

func (f *function) checkGrowth(w *writer, reason Reason) {
	f.edge()
	w.i32(int(reason)).op(opCall, f.helper(grown))
}

// access copies the alignment and offset of a load or store.
func (f *function) access() {
	f.charge(accessWeight)
	f.w.uint(f.r.index("alignment", 5)).uint(int(f.r.u32()))
}

// misc rewrites an instruction that begins with opMisc.
func (f *function) misc(small bool) {
	r, w := f.r, f.w
	op := byte(r.index("0xfc instruction", miscTableFill+1))
	// Modules seldom use the rest, so a tick for each one costs nothing.
	ticked := func() *writer {
		f.edge()
		return w.op(opCall, f.tick()).raw(opMisc, op)
	}
	switch op {
	case miscMemoryCopy:
		r.index("memory", 1)
		f.bulk(op, copyAll, small)
	case miscMemoryFill:
		f.bulk(op, fillAll, small)
	case miscMemoryInit:
		ticked().uint(r.index("data segment", max(f.dataCount, 0))).uint(r.index("memory", 1))
	case miscDataDrop:
		ticked().uint(r.index("data segment", max(f.dataCount, 0)))
	case miscTableInit:
		ticked().uint(r.index("element segment", f.elements.n)).uint(f.table())
	case miscElemDrop:
		ticked().uint(r.index("element segment", f.elements.n))
	case miscTableCopy:
		ticked().uint(f.table()).uint(f.table())
	case miscTableGrow:
		f.checkGrowth(ticked().uint(f.table()), OutOfTable)
	case miscTableFill:
		ticked().uint(f.table())
	case miscTableSize:
		f.push(1)
		w.raw(opMisc, op).uint(f.table())
	default:
		w.raw(opMisc, op)
	}
	switch op {
	case miscDataDrop, miscElemDrop, miscTableInit, miscTableCopy, miscTableGrow, miscTableFill:
		f.Restorable = false
	}
}

// bulk writes a memory.copy or memory.fill that goes to a helper when it is long.
func (f *function) bulk(op byte, long helper, small bool) {
	f.r.index("memory", 1)
	f.charge(bulkWeight)
	f.push(-3)
	f.edge()
	if small {
		f.w.bulk(op)
		return
	}
	length := f.locals + 1
	f.w.op(opLocalTee, length).i32(smallBulk).raw(opI32GtU, opIf).signed(int64(f.typeIndex(Type{Params: I32 + I32})))
	f.w.op(opLocalGet, length).op(opCall, f.helper(long)).raw(opElse)
	f.w.op(opLocalGet, length).bulk(op).raw(opEnd)
}

// vector copies an instruction that begins with opVector.
func (f *function) vector() {
	op := f.r.u32()
	f.w.op(opVector, int(op))
	switch {
	case op > vectorLast:
		f.r.refuse("instruction 0xfd %#x is not part of WebAssembly 2.0; build without relaxed SIMD", op)
	case op <= vectorLastAccess, op == vectorLoad32Zero, op == vectorLoad64Zero:
		f.access()
	case op == vectorConst:
		f.push(1)
		f.w.raw(f.r.bytes(16)...)
	case op == vectorShuffle:
		f.w.raw(f.r.bytes(16)...)
	case vectorFirstLane <= op && op <= vectorLastLane:
		f.w.raw(f.r.byte())
	case vectorFirstLaneAccess <= op && op <= vectorLastLaneAccess:
		f.access()
		f.w.raw(f.r.byte())
	}
}

// The compiler follows every live value through every branch and call, and
// some of its passes are quadratic in those, or in the depth of loops. A few
// kilobytes could keep it busy for minutes, so its effort is estimated first.
// A 20 MB Go module comes to under a quarter of these bounds.
const (
	maxEffort       = 15_000_000 // for one function
	maxModuleEffort = 250_000_000
)

// edge accounts for a branch or a call.
func (f *function) edge() {
	f.edges++
	effort := int64(f.locals + f.Globals + f.height + f.edges/16 + 16*len(f.regions))
	f.effort += effort
	f.moduleEffort += effort
	if f.effort > maxEffort || f.moduleEffort > maxModuleEffort {
		f.r.refuse("the code is too complex to compile; build it with less inlining")
	}
}

// push changes the estimated height of the operand stack. Dead code may pop
// what was never pushed.
func (f *function) push(n int) { f.height = max(f.height+n, f.blocks[len(f.blocks)-1].base) }

// stackEffect returns by how much an instruction of fixed type changes the
// operand stack, at most.
func stackEffect(op byte) int {
	within := func(first, last byte) bool { return first <= op && op <= last }
	switch {
	case op == opLocalGet, op == opGlobalGet, op == opMemorySize, op == opRefNull, op == opRefFunc,
		within(opI32Const, opF64Const):
		return 1
	case op == opIf, op == opBrIf, op == opCallIndirect, op == opDrop, op == opLocalSet, op == opGlobalSet,
		within(0x46, 0x4f), within(0x51, 0x66), // comparisons
		within(0x6a, 0x78), within(0x7c, 0x8a), within(0x92, 0x98), within(0xa0, 0xa6): // arithmetic
		return -1
	case op == opSelect, op == opSelectTyped, op == opTableSet, within(opFirstStore, opLastAccess):
		return -2
	}
	return 0
}
