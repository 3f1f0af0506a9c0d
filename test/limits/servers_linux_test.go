package limits

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

type object = map[string]any

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Values hold only strings and numbers.
	}
	return string(data)
}

// model scripts a turn that makes some calls, if any, and then ends. Like the
// other models here, it reports more tokens than any request has, which spares the
// process the loading of a tokenizer.
func (w *world) model(calls ...modeltest.Call) {
	server := modeltest.StartFunc(w.t, func(n int, _ []byte) modeltest.Reply {
		reply := modeltest.Reply{Text: "done", Usage: &event.Usage{Input: 10_000_000, Output: 10}}
		if n == 0 {
			reply.Calls = calls
		}
		return reply
	})
	w.configure(server.URL)
}

// turn runs a turn, whose events are printed.
func (w *world) turn(calls ...modeltest.Call) outcome {
	w.t.Helper()
	w.model(calls...)
	return w.run(nil, "run", "--json", "go")
}

// call runs a turn with one call.
func (w *world) call(tool string, args object) outcome {
	w.t.Helper()
	return w.turn(modeltest.Call{Tool: tool, Args: encode(args)})
}

// listen serves on loopback until the test ends.
func (w *world) listen(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	w.t.Cleanup(server.Close)
	return server.URL
}

// streamingModel answers request n with a stream that it never holds whole. Unlike
// modeltest, it keeps no request either.
func (w *world) streamingModel(answer func(n int) io.Reader) {
	var requests atomic.Int64
	w.configure(w.listen(func(out http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		out.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.Copy(out, answer(int(requests.Add(1)-1))) // a client is free to hang up
	}))
}

func chunk(delta object) string {
	return "data: " + encode(object{"choices": []object{{"delta": delta}}}) + "\n\n"
}

func callChunk(index int, tool, args string) string {
	return chunk(object{"tool_calls": []object{{"index": index, "function": object{"name": tool, "arguments": args}}}})
}

// globChunks makes n cheap calls, whose patterns start with a prefix.
func globChunks(n int, prefix string) string {
	var chunks strings.Builder
	for i := range n {
		chunks.WriteString(callChunk(i, "glob", fmt.Sprintf(`{"pattern":"%s-%d"}`, prefix, i)))
	}
	return chunks.String()
}

const lastChunk = `data: {"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":10000000,"completion_tokens":10}}` + "\n\ndata: [DONE]\n\n"

var done = chunk(object{"content": "done"}) + lastChunk

// repeated streams a head, n copies of a chunk, a tail, and the reply's end.
func repeated(head string, n int, chunk, tail string) io.Reader {
	tail += lastChunk
	return sized(len(head)+n*len(chunk)+len(tail), head, chunk, tail)
}

// stepping gives the session a model that makes the calls of step for so many steps.
func (w *world) stepping(steps int, step func(n int) string) {
	w.streamingModel(func(n int) io.Reader {
		if n >= steps {
			return strings.NewReader(done)
		}
		return strings.NewReader(step(n) + lastChunk)
	})
}

// mcpServer adds a server named s, with these tools in JSON. Each call gives a text of that size.
func (w *world) mcpServer(tools string, size int) {
	url := w.listen(func(out http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			out.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		if request.ID == nil {
			out.WriteHeader(http.StatusAccepted)
			return
		}
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,`, request.ID)
		switch request.Method {
		case "initialize":
			fmt.Fprint(out, `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}`)
		case "tools/list":
			fmt.Fprintf(out, `"result":{"tools":[%s]}}`, strings.TrimSuffix(tools, ","))
		case "tools/call":
			fmt.Fprint(out, `"result":{"content":[{"type":"text","text":"`)
			_, _ = io.Copy(out, sized(size, "", "some text ", "")) // a client is free to hang up
			fmt.Fprint(out, `"}]}}`)
		default:
			fmt.Fprint(out, `"error":{"code":-32601,"message":"no such method"}}`)
		}
	})
	w.recipe += fmt.Sprintf("[permissions]\nallow = ['mcp__s__*']\n[[mcp]]\nname = 's'\nurl = %q\n", url)
}

// post sends a request to "bridle serve", and returns the status and the body.
type post func(path string, body io.Reader) (int, string)

// serving runs "bridle serve" while a client talks to it. The outcome has the
// client's last response: its body, and its status unless that is a success.
func (w *world) serving(client func(post)) outcome {
	w.t.Helper()
	const token = "a-token-for-this-test"
	p := w.command(nil, "serve", "--listen", "127.0.0.1:0", "--config", w.write("../server.toml", "[limits]\ndrain = '1ms'\n"))
	said, stderr := io.Pipe()
	defer stderr.Close()
	p.Env, p.Stderr = append(p.Env, "BRIDLE_TOKEN="+token), stderr
	check(w.t, p.Start())
	line, err := bufio.NewReader(said).ReadString('\n')
	check(w.t, err)
	go io.Copy(io.Discard, said) //nolint:errcheck // its log is of no use here
	_, address, found := strings.Cut(strings.TrimSpace(line), "listening on ")
	if !found {
		w.t.Fatal(line)
	}

	var status int
	var last []byte
	client(func(path string, body io.Reader) (int, string) {
		request, err := http.NewRequestWithContext(w.t.Context(), http.MethodPost, address+path, body)
		check(w.t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		check(w.t, err)
		defer response.Body.Close()
		last, err = io.ReadAll(response.Body)
		check(w.t, err)
		status = response.StatusCode
		return status, string(last)
	})
	check(w.t, p.Process.Signal(syscall.SIGTERM))
	o := p.wait()
	if o.said = string(last); o.Status == 0 && status >= http.StatusBadRequest {
		o.Status = status
	}
	return o
}
