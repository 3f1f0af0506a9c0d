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
