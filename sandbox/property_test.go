package sandbox_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/sandbox"
	"github.com/bridle/bridle/sandbox/internal/wasmtest"
)

// statements draws code that does whatever a guest can, in any order.
func statements(t *rapid.T, depth int) string {
	// Mostly an address in memory, and otherwise anything.
	number := rapid.Custom(func(t *rapid.T) string {
		if rapid.IntRange(0, 15).Draw(t, "wild") == 9 {
			return fmt.Sprint(" i32.const ", rapid.Int32().Draw(t, "any"), " ")
		}
		return fmt.Sprint(" i32.const ", rapid.IntRange(0, 1<<16).Draw(t, "address"), " ")
	})
	forms := []string{
		"N N i32.store", "N global.set 0", "N N N memory.fill", "N N N memory.copy", "N N call $random_get drop",
		"i32.const 1 memory.grow drop", "N memory.grow drop", changeTable, "ref.null N table.grow drop",
		"N N call $call drop N call $take", "i32.const 1 N N N call $fd_write drop", "N N N N call $poll_oneoff drop",
	}
	if depth > 0 {
		forms = append(forms, "global.get 0 if S else S end", "loop S global.get 0 br_if 0 end", "call $f", "N call_indirect $f 0")
	}
	var code strings.Builder
	for _, form := range rapid.SliceOfN(rapid.SampledFrom(forms), 1, 4).Draw(t, "forms") {
		for word := range strings.FieldsSeq(form) {
			switch word {
			case "N":
				word = number.Draw(t, "number")
			case "S":
				word = statements(t, depth-1)
			}
			code.WriteString(word + " ")
		}
	}
	return code.String()
}

// Whatever a guest does, its call ends, within the limits, and the next call
// finds everything that it can observe as it was.
func TestAGuestCannotHurtTheHost(t *testing.T) {
	const observe = `
		i32.const 8 global.get 0 i32.store
		i32.const 12 memory.size i32.store
		i32.const 16 table.size i32.store
		i32.const 20 i32.const 0 table.get ref.is_null i32.store
		i32.const 24 i32.const 8 call $random_get drop
		i64.const 0x20000`
	limits := sandbox.Limits{Time: 15 * time.Millisecond, Memory: 1 << 20, Output: 128 << 10}
	testenv.Check(t, 100, func(t *rapid.T) {
		module := rogue("", wasmtest.Func{Name: "f", Code: statements(t, 1)})
		module.Funcs[1].Code = "local.get 1 i32.const 1 i32.eq if " + statements(t, 2) +
			" memory.size i64.extend_i32_u return end" + observe
		e := sandbox.NewEngine(sandbox.Options{Brief: rapid.Bool().Draw(t, "brief")})
		defer e.Close()
		m, err := tryLoad(t.Context(), e, sandbox.Spec{Wasm: module.Bytes(), Limits: limits})
		if err != nil {
			t.Fatal(err)
		}
		pristine, err := m.Call(t.Context(), []byte(benign), sandbox.Host{})
		if err != nil {
			t.Fatal(err)
		}
		host := sandbox.Host{Call: func(_ context.Context, request []byte) []byte { return append(request, "reply"...) }}
		for range 3 {
			pages, err := m.Call(t.Context(), []byte(attack), host)
			if err != nil && (!strings.HasPrefix(err.Error(), `guest "rogue"`) || strings.Contains(err.Error(), "runtime error")) {
				t.Fatalf("error = %v", err)
			}
			if int64(len(pages))<<16 > limits.Memory {
				t.Fatalf("the guest got %d pages of memory", len(pages))
			}
			if state, err := m.Call(t.Context(), []byte(benign), host); err != nil || !bytes.Equal(state, pristine) {
				t.Fatalf("the next call saw another state (error: %v)", err)
			}
		}
	})
}
