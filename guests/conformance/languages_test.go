package conformance_test

import (
	"encoding/json"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/internal/testkit/testguest"
)

type guest struct {
	wasm []byte
	// initFields join the init message.
	initFields string
}

var languages = []struct {
	name  string
	build func(*testing.T) guest
}{
	{"Go", func(t *testing.T) guest { return guest{wasm: testguest.Go(t, "testdata/go")} }},
	{"JavaScript", loadJavaScript},
	{"Rust", func(t *testing.T) guest { return buildRust(t, "native") }},
	{"Extism", func(t *testing.T) guest { return buildRust(t, "extism") }},
}

func loadJavaScript(t *testing.T) guest {
	wasm, err := zstd.DecodeTo(nil, builtin.JavaScript())
	if err != nil {
		t.Fatal(err)
	}
	script, err := json.Marshal(map[string]string{"name": "guest.js", "source": string(read(t, "testdata/guest.js"))})
	if err != nil {
		t.Fatal(err)
	}
	return guest{wasm: wasm, initFields: `,"script":` + string(script)}
}

func buildRust(t *testing.T, crate string) guest {
	return guest{wasm: testguest.Rust(t, "testdata/rust", crate+".wasm", "--workspace")}
}
