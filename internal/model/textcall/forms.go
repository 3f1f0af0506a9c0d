package textcall

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/text/plainjson"
)

// The known forms:
//
//	<tool_call>{"name": "read", "arguments": {"path": "a"}}</tool_call>     Hermes, SmolLM; also a list of them
//	<function=read><parameter=path>a</parameter></function>                 Qwen, with or without <tool_call> around it
//	<function=read>{"path": "a"}</function>                                 Llama
//	{"name": "read", "parameters": {"path": "a"}}                           Llama and Qwen, as the whole reply
//	[TOOL_CALLS][{"name": "read", "arguments": {"path": "a"}}]              Mistral, as the whole reply; Llama has <|python_tag|>
const (
	openCall, closeCall           = "<tool_call>", "</tool_call>"
	openFunction, closeFunction   = "<function=", "</function>"
	openParameter, closeParameter = "<parameter=", "</parameter>"
)

var (
	// looksLikeCall tells the start of a call from a sentence that names its tag.
	looksLikeCall = lazy.Regexp(`^(?:<tool_call>\s*(?:[{[]|<function=|\w+\s*[(<{])|<function=[^\s<>]+>\s*[<{])`)
	functionTag   = lazy.Regexp(`^<function=([^\s<>]+)>`)
	// parameter matches one argument. Its value may hold any tag but for the two that would end it.
	parameter = lazy.Regexp(`(?s)^<parameter=([^\s<>]+)>(?:\r?\n)?(.*?)(?:\r?\n)?</parameter>\s*(<parameter=|</function>)`)
)

// leadMarks are the tokens by which a model says that all of its reply is calls.
var leadMarks = []string{"[TOOL_CALLS]", "<|python_tag|>"}

// cutLeadMark returns what follows the mark, if text begins with one.
func cutLeadMark(text string) (string, bool) {
	for _, mark := range leadMarks {
		if rest, found := strings.CutPrefix(trimStart(text), mark); found {
			return rest, true
		}
	}
	return "", false
}

// readMarked reads what follows a lead mark.
func readMarked(text string, tools []abi.ToolSpec) Found {
	calls, rest, err := readJSON(text)
	if err != nil {
		return Found{Calls: []Call{{body: text}}, Err: err}
	}
	for _, call := range calls {
		err = cmp.Or(err, checkOffered(call.Tool, tools))
	}
	if trimStart(rest) != "" {
		err = cmp.Or(err, ErrTextFollows)
	}
	return Found{Calls: calls, Err: err}
}

// readMarkup reads one element that [hasOpener], and returns the text after it.
// After an error, the one call holds only the text that could not be read.
func readMarkup(text string, tools []abi.ToolSpec) (calls []Call, rest string, err error) {
	inside, wrapped := strings.CutPrefix(text, openCall)
	inside = trimStart(inside)
	if strings.HasPrefix(inside, openFunction) {
		calls, rest, err = readFunction(inside, tools)
	} else {
		calls, rest, err = readJSON(inside)
	}
	// A server may take the closing tag for the end of the reply, and drop it.
	rest, closed := strings.CutPrefix(trimStart(rest), closeCall)
	if err == nil && wrapped && !closed && rest != "" && !hasOpener(rest) {
		err = fmt.Errorf("%.20q stands where %s should", rest, closeCall)
	}
	if err == nil {
		return calls, rest, nil
	}
	closer := closeFunction
	if wrapped {
		closer = closeCall
	}
	body, rest, _ := strings.Cut(inside, closer)
	return []Call{{body: body}}, rest, err
}

// jsonCall is a call in the JSON forms.
type jsonCall struct {
	Name       string          `json:"name"`
	Arguments  json.RawMessage `json:"arguments"`
	Parameters json.RawMessage `json:"parameters"`
	// These two say nothing, and some models write them.
	ID   string `json:"id"`
	Type string `json:"type"`
}

// readJSON reads one call or a list of them.
func readJSON(text string) (calls []Call, rest string, err error) {
	value, rest, err := cutJSON(text)
	if err != nil {
		return nil, "", err
	}
	var list []json.RawMessage
	if json.Unmarshal(value, &list) != nil || len(list) == 0 {
		list = []json.RawMessage{value}
	}
	for _, item := range list {
		call, err := decodeCall(item)
		if err != nil {
			return nil, "", err
		}
		calls = append(calls, call)
	}
	return calls, rest, nil
}

