// Package wasmtest assembles small WebAssembly modules, so that the sandbox's
// hostile guests need no tool but Go.
package wasmtest

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// Module is a module to assemble. It has one memory, one mutable i32 global,
// and a table that holds each function at its own index.
type Module struct {
	// Imports have names of the form "module.name".
	Imports []Func
	// Funcs are all exported.
	Funcs []Func
	Pages int
	// Data lies at address 0.
	Data  string
	Start string
}

// Func is a function.
type Func struct {
	Name string
	// Type is parameters, a colon and results, with i for i32 and I for i64.
	Type string
	// Locals is the number of i32 locals.
	Locals int
	// Code is instructions as in the text format, without parentheses or the
	// last end. $name is a function's index, and #0a0b is raw bytes.
	Code string
}

// Blocks have no type, and loads and stores no offset.
var instructions = map[string]string{
	"unreachable": "00", "block": "0240", "loop": "0340", "if": "0440", "else": "05", "end": "0b",
	"br": "0c", "br_if": "0d", "return": "0f", "call": "10", "drop": "1a",
	"call_indirect": "11", // and then the index of a function with that type, and 0
	"local.get":     "20", "local.set": "21", "local.tee": "22", "global.get": "23", "global.set": "24",
	"table.get": "2500", "table.set": "2600", "table.grow": "fc0f00", "table.size": "fc1000",
	"i32.load": "280000", "i32.load8_u": "2d0000", "i32.store": "360000", "i64.store": "370000", "i32.store8": "3a0000",
	"memory.size": "3f00", "memory.grow": "4000", "memory.copy": "fc0a0000", "memory.fill": "fc0b00",
	"i32.const": "41", "i64.const": "42", "i32.eqz": "45", "i32.eq": "46", "i32.add": "6a", "i32.sub": "6b",
	"i32.div_u": "6e", "i64.add": "7c", "i64.sub": "7d", "i64.extend_i32_u": "ad",
	"ref.null": "d070", "ref.is_null": "d1", "ref.func": "d2",
}

// Bytes assembles the module. It panics on a word that it does not know.
func (m Module) Bytes() []byte {
	all := slices.Concat(m.Imports, m.Funcs)
	index := func(name string) []byte {
		return number(slices.IndexFunc(all, func(f Func) bool { return f.Name == name || strings.HasSuffix(f.Name, "."+name) }))
	}
	var types, imports, funcs, exports, elements, bodies [][]byte
	for i, f := range all {
		params, results, _ := strings.Cut(strings.NewReplacer("i", "\x7f", "I", "\x7e").Replace(f.Type), ":")
		types = append(types, slices.Concat([]byte{0x60}, text(params), text(results)))
		elements = append(elements, number(i))
		if i < len(m.Imports) {
			module, name, _ := strings.Cut(f.Name, ".")
			imports = append(imports, slices.Concat(text(module), text(name), []byte{0}, number(i)))
			continue
		}
		funcs = append(funcs, number(i))
		exports = append(exports, slices.Concat(text(f.Name), []byte{0}, number(i)))
		body := slices.Concat([]byte{1}, number(f.Locals), []byte{0x7f}, assemble(f.Code+" end", index))
		bodies = append(bodies, text(string(body)))
	}
	atZero := []byte{0x41, 0, 0x0b}
	var start []byte
	if m.Start != "" {
		start = append([]byte{8}, text(string(index(m.Start)))...)
	}
	return slices.Concat(
		[]byte("\x00asm\x01\x00\x00\x00"),
		section(1, types...), section(2, imports...), section(3, funcs...),
		section(4, append([]byte{0x70, 0}, number(len(all))...)),
		section(5, append([]byte{0}, number(max(m.Pages, 1))...)),
		section(6, append([]byte{0x7f, 1}, atZero...)),
		section(7, exports...), start,
		section(9, slices.Concat([]byte{0}, atZero, vector(elements))),
		section(10, bodies...),
		section(11, slices.Concat([]byte{0}, atZero, text(m.Data))),
	)
}

func assemble(code string, index func(string) []byte) (out []byte) {
	previous := ""
	for word := range strings.FieldsSeq(code) {
		n, err := strconv.ParseInt(word, 0, 64)
		switch raw, isRaw := strings.CutPrefix(word, "#"); {
		case word[0] == '$':
			out = append(out, index(word[1:])...)
		case err == nil && strings.HasSuffix(previous, ".const"):
			for ; n < -0x40 || n >= 0x40; n >>= 7 {
				out = append(out, byte(n)|0x80)
			}
			out = append(out, byte(n)&0x7f)
		case err == nil:
			out = append(out, number(int(n))...)
		default:
			if !isRaw {
				raw = instructions[word]
			}
			out, err = hex.AppendDecode(out, []byte(raw))
			if err != nil || raw == "" {
				panic("wasmtest: unknown word " + word)
			}
		}
		previous = word
	}
	return out
}

func number(n int) []byte  { return binary.AppendUvarint(nil, uint64(n)) }
func text(s string) []byte { return append(number(len(s)), s...) }

func vector(items [][]byte) []byte { return append(number(len(items)), slices.Concat(items...)...) }

func section(id byte, items ...[]byte) []byte {
	return append([]byte{id}, text(string(vector(items)))...)
}
