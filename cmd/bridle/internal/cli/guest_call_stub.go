package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

var stubbedOps = []abi.Op{
	abi.OpStateGet, abi.OpStatePut, abi.OpClock, abi.OpEnv, abi.OpRead, abi.OpList, abi.OpHTTP, abi.OpTool,
	abi.OpGitStatus, abi.OpTmuxLocation, abi.OpSessionRead, abi.OpMemoryPropose,
}

// stubHost answers a guest's requests for "guest call", and shows them.
type stubHost struct {
	replies map[abi.Op][]abi.Response
	state   map[string]json.RawMessage
	log     *stream
}

func newStubHost(stubs []string, log *stream) (*stubHost, error) {
	h := &stubHost{replies: map[abi.Op][]abi.Response{}, state: map[string]json.RawMessage{}, log: log}
	for _, stub := range stubs {
		name, value, _ := strings.Cut(stub, "=")
		op := abi.Op(name)
		if !slices.Contains(stubbedOps, op) {
			return nil, exit.Usagef("--stub takes OP=JSON, where OP is one of %s; not %q", list(stubbedOps), name)
		} else if !json.Valid([]byte(value)) {
			return nil, exit.Usagef(`--stub %s needs a value in JSON; quote a text twice, as in: --stub '%[1]s="some text"'`, name)
		}
		var reply abi.Response
		if json.Unmarshal([]byte(value), &reply) != nil || reply.OK == nil && reply.Error == "" {
			reply = abi.Response{OK: json.RawMessage(value)}
		}
		h.replies[op] = append(h.replies[op], reply)
	}
	return h, nil
}

func (h *stubHost) show(line string) { h.log.note("log: %s", line) }

func (h *stubHost) serve(request abi.Request) abi.Response {
	const longest = 400
	response := h.answer(request)
	// The raw JSON in both has been checked.
	asked, _ := json.Marshal(request)
	answered, _ := json.Marshal(response)
	h.log.rows(
		render.Row{Mark: render.MarkCall, Tone: render.Active, Text: render.Clip(string(asked), longest)},
		render.Row{Mark: render.MarkVerdict, Tone: render.Quiet, Text: render.Clip(string(answered), longest)},
	)
	return response
}

func (h *stubHost) answer(r abi.Request) abi.Response {
	switch replies := h.replies[r.Op]; {
	case len(replies) > 0:
		h.replies[r.Op] = replies[min(1, len(replies)-1):]
		return replies[0]
	case r.Op == abi.OpStateGet && h.state[r.Key] != nil:
		return abi.Response{OK: h.state[r.Key]}
	case r.Op == abi.OpStatePut:
		h.state[r.Key] = r.Value
	case r.Op != abi.OpStateGet:
		return abi.Response{Code: abi.Refused, Error: fmt.Sprintf("nothing answers this; add --stub '%s=JSON'", r.Op)}
	}
	return abi.Response{OK: json.RawMessage("null")}
}