func cutJSON(text string) (value json.RawMessage, rest string, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&value); err != nil {
		return nil, "", fmt.Errorf("it is not valid JSON (%w)", err)
	}
	return value, text[decoder.InputOffset():], nil
}

// decodeCall refuses keys that it does not know, since they may be misplaced arguments.
func decodeCall(value json.RawMessage) (Call, error) {
	var call jsonCall
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&call) != nil || call.Name == "" {
		return Call{}, errors.New(`it must be an object with the keys "name" and "arguments", and no others`)
	}
	arguments := string(call.Arguments)
	if call.Arguments == nil {
		arguments = string(call.Parameters)
	}
	// Some models write the arguments as a string of JSON, as the API does.
	var inner string
	if json.Unmarshal([]byte(arguments), &inner) == nil {
		arguments = inner
	}
	if arguments == "" {
		arguments = "{}"
	}
	return Call{event.Call{Tool: call.Name, Arguments: arguments}, string(value)}, nil
}

// readBare reads a reply that is one JSON call and nothing else. With no tag to
// mark it, all that falls short of a call is an answer in JSON.
func readBare(text string, tools []abi.ToolSpec) (Call, bool) {
	value := []byte(strings.TrimSpace(text))
	var keys jsonCall
	if json.Unmarshal(value, &keys) != nil || keys.Arguments == nil && keys.Parameters == nil {
		return Call{}, false
	}
	call, err := decodeCall(value)
	return call, err == nil && checkOffered(call.Tool, tools) == nil
}

// readFunction reads a <function=…> element.
func readFunction(text string, tools []abi.ToolSpec) (calls []Call, rest string, err error) {
	tag := functionTag().FindStringSubmatch(text)
	if tag == nil {
		return nil, "", errors.New("its first tag must be <function=NAME>")
	}
	tool, rest := tag[1], trimStart(text[len(tag[0]):])
	var arguments json.RawMessage
	if strings.HasPrefix(rest, "{") {
		arguments, rest, err = cutJSON(rest)
	} else {
		arguments, rest, err = readParameters(rest, schemaOf(tool, tools))
	}
	if err != nil {
		return nil, "", err
	}
	rest, closed := strings.CutPrefix(trimStart(rest), closeFunction)
	if !closed {
		return nil, "", fmt.Errorf("its arguments must be followed by %s", closeFunction)
	}
	return []Call{{event.Call{Tool: tool, Arguments: string(arguments)}, text[:len(text)-len(rest)]}}, rest, nil
}

// readParameters turns <parameter=…> elements into a JSON object.
func readParameters(text string, schema toolSchema) (arguments json.RawMessage, rest string, err error) {
	values := map[string]json.RawMessage{}
	for rest = text; strings.HasPrefix(rest, openParameter); {
		match := parameter().FindStringSubmatch(rest)
		// A tag at the start of a line in a value is the next argument, after one that was not closed.
		if match == nil || strings.Contains(match[2], "\n"+openParameter) {
			return nil, "", fmt.Errorf("each argument must be <parameter=NAME>VALUE%s, and the last be followed by %s", closeParameter, closeFunction)
		}
		name, value, next := match[1], match[2], match[3]
		if values[name] != nil {
			return nil, "", fmt.Errorf("it gives the argument %.80q twice", name)
		}
		values[name] = json.RawMessage(value)
		if schema.wantsText(name) || !json.Valid(values[name]) {
			values[name] = plainjson.Must(value)
		}
		rest = rest[len(match[0])-len(next):]
	}
	return plainjson.Must(values), rest, nil
}

// toolSchema is as much of a tool's schema as says which arguments are text.
type toolSchema struct {
	Properties map[string]propertySchema
}

type propertySchema struct {
	// Type is a name, or a list of them.
	Type  json.RawMessage
	AnyOf []propertySchema
}

func schemaOf(name string, tools []abi.ToolSpec) (schema toolSchema) {
	for _, tool := range tools {
		if tool.Name == name {
			_ = json.Unmarshal(tool.InputSchema, &schema) // A property in another shape is not known to be text.
		}
	}
	return schema
}

func (s toolSchema) wantsText(name string) bool {
	property := s.Properties[name]
	return property.isText() || slices.ContainsFunc(property.AnyOf, propertySchema.isText)
}

func (p propertySchema) isText() bool { return bytes.Contains(p.Type, []byte(`"string"`)) }

func checkOffered(name string, tools []abi.ToolSpec) error {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	if slices.Contains(names, name) {
		return nil
	}
	return fmt.Errorf("there is no tool %.80q; the tools are: %s", name, strings.Join(names, ", "))
}
