package meter

// Fuel and stack are both counted in weights. Code pays on entry to a function
// or loop for all the instructions directly inside it, whether they run or not.
const (
	// fuelSlice is about a millisecond of plain code at most.
	fuelSlice = 1 << 20
	// A frame weighs as much as its whole function. That bounds its size, and
	// also the work, paid for long ago, that is left when a recursion unwinds.
	stackBudget = 1 << 23
	frameWeight = 128

	accessWeight = 8 // a load or store can miss every cache
	// A copy or fill of up to smallBulk bytes has a fixed weight. A longer one
	// is done in chunks, with a tick for each.
	smallBulk  = 4 << 10
	bulkWeight = 64
	bulkChunk  = 256 << 10
)

// A helper is an injected function.
type helper int

const (
	refuel  helper = iota // () -> ()
	descend               // (stack left) -> (): stops if that is negative, or refuels
	grown                 // (result of a grow, Reason) -> (result): stops if it failed
	copyAll               // as memory.copy
	fillAll               // as memory.fill
)

// spend writes code that pays a weight and leaves the rest of the fuel on the
// stack. It returns the blank for the weight.
func (rw *rewriter) spend(w *writer) (blank int) {
	blank = w.op(opGlobalGet, rw.fuel).blank()
	w.raw(opI32Sub).op(opGlobalSet, rw.fuel).op(opGlobalGet, rw.fuel)
	return blank
}

// chargeLoop writes the check at the head of a loop without parameters. After
// refuelling it starts the loop again: if the two paths met instead, the usual
// one would share the cost of saving registers around the call.
func (rw *rewriter) chargeLoop(w *writer) (weight int) {
	weight = rw.spend(w)
	w.i32(0).raw(opI32LtS, opIf, noResult).op(opCall, rw.helper(refuel)).op(opBr, 1).raw(opEnd)
	return weight
}

// chargeEntry writes the check at the start of a function: one branch for both
// fuel and stack. What is left of the stack stays in a local, and is published
// before each call, so that no way out of the function needs code.
func (rw *rewriter) chargeEntry(w *writer, stackLeft int) (weight, frame int) {
	frame = w.raw(opLoop, noResult).op(opGlobalGet, rw.stack).blank()
	weight = rw.spend(w.raw(opI32Sub).op(opLocalTee, stackLeft))
	w.raw(opI32Or).i32(0).raw(opI32LtS, opIf, noResult)
	w.op(opLocalGet, stackLeft).op(opCall, rw.helper(descend)).op(opBr, 1).raw(opEnd, opEnd)
	return weight, frame
}

// newBody starts a function that has no locals.
func newBody() *writer { return new(writer).uint(0) }

// forward ends a function with a call that passes all its parameters on.
func (w *writer) forward(t Type, function int) *writer {
	for i := range len(t.Params) {
		w.op(opLocalGet, i)
	}
	return w.op(opCall, function).raw(opEnd)
}

// defineThunks puts a tick before each import, whose cost cannot be known.
func (rw *rewriter) defineThunks() {
	for i, imp := range rw.Imports {
		rw.define(rw.functions[i], newBody().op(opCall, rw.tick()).forward(imp.Type, i))
	}
}

// defineEntries lets each export start with the whole stack.
func (rw *rewriter) defineEntries() {
	for _, e := range rw.exported {
		t := rw.functions[e.function]
		body := newBody().i32(stackBudget).op(opGlobalSet, rw.stack).forward(rw.types[t], rw.renumber(e.function))
		rw.exports.add().name(e.name).op(kindFunction, rw.define(t, body))
	}
}

// defineHelpers defines the helpers in the order of their constants.
func (rw *rewriter) defineHelpers() {
	w := newBody().op(opCall, rw.tick()).i32(fuelSlice).op(opGlobalSet, rw.fuel)
	rw.define(rw.typeIndex(Type{}), w.raw(opEnd))

	w = newBody().op(opLocalGet, 0).i32(0).raw(opI32LtS, opIf, noResult)
	w.i32(int(OutOfStack)).op(opCall, rw.stop()).raw(opEnd)
	rw.define(rw.typeIndex(Type{Params: I32}), w.op(opCall, rw.helper(refuel)).raw(opEnd))

	w = newBody().op(opLocalGet, 0).i32(0).raw(opI32LtS, opIf, noResult)
	w.op(opLocalGet, 1).op(opCall, rw.stop()).raw(opEnd)
	rw.define(rw.typeIndex(Type{I32 + I32, I32}), w.op(opCall, rw.tick()).op(opLocalGet, 0).raw(opEnd))

	bulk := rw.typeIndex(Type{Params: I32 + I32 + I32})
	rw.define(bulk, rw.chunked(miscMemoryCopy))
	rw.define(bulk, rw.chunked(miscMemoryFill))
}

// chunked returns a function that does a memory.copy or memory.fill in chunks.
// One that is out of bounds still traps, though after writing a part.
func (rw *rewriter) chunked(op byte) *writer {
	const to, from, length = 0, 1, 2 // a fill has its value in place of from
	w := newBody()
	whileLong := func(step func()) {
		w.raw(opLoop, noResult).op(opCall, rw.tick())
		w.op(opLocalGet, length).i32(bulkChunk).raw(opI32GtU, opIf, noResult)
		w.op(opLocalGet, length).i32(bulkChunk).raw(opI32Sub).op(opLocalSet, length)
		step()
		w.op(opBr, 1).raw(opEnd, opEnd)
	}
	advance := func(local int) { w.op(opLocalGet, local).i32(bulkChunk).raw(opI32Add).op(opLocalSet, local) }

	if op == miscMemoryCopy {
		// A copy to a higher address starts at the end, in case the two overlap.
		w.op(opLocalGet, to).op(opLocalGet, from).raw(opI32GtU, opIf, noResult)
		whileLong(func() {
			w.op(opLocalGet, to).op(opLocalGet, length).raw(opI32Add)
			w.op(opLocalGet, from).op(opLocalGet, length).raw(opI32Add)
			w.i32(bulkChunk).bulk(op)
		})
		w.raw(opEnd)
	}
	whileLong(func() {
		w.op(opLocalGet, to).op(opLocalGet, from).i32(bulkChunk).bulk(op)
		advance(to)
		if op == miscMemoryCopy {
			advance(from)
		}
	})
	return w.op(opLocalGet, to).op(opLocalGet, from).op(opLocalGet, length).bulk(op).raw(opEnd)
}

// bulk writes a memory.copy or memory.fill.
func (w *writer) bulk(op byte) *writer {
	if op == miscMemoryCopy {
		return w.raw(opMisc, op, 0, 0)
	}
	return w.raw(opMisc, op, 0)
}
