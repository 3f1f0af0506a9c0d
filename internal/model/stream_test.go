package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/model/dialect"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const (
	hi       = `{"choices":[{"delta":{"content":"hi"}}]}`
	stop     = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	usage    = `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}}`
	done     = `[DONE]`
	complete = "{\n \"choices\": [{\n\n  \"message\": {\"content\": \"hi\"}\n }]\n}"
)

func events(chunks ...string) string {
	return "data: " + strings.Join(chunks, "\n\ndata: ") + "\n\n"
}

func deltaChunk(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

// Each of these streams says "hi".
var framings = map[string]string{
	"plain":                  events(hi, stop, done),
	"no [DONE]":              events(hi, stop),
	"CRLF":                   strings.ReplaceAll(events(hi, stop, done), "\n", "\r\n"),
	"no space":               strings.ReplaceAll(events(hi, stop, done), "data: ", "data:"),
	"no blank lines":         strings.ReplaceAll(events(hi, stop, done), "\n\n", "\n"),
	"no last line end":       strings.TrimSpace(events(hi, stop)),
	"byte order mark":        "\ufeff" + events(hi, stop),
	"many keep-alives":       strings.Repeat(": waiting\n\n", 1000) + events(hi, stop),
	"other fields":           "retry: 5\nid: 1\nevent: message\nnew: x\n" + events(hi, stop),
	"pings":                  "event: ping\ndata: 12:00\n\ndata:\n\n" + events(hi, stop),
	"data over two lines":    "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" + events(stop),
	"a null error":           events(`{"error":null,"choices":[{"delta":{"content":"hi"}}]}`, stop),
	"no choices at first":    events(`{"choices":[],"prompt_filter_results":[]}`, hi, stop),
	"empty finish reasons":   events(`{"choices":[{"delta":{"content":"h"},"finish_reason":""}]}`, `{"choices":[{"delta":{"content":"i"},"finish_reason":"STOP"}]}`),
	"content in parts":       events(deltaChunk(`"content":[{"type":"text","text":"h"},{"type":"text","text":"i"}]`), stop),
	"odd unused fields":      events(`{"id":7,"created":1.5,"choices":[{"logprobs":[],"delta":{"function_call":"","content":"hi"}}]}`, stop),
	"a refusal":              events(deltaChunk(`"content":null,"refusal":"hi"`), stop),
	"the whole at the end":   events(hi, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`),
	"cut inside the usage":   events(hi, stop) + `data: {"usage":{"pro`,
	"JSON lines":             hi + "\n" + stop + "\n",
	"not streamed":           `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`,
	"not streamed, indented": "\n\n" + complete,
}

func TestFramings(t *testing.T) {
	want := event.AssistantMessage{Text: "hi", FinishReason: "stop"}
	for name, stream := range framings {
		t.Run(name, func(t *testing.T) {
			for _, body := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
				var shown string
				got, err := answering(body).Generate(t.Context(), request(t), Watcher{Text: func(s string) { shown += s }})
				if err != nil || !reflect.DeepEqual(got, want) || shown != "hi" {
					t.Errorf("got %+v, %v, and was shown %q", got, err, shown)
				}
			}
		})
	}
}

func TestReplyFields(t *testing.T) {
	for name, test := range map[string]struct {
		stream string
		want   event.AssistantMessage
	}{
		"usage after the finish": {
			events(stop, usage, done),
			event.AssistantMessage{FinishReason: "stop", Usage: event.Usage{Input: 9, Cached: 4, Output: 2}},
		},
		"running usage": {
			events(`{"usage":{"prompt_tokens":9,"prompt_cache_hit_tokens":3,"completion_tokens":1}}`, stop, `{"usage":{"completion_tokens":5.0}}`, `{"usage":null}`),
			event.AssistantMessage{FinishReason: "stop", Usage: event.Usage{Input: 9, Cached: 3, Output: 5}},
		},
		"impossible usage": {
			events(stop, `{"usage":{"prompt_tokens":2,"prompt_cache_hit_tokens":7,"completion_tokens":-5}}`),
			event.AssistantMessage{FinishReason: "stop", Usage: event.Usage{Input: 2, Cached: 2}},
		},
		"reasoning under either name": {
			events(deltaChunk(`"reasoning_content":"a"`), deltaChunk(`"reasoning":"b"`), deltaChunk(`"reasoning":"c","reasoning_content":"c"`), deltaChunk(`"reasoning":{}`), stop),
			event.AssistantMessage{Reasoning: "abc", FinishReason: "stop"},
		},
		"signatures": {
			events(
				deltaChunk(`"extra_content":{"sig":"m"},"tool_calls":[{"id":"a","function":{"name":"ls"},"extra_content":{"sig":"c"}}]`),
				deltaChunk(`"extra_content":null,"tool_calls":[{"extra_content":null}]`), stop),
			event.AssistantMessage{
				Extra: json.RawMessage(`{"sig":"m"}`), FinishReason: "stop",
				Calls: []event.Call{{ID: "a", Tool: "ls", Arguments: "{}", Extra: json.RawMessage(`{"sig":"c"}`)}},
			},
		},
		"cut off, whatever follows": {
			events(`{"choices":[{"delta":{},"finish_reason":"MAX_TOKENS"}]}`, stop),
			event.AssistantMessage{FinishReason: "length"},
		},
		"calls, not streamed": {
			`{"choices":[{"message":{"tool_calls":[{"function":{"name":"ls"}},{"function":{"name":"ls"}}]},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":3}}`,
			event.AssistantMessage{
				FinishReason: "tool_calls", Usage: event.Usage{Input: 3},
				Calls: []event.Call{{Tool: "ls", Arguments: "{}"}, {Tool: "ls", Arguments: "{}"}},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := read(t, test.stream); err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, test.want)
			}
		})
	}
}

// piece writes a chunk with one tool delta.
func piece(index int, id, name, args string) string {
	call := map[string]any{"id": id, "function": map[string]string{"name": name, "arguments": args}}
	if index != dialect.NoIndex {
		call["index"] = index
	}
	data, _ := json.Marshal(call)
	return deltaChunk(`"tool_calls":[` + string(data) + `]`)
}

func TestToolDeltas(t *testing.T) {
	const x, y, none = `{"x":1}`, `{"y":2}`, dialect.NoIndex
	for name, test := range map[string]struct {
		chunks []string
		want   string
	}{
		"interleaved":                {[]string{piece(0, "a", "read", `{"x"`), piece(1, "b", "ls", `{"y"`), piece(0, "", "", ":1}"), piece(1, "", "", ":2}")}, "a:read" + x + " b:ls" + y},
		"no index":                   {[]string{piece(none, "a", "read", `{"x"`), piece(none, "", "", ":1}"), piece(none, "b", "ls", y)}, "a:read" + x + " b:ls" + y},
		"no index, interleaved":      {[]string{piece(none, "a", "read", ""), piece(none, "b", "ls", y), piece(none, "a", "", x)}, "a:read" + x + " b:ls" + y},
		"two ids under one index":    {[]string{piece(0, "a", "read", x), piece(0, "b", "read", ""), piece(0, "", "", y)}, "a:read" + x + " b:read" + y},
		"one id under two indexes":   {[]string{piece(0, "a", "read", x), piece(1, "a", "read", `{"y"`), piece(1, "a", "", ":2}")}, "a:read" + x + " a:read" + y},
		"one id and one index":       {[]string{piece(0, "a", "read", x), piece(0, "a", "read", y)}, "a:read" + x + " a:read" + y},
		"no ids":                     {[]string{piece(0, "", "read", x), piece(1, "", "read", y)}, ":read" + x + " :read" + y},
		"no ids and one index":       {[]string{piece(0, "", "read", x), piece(0, "", "read", y), piece(0, "", "ls", "")}, ":read" + x + " :read" + y + " :ls{}"},
		"no ids and no index":        {[]string{piece(none, "", "ls", ""), piece(none, "", "read", ""), piece(none, "", "", x)}, ":ls{} :read" + x},
		"one tool twice, no ids":     {[]string{piece(none, "", "read", ""), piece(none, "", "", x), piece(none, "", "read", ""), piece(none, "", "", y)}, ":read" + x + " :read" + y},
		"a late id":                  {[]string{piece(0, "", "read", ""), piece(0, "a", "", x)}, "a:read" + x},
		"a late name":                {[]string{piece(0, "a", "", x), piece(0, "", "read", "")}, "a:read" + x},
		"a new id on each piece":     {[]string{piece(0, "a", "read", ""), piece(0, "b", "", `{"x"`), piece(0, "c", "", ":1}")}, "a:read" + x},
		"a new index on each piece":  {[]string{piece(0, "a", "read", ""), piece(1, "a", "", `{"x"`), piece(2, "a", "", ":1}")}, "a:read" + x},
		"an index far from zero":     {[]string{piece(1<<30, "a", "read", x)}, "a:read" + x},
		"the name in each piece":     {[]string{piece(0, "a", "read", `{"x":`), piece(0, "", "read", `{}`), piece(0, "", "read", `}`), piece(0, "", "read", "")}, `a:read{"x":{}}`},
		"the name in pieces":         {[]string{piece(0, "a", "re", ""), piece(0, "", "ad", x)}, "a:read" + x},
		"a placeholder first":        {[]string{piece(0, "a", "read", "{}"), piece(0, "", "", `{"x"`), piece(0, "", "", ":1}")}, "a:read" + x},
		"the whole call again":       {[]string{piece(0, "a", "read", `{"x"`), piece(0, "", "", ":1}"), piece(0, "a", "read", x)}, "a:read" + x},
		"empty arguments":            {[]string{piece(0, "a", "ls", " ")}, "a:ls{}"},
		"broken arguments":           {[]string{piece(0, "a", "read", `{"x":`)}, `a:read{"x":`},
		"arguments as an object":     {[]string{deltaChunk(`"tool_calls":[{"id":"a","function":{"name":"read","arguments":` + x + `}}]`)}, "a:read" + x},
		"an empty call":              {[]string{deltaChunk(`"tool_calls":[{"index":0,"function":null}]`)}, ""},
		"a finish reason in between": {[]string{piece(0, "a", "read", x), stop, piece(1, "b", "ls", y)}, "a:read" + x + " b:ls" + y},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := read(t, events(append(test.chunks, stop)...))
			var got []string
			for _, call := range reply.Calls {
				got = append(got, call.ID+":"+call.Tool+call.Arguments)
			}
			if err != nil || strings.Join(got, " ") != test.want {
				t.Errorf("got %s, %v; want %s", got, err, test.want)
			}
		})
	}
}

