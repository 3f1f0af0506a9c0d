package plugin

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	extism "github.com/extism/go-sdk"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/sandbox/internal/call"
	"github.com/bridle/bridle/sandbox/internal/meter"
)

const (
	envModule  = "extism:host/env"
	userModule = "extism:host/user"

	i32, i64 = meter.I32, meter.I64

	maxVarBytes = 1 << 20
	infoLevel   = 2
)

// A hostFunc with no run is left to the SDK.
type hostFunc struct {
	params, results string
	run             func(in *Instance, stack []uint64)
}

var env = map[string]hostFunc{
	"error_get":      {"", i64, nil},
	"error_set":      {i64, "", nil},
	"input_length":   {"", i64, nil},
	"input_load_u64": {i64, i64, nil},
	"input_load_u8":  {i64, i32, nil},
	"input_offset":   {"", i64, nil},
	"length":         {i64, i64, nil},
	"length_unsafe":  {i64, i64, nil},
	"load_u64":       {i64, i64, nil},
	"load_u8":        {i64, i32, nil},
	"memory_bytes":   {"", i64, nil},
	"output_length":  {"", i64, nil},
	"output_offset":  {"", i64, nil},
	"output_set":     {i64 + i64, "", nil},

	"alloc":      {i64, i64, func(in *Instance, s []uint64) { s[0] = in.alloc(s[0]) }},
	"free":       {i64, "", func(in *Instance, s []uint64) { in.free(s[0]) }},
	"store_u8":   {i64 + i32, "", func(in *Instance, s []uint64) { in.writable(s[0], 1)[0] = byte(s[1]) }},
	"store_u64":  {i64 + i64, "", func(in *Instance, s []uint64) { binary.LittleEndian.PutUint64(in.writable(s[0], 8), s[1]) }},
	"config_get": {i64, i64, (*Instance).getConfig},
	"var_get":    {i64, i64, (*Instance).getVar},
	"var_set":    {i64 + i64, "", (*Instance).setVar},

	"http_request":     {i64 + i64, i64, (*Instance).httpRequest},
	"http_status_code": {"", i32, func(in *Instance, s []uint64) { s[0] = uint64(in.status) }},
	"http_headers":     {"", i64, (*Instance).httpHeaders},

	"get_log_level": {"", i32, func(_ *Instance, s []uint64) { s[0] = infoLevel }},
	"log_trace":     {i64, "", (*Instance).log},
	"log_debug":     {i64, "", (*Instance).log},
	"log_info":      {i64, "", (*Instance).log},
	"log_warn":      {i64, "", (*Instance).log},
	"log_error":     {i64, "", (*Instance).log},
}

// Version changes with the set of imports that are left to the SDK, which a
// metered module has built in.
func Version() string {
	names := slices.Sorted(maps.Keys(env))
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return env[name].run != nil }), " ")
}

// Link checks a plugin's imports, and returns those that the SDK does not serve.
func Link(info meter.Info) ([]call.Func, error) {
	return call.Link(info.Imports, func(imp meter.Import) (call.Func, bool) {
		var f hostFunc
		var ok bool
		switch imp.Module {
		case envModule:
			f, ok = env[imp.Name]
		case userModule:
			f, ok = user(imp)
		}
		linked := call.Func{Type: meter.Type{Params: f.params, Results: f.results}}
		if f.run != nil {
			linked.Run = func(c *call.Call, stack []uint64) { f.run(c.Runtime.(*Instance), stack) }
		}
		return linked, ok
	})
}

// user finds Bridle's own function, or one that hyper-mcp gives its plugins.
// Those differ between languages in their types, so the plugin's is taken.
func user(imp meter.Import) (hostFunc, bool) {
	f := hostFunc{params: imp.Type.Params, results: imp.Type.Results}
	switch name := imp.Name; {
	case name == "bridle_call":
		f = hostFunc{i64, i64, func(in *Instance, s []uint64) { s[0] = in.put(in.call.Request(in.take(s[0]))) }}
	case name == "list_roots" && f.results == i64:
		f.run = func(in *Instance, s []uint64) { s[0] = in.put([]byte(`{"roots":[]}`)) }
	case name == "notify_logging_message" && f.params == i64:
		f.run = func(in *Instance, s []uint64) { in.log(s); s[0] = 0 }
	case strings.HasPrefix(name, "notify_"):
		f.run = func(_ *Instance, s []uint64) { clear(s) }
	case slices.Contains([]string{"create_elicitation", "create_message", "get_access_token", "get_keyring_secret"}, name):
		f.run = func(in *Instance, _ []uint64) { in.call.Stop(fmt.Errorf("it called %s, which no grant allows", name)) }
	}
	return f, f.run != nil && strings.Trim(f.params+f.results, i64) == ""
}

func (in *Instance) log(stack []uint64) { in.call.Log(append(in.take(stack[0]), '\n')) }

// getConfig is not the SDK's, which writes over the kernel when memory is full.
func (in *Instance) getConfig(stack []uint64) {
	stack[0] = in.put([]byte(in.plugin.Config[string(in.take(stack[0]))]))
}

func (in *Instance) getVar(stack []uint64) { stack[0] = in.put(in.vars[string(in.take(stack[0]))]) }

func (in *Instance) setVar(stack []uint64) {
	const overhead = 64
	name, value := string(in.take(stack[0])), in.take(stack[1])
	if old, ok := in.vars[name]; ok {
		in.varBytes -= overhead + len(name) + len(old)
	}
	in.varBytes += overhead + len(name) + len(value)
	if in.varBytes > maxVarBytes {
		in.call.Stop(call.TooLarge("vars", maxVarBytes))
	}
	in.vars[name] = value
}

// httpRequest turns Extism's request into one to the host. Extism has no way
// to tell a plugin that a request failed, so that ends the call.
func (in *Instance) httpRequest(stack []uint64) {
	response, err := fetch(in.call, in.take(stack[0]), in.take(stack[1]))
	if err != nil {
		in.call.Stop(fmt.Errorf("its HTTP request failed: %w", err))
	}
	in.status, in.headers = response.Status, response.Headers
	stack[0] = in.put([]byte(response.Body))
}

func fetch(c *call.Call, head, body []byte) (response abi.HTTPResponse, err error) {
	if int64(len(head)+len(body)) > c.Limits.Output {
		return response, call.TooLarge("output", c.Limits.Output)
	}
	var asked extism.HttpRequest
	if err := json.Unmarshal(head, &asked); err != nil {
		return response, err
	}
	if !utf8.Valid(body) {
		return response, errors.New("the body is not UTF-8 text")
	}
	request, err := json.Marshal(abi.Request{
		Op: abi.OpHTTP, Method: strings.ToUpper(cmp.Or(asked.Method, "GET")),
		URL: asked.Url, Headers: asked.Headers, Body: string(body),
	})
	if err != nil {
		return response, err
	}
	var reply abi.Response
	if err := json.Unmarshal(c.Request(request), &reply); err != nil {
		return response, err
	}
	if reply.Error != "" {
		return response, errors.New(reply.Error)
	}
	err = json.Unmarshal(reply.OK, &response)
	if err == nil && response.Truncated {
		err = errors.New("the response is longer than the host accepts")
	}
	return response, err
}

func (in *Instance) httpHeaders(stack []uint64) {
	stack[0] = 0
	if len(in.headers) > 0 {
		text, _ := json.Marshal(in.headers) // strings always encode
		stack[0] = in.put(text)
	}
}
