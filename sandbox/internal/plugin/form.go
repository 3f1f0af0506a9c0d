package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/sandbox/internal/meter"
)

// Form is how a plugin takes Bridle's messages.
type Form struct {
	tools toolset // nil for a plugin that takes them as they are
}

// A runner runs one export of a plugin.
type runner func(export string, input []byte) ([]byte, error)

// A toolset is a plugin that knows nothing of Bridle, and only offers tools.
type toolset interface {
	list(run runner) ([]abi.ToolSpec, error)
	call(run runner, tool abi.ToolCall) (abi.ToolResult, error)
}

// Tool offers a plain export as a tool.
type Tool struct {
	Name, Export, Description string
	InputSchema               json.RawMessage
}

const bridleExport = "bridle"

// FormOf finds a plugin's form. Declared tools take precedence.
func FormOf(info meter.Info, tools []Tool) (Form, error) {
	has := func(name string) bool {
		t, ok := info.Exports[name]
		return ok && t.Params == "" && (t.Results == "" || t.Results == i32)
	}
	callable := func() string {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(info.Exports)), func(name string) bool {
			return !has(name) || name == meter.Start || strings.HasPrefix(name, "_")
		})
		return fmt.Sprintf("%.60q", names[:min(len(names), 20)])
	}
	for _, e := range tools {
		if name := cmp.Or(e.Export, e.Name); !has(name) {
			return Form{}, fmt.Errorf("tool %q names the export %q, but the plugin has only %s", e.Name, name, callable())
		}
	}
	switch {
	case len(tools) > 0:
		return Form{plain(slices.Clone(tools))}, nil
	case has(bridleExport):
		return Form{}, nil
	case has(hyperV2.listExport) && has(hyperV2.callExport):
		return Form{hyperV2}, nil
	case has(hyperV1.listExport) && has(hyperV1.callExport):
		return Form{hyperV1}, nil
	}
	return Form{}, fmt.Errorf("this Extism plugin exports neither %q nor hyper-mcp's functions; declare which of %s are tools", bridleExport, callable())
}

// TakesInit reports whether the init message can leave state in the plugin.
func (f Form) TakesInit() bool { return f.tools == nil }

func (f Form) send(run runner, message []byte) ([]byte, error) {
	if f.tools == nil {
		return run(bridleExport, message)
	}
	var m struct {
		Kind string `json:"kind"`
		abi.ToolCall
	}
	if err := json.Unmarshal(message, &m); err != nil {
		return nil, fmt.Errorf("its message is not JSON: %w", err)
	}
	switch m.Kind {
	case "init":
		tools, err := f.tools.list(run)
		if err != nil {
			return nil, err
		}
		return json.Marshal(abi.Manifest{ABI: abi.Version, Tools: tools})
	case "tool":
		if len(m.Args) == 0 {
			m.Args = json.RawMessage("{}")
		}
		result, err := f.tools.call(run, m.ToolCall)
		if reported, ok := errors.AsType[failure](err); ok {
			result = abi.ToolResult{Content: string(reported), IsError: true}
		} else if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
	return nil, fmt.Errorf("it only offers tools, and takes no %q message", m.Kind)
}

// plain is a plugin whose exports take a tool's arguments and return its text.
type plain []Tool

func (p plain) list(runner) ([]abi.ToolSpec, error) {
	var tools []abi.ToolSpec
	for _, e := range p {
		tools = append(tools, abi.ToolSpec{Name: e.Name, Description: e.Description, InputSchema: e.InputSchema})
	}
	return tools, nil
}

func (p plain) call(run runner, tool abi.ToolCall) (abi.ToolResult, error) {
	i := slices.IndexFunc(p, func(e Tool) bool { return e.Name == tool.Name })
	if i < 0 {
		return abi.ToolResult{}, fmt.Errorf("it has no tool %q", tool.Name)
	}
	output, err := run(cmp.Or(p[i].Export, p[i].Name), tool.Args)
	return abi.ToolResult{Content: string(output)}, err
}

// hyper is a version of the interface of hyper-mcp's plugins.
type hyper struct {
	listExport, listInput string
	// callInput has a verb for the call's name and arguments.
	callExport, callInput string
}

const hyperContext = `"context":{"id":"1","_meta":{}}`

var (
	hyperV1 = hyper{"describe", "", "call", `{"params":%s}`}
	hyperV2 = hyper{"list_tools", `{` + hyperContext + `}`, "call_tool", `{"request":%s,` + hyperContext + `}`}
)

func (h hyper) list(run runner) ([]abi.ToolSpec, error) {
	output, err := run(h.listExport, []byte(h.listInput))
	if err != nil {
		return nil, err
	}
	var list struct {
		Tools []struct {
			Name, Description string
			InputSchema       json.RawMessage
		}
	}
	if err := json.Unmarshal(output, &list); err != nil {
		return nil, fmt.Errorf("%s did not return a list of tools: %w", h.listExport, err)
	}
	var tools []abi.ToolSpec
	for _, tool := range list.Tools {
		tools = append(tools, abi.ToolSpec(tool))
	}
	return tools, nil
}

func (h hyper) call(run runner, tool abi.ToolCall) (abi.ToolResult, error) {
	params, err := json.Marshal(struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}{tool.Name, tool.Args})
	if err != nil {
		return abi.ToolResult{}, err
	}
	output, err := run(h.callExport, fmt.Appendf(nil, h.callInput, params))
	if err != nil {
		return abi.ToolResult{}, err
	}
	var result struct {
		Content []struct {
			Type, Text string
			Resource   struct{ Text string }
		}
		StructuredContent json.RawMessage
		IsError           bool
	}
	if err := json.Unmarshal(output, &result); err != nil {
		return abi.ToolResult{}, fmt.Errorf("%s did not return a tool's result: %w", h.callExport, err)
	}
	var parts []string
	for _, part := range result.Content {
		text := cmp.Or(part.Text, part.Resource.Text)
		if text == "" && part.Type != "text" {
			text = fmt.Sprintf("[%s content left out]", part.Type)
		}
		parts = append(parts, text)
	}
	if structured := string(result.StructuredContent); len(parts) == 0 && structured != "null" {
		parts = append(parts, structured)
	}
	return abi.ToolResult{Content: strings.Join(parts, "\n"), IsError: result.IsError}, nil
}