// However a server cuts and labels its calls, the same calls come out.
func TestCallsSurviveAnyCutting(t *testing.T) {
	testenv.Check(t, 100, func(rt *rapid.T) {
		indexes := rapid.SampledFrom([]string{"counted", "zero", "none"}).Draw(rt, "indexes")
		repeatID, repeatName := rapid.Bool().Draw(rt, "repeat id"), rapid.Bool().Draw(rt, "repeat name")
		var chunks []string
		var want []event.Call
		for i := range rapid.IntRange(1, 4).Draw(rt, "calls") {
			args, _ := json.Marshal(rapid.MapOf(rapid.StringMatching(`[{}"a]{0,3}`), rapid.StringMatching(`[{}"\\é ]{0,6}`)).Draw(rt, "args"))
			call := event.Call{ID: fmt.Sprint("c", i), Tool: rapid.SampledFrom([]string{"read", "ls"}).Draw(rt, "tool"), Arguments: string(args)}
			want = append(want, call)
			index := map[string]int{"counted": i, "none": dialect.NoIndex}[indexes]
			id, name := call.ID, call.Tool
			for rest := []rune(call.Arguments); len(rest) > 0; {
				n := rapid.IntRange(0, len(rest)).Draw(rt, "cut")
				chunks, rest = append(chunks, piece(index, id, name, string(rest[:n]))), rest[n:]
				if !repeatID {
					id = ""
				}
				if !repeatName {
					name = ""
				}
			}
		}
		if got, err := read(t, events(append(chunks, stop)...)); err != nil || !reflect.DeepEqual(got.Calls, want) {
			rt.Fatalf("got %+v, %v\nwant %+v", got.Calls, err, want)
		}
	})
}

