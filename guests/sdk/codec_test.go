package sdk

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// The values are drawn by reflection, so these tests cover new fields too.
func draw[T any](t *rapid.T) T {
	raw := rapid.Map(rapid.MapOf(rapid.String(), rapid.SliceOf(rapid.String())), func(m map[string][]string) any {
		return json.RawMessage(encode(t, m))
	})
	config := rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{reflect.TypeFor[json.RawMessage](): raw}}
	return rapid.MakeCustom[T](config).Draw(t, "value")
}

func encode(t *rapid.T, value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readsAlike[T any](t *rapid.T) {
	data := encode(t, draw[T](t))
	if data[0] == '{' && len(data) > 2 && rapid.Bool().Draw(t, "a new field") {
		data = append(data[:len(data)-1], `,"new":[1]}`...)
	}
	var got, want T
	if unmarshal(data, &got) != nil || json.Unmarshal(data, &want) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", data, got, want)
	}
}

func writesAlike(t *rapid.T) {
	decision := draw[abi.Decision](t)
	data, err := marshal(decision)
	var got abi.Decision
	if err != nil || json.Unmarshal(data, &got) != nil || !reflect.DeepEqual(got, decision) {
		t.Fatalf("%+v: got %s, %v", decision, data, err)
	}
}

func TestShortCutsAgreeWithEncodingJSON(t *testing.T) {
	t.Run("string", func(t *testing.T) { testenv.Check(t, 100, readsAlike[string]) })
	t.Run("Hook", func(t *testing.T) { testenv.Check(t, 100, readsAlike[abi.Hook]) })
	t.Run("Response", func(t *testing.T) { testenv.Check(t, 100, readsAlike[abi.Response]) })
	t.Run("HTTPResponse", func(t *testing.T) { testenv.Check(t, 100, readsAlike[abi.HTTPResponse]) })
	t.Run("Decision", func(t *testing.T) { testenv.Check(t, 100, writesAlike) })
}

// FuzzUnmarshal has the host's encoder write whatever the input decodes to.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"event":"pre_tool_use","turn":1,"args":{"a":[null]},"effects":[{"kind":"shell","argv":["\u00e9\n"],"unknown":[0]}]}`))
	f.Add([]byte(`{"ok":"a","error":"b","code":"refused","status":200,"headers":{"a":"b"},"body":"<\ud800>","truncated":true}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		rereadsAlike[abi.Hook](t, data)
		rereadsAlike[abi.Response](t, data)
		rereadsAlike[abi.HTTPResponse](t, data)
	})
}

func rereadsAlike[T any](t *testing.T, data []byte) {
	var sent, got, want T
	if json.Unmarshal(data, &sent) != nil {
		return
	}
	data, err := json.Marshal(sent)
	if err != nil || unmarshal(data, &got) != nil || json.Unmarshal(data, &want) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", data, got, want)
	}
}

func TestARewriteMustBeJSON(t *testing.T) {
	if data, err := marshal(abi.RewriteArgs(json.RawMessage(`{},"action":"continue"`))); err == nil {
		t.Errorf("got %s", data)
	}
}
