package sdk

import (
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk/internal/fastjson"
	"github.com/bridle/bridle/guests/sdk/internal/wire"
)

// server answers the host's messages on behalf of one guest.
type server struct {
	construct func(abi.Init) (Guest, error)
	guest     Guest
	host      Host
}

func serve(construct func(abi.Init) (Guest, error)) {
	s := &server{construct: construct, host: hostOver(wire.Call)}
	wire.Serve(s.handle)
}

func (s *server) handle(message []byte) (reply []byte) {
	defer func() {
		if r := recover(); r != nil {
			reply = failure(fmt.Errorf("panic%s: %v", panicSite(), r))
		}
	}()
	switch kind := kindOf(message); kind {
	case "init":
		return answer(message, s.init)
	case "hook":
		return answer(message, s.hook)
	case "context":
		return answer(message, s.context)
	case "tool":
		return answer(message, s.tool)
	default:
		return failure(fmt.Errorf("unknown kind of message %q", kind))
	}
}

func (s *server) init(init abi.Init) (manifest abi.Manifest, err error) {
	if init.ABI != abi.Version {
		return manifest, fmt.Errorf("the host speaks ABI %d, but this guest was built for ABI %d", init.ABI, abi.Version)
	}
	wire.Reserve()
	s.guest, err = s.construct(init)
	if err != nil {
		return manifest, err
	}
	warmUp()
	return s.guest.manifest(), nil
}

// manifest returns what the guest tells the host about itself.
func (g Guest) manifest() abi.Manifest {
	manifest := abi.Manifest{
		ABI:      abi.Version,
		Hooks:    slices.Sorted(maps.Keys(g.Hooks)),
		Context:  g.Context != nil,
		Refresh:  g.Refresh,
		Sections: g.Sections,
		Needs:    g.Needs,
	}
	for _, tool := range g.Tools {
		manifest.Tools = append(manifest.Tools, tool.ToolSpec)
	}
	return manifest
}

func (s *server) hook(event abi.Hook) (abi.Decision, error) { return s.guest.Decide(s.host, event) }

func (s *server) context(request abi.ContextRequest) (abi.ContextReply, error) {
	items, err := s.guest.Provide(s.host, request)
	return abi.ContextReply{Items: append([]abi.Item{}, items...)}, err
}

func (s *server) tool(call abi.ToolCall) (abi.ToolResult, error) {
	return s.guest.Run(s.host, call), nil
}

// kindOf relies on "kind" being the first key, to spare a pass over the message.
func kindOf(message []byte) (kind string) {
	r := fastjson.NewReader(string(message[:min(len(message), 32)]))
	r.Object(func(key string) {
		if key == "kind" {
			kind = r.Text()
		}
		r.Fail()
	})
	return kind
}

func answer[In, Out any](message []byte, handle func(In) (Out, error)) []byte {
	var in In
	if err := unmarshal(message, &in); err != nil {
		return failure(fmt.Errorf("reading the host's message: %w", err))
	}
	out, err := handle(in)
	if err != nil {
		return failure(err)
	}
	reply, err := marshal(out)
	if err != nil {
		return failure(fmt.Errorf("writing the reply: %w", err))
	}
	return reply
}

func failure(err error) []byte {
	reply, _ := marshal(map[string]string{"error": err.Error()}) // strings always encode
	return reply
}

// panicSite says where the panic that its caller has recovered began.
func panicSite() string {
	pcs := make([]uintptr, 16)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf(" at %s:%d", path.Base(frame.File), frame.Line)
		}
	}
	return ""
}

// warmUp passes a message of each kind through a stand-in guest, so that the
// caches of encoding/json and the allocator are full when the host takes its
// snapshot.
func warmUp() {
	s := server{
		host: hostOver(func([]byte) []byte { return []byte(`{"ok":null}`) }),
		guest: Guest{Context: func(host Host, _ abi.ContextRequest) ([]abi.Item, error) {
			_, err := host.Read("warm")
			return []abi.Item{{ID: "warm"}}, err
		}},
	}
	s.handle([]byte(`{"kind":"context","query":"warm","touched":["."]}`))
	s.handle([]byte(`{"kind":"tool","name":"warm","args":{}}`))
	s.handle([]byte(`{"kind":"hook","event":"pre_tool_use","args":{"a":"b"},"effects":[{"kind":"shell","argv":["a","b"]}]}`))
}