func TestATruncatedStreamIsNeverAReply(t *testing.T) {
	stream := events(hi, piece(0, "a", "shell", `{"command":"rm x"}`), stop)
	for n := range len(strings.TrimSpace(stream)) {
		reply, err := read(t, stream[:n])
		if f, ok := errors.AsType[*failure](err); !ok || !f.retryable || len(reply.Calls) > 0 {
			t.Fatalf("%q gave %+v, %v; want an error that is retried", stream[:n], reply, err)
		}
	}
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestAReplyThatNeverEndsIsBounded(t *testing.T) {
	long := strings.Repeat("a", 16<<10)
	for name, body := range map[string]io.Reader{
		"text":      &endless{text: events(deltaChunk(`"content":"` + long + `"`))},
		"arguments": &endless{text: events(piece(0, "a", "write", long))},
		"calls":     &endless{text: events(piece(0, "", "ls", "{}"))},
		"one line":  &endless{text: long},
		"one event": &endless{text: "data: " + long + "\n"},
		"comments":  &endless{text: ":" + long + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := answering(body).Generate(t.Context(), request(t), Watcher{})
				wantError(t, err, "too large, or never ends")
			})
		})
	}
}

func FuzzStream(f *testing.F) {
	for _, stream := range framings {
		f.Add(stream)
	}
	for _, test := range failures {
		f.Add(test.reply.Body)
	}
	f.Add(events(piece(0, "a", "read", "{}"), piece(dialect.NoIndex, "", "ls", "{"), deltaChunk(`"extra_content":{"a":1}`), stop, usage))
	for _, test := range responseStreams {
		f.Add(test.stream)
	}
	for _, test := range responseFailures {
		f.Add(test.reply.Body)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		checkStream(t, "", stream)
		checkStream(t, "responses", stream)
	})
}

func checkStream(t *testing.T, api, stream string) {
	var shown string
	reply, err := answering(strings.NewReader(stream)).Generate(t.Context(), requestFor(t, api), Watcher{Text: func(s string) { shown += s }})
	if err != nil {
		if text := err.Error(); !reflect.ValueOf(reply).IsZero() || strings.ContainsAny(text, "\n\x1b") || strings.Contains(text, testKey) {
			t.Fatalf("got %+v with the error %q", reply, err)
		}
		return
	}
	data, err := json.Marshal(reply)
	if err != nil || !utf8.Valid(data) {
		t.Fatalf("%+v cannot be journaled: %v", reply, err)
	}
	if u := reply.Usage; reply.FinishReason == "" || shown != reply.Text || u.Output < 0 || u.Cached < 0 || u.Cached > u.Input {
		t.Fatalf("got %+v, and was shown %q", reply, shown)
	}
}
