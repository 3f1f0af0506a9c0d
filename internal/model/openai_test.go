package model

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/recipe"
)

// These tests check both dialects against go-openai's types.

const (
	awkward = "\"quoted\" \\ <é> \u2028\x00\r\n\t😀"
	schema  = `{"type":"object","properties":{"path":{"type":"string"}}}`
	framed  = "<context source=\"notes\">\nmind\n</context>"
)

// sampleBody encodes a request for a summary, which has every kind of message and field.
func sampleBody(t *testing.T, api string, reply event.AssistantMessage) []byte {
	t.Helper()
	e, err := NewEndpoint(recipe.Model{API: api, Name: "m", MaxOutputTokens: 9, Temperature: new(0.5), ReasoningEffort: "low"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	header := e.Header("")
	header.Sections = []abi.Section{{Text: "one"}, {Text: "two"}}
	header.Tools = []abi.ToolSpec{{Name: "ls", Description: "Lists", InputSchema: json.RawMessage(schema)}}
	reply.Calls = []event.Call{{ID: "a", Tool: "ls", Arguments: `{"path":"."}`}}
	s := surface.Surface{NewEncoder: NewEncoder}
	for _, data := range []event.Data{
		header, event.UserMessage{Text: awkward}, event.ContextMessage{Source: "notes", Text: "mind"}, reply, event.ToolResult{ID: "a", Content: "a.go"},
	} {
		s.Apply(event.Event{Data: data})
	}
	req, err := s.SummaryRequest(event.SummaryRequest{Messages: 4, Prompt: "sum"})
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(req.Body())
	return body
}

// wantStrict checks that body has only fields that request has, with their types.
func wantStrict(t *testing.T, body []byte, request any) {
	t.Helper()
	strict := json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	must(t, strict.Decode(request))
}

func wantSameJSON(t *testing.T, body []byte, want any) {
	t.Helper()
	var ours, theirs any
	must(t, json.Unmarshal(body, &ours))
	must(t, json.Unmarshal([]byte(marshal(t, want)), &theirs))
	if !reflect.DeepEqual(ours, theirs) {
		t.Errorf("we write\n%s\nand go-openai writes\n%s", marshal(t, ours), marshal(t, theirs))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func marshal(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return string(data)
}

var lsFunction = openai.FunctionDefinition{Name: "ls", Description: "Lists", Parameters: json.RawMessage(schema)}

func TestAChatRequestIsWhatGoOpenAIWouldSend(t *testing.T) {
	body := sampleBody(t, "chat", event.AssistantMessage{Text: "hi", Reasoning: "hm"})
	call := openai.ToolCall{ID: "a", Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: "ls", Arguments: `{"path":"."}`}}
	wantStrict(t, body, new(openai.ChatCompletionRequest))
	wantSameJSON(t, body, openai.ChatCompletionRequest{
		Model: "m", MaxTokens: 9, Temperature: 0.5, ReasoningEffort: "low", ToolChoice: "none",
		Stream: true, StreamOptions: &openai.StreamOptions{IncludeUsage: true},
		Tools: []openai.Tool{{Type: openai.ToolTypeFunction, Function: &lsFunction}},
		Messages: []openai.ChatCompletionMessage{
			{Role: openai.ChatMessageRoleSystem, Content: "one\n\ntwo"},
			{Role: openai.ChatMessageRoleUser, Content: awkward},
			{Role: openai.ChatMessageRoleUser, Content: framed},
			{Role: openai.ChatMessageRoleAssistant, Content: "hi", ReasoningContent: "hm", ToolCalls: []openai.ToolCall{call}},
			{Role: openai.ChatMessageRoleTool, ToolCallID: "a", Content: "a.go"},
			{Role: openai.ChatMessageRoleUser, Content: "sum"},
		},
	})
}

func TestAResponsesRequestIsWhatGoOpenAIWouldSend(t *testing.T) {
	body := sampleBody(t, "responses", event.AssistantMessage{Text: "hi", Items: []event.ReplyItem{{ID: "msg", Text: "hi"}, {ID: "fc"}}})
	// The library can write this API's flat tools, but not read them.
	wantStrict(t, body, new(struct {
		openai.CreateResponseRequest
		Tools []struct {
			Type openai.ToolType
			openai.FunctionDefinition
		} `json:"tools"`
	}))
	// The library omits these two empty values, and we write them.
	for _, empty := range []string{`"strict":false,`, `"annotations":[],`} {
		if !bytes.Contains(body, []byte(empty)) {
			t.Errorf("the request lacks %s", empty)
		}
		body = bytes.Replace(body, []byte(empty), nil, 1)
	}
	user := func(text string) openai.ResponseInputMessage {
		return openai.ResponseInputMessage{Type: "message", Role: "user", Content: text}
	}
	wantSameJSON(t, body, openai.CreateResponseRequest{
		Model: "m", MaxOutputTokens: 9, Temperature: new(float32(0.5)), Reasoning: &openai.ResponseReasoning{Effort: "low"}, ToolChoice: "none",
		Stream: true, Store: new(false), Include: []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent},
		Tools: []openai.ResponseTool{openai.NewResponseFunctionTool(lsFunction)}, Instructions: "one\n\ntwo",
		Input: []any{
			user(awkward),
			user(framed),
			openai.ResponseOutputItem{
				Type: "message", ID: "msg", Role: "assistant", Status: "completed", Content: []openai.ResponseOutputContent{{Type: "output_text", Text: "hi"}},
			},
			openai.ResponseOutputItem{Type: "function_call", ID: "fc", CallID: "a", Name: "ls", Arguments: `{"path":"."}`},
			openai.ResponseFunctionCallOutput{Type: "function_call_output", CallID: "a", Output: "a.go"},
			user("sum"),
		},
	})
}

func TestStreamsOfGoOpenAIsTypesAreRead(t *testing.T) {
	choice := func(delta openai.ChatCompletionStreamChoiceDelta, finish openai.FinishReason) any {
		return openai.ChatCompletionStreamResponse{Choices: []openai.ChatCompletionStreamChoice{{Delta: delta, FinishReason: finish}}}
	}
	calls := []openai.ToolCall{{Index: new(0), ID: "a", Function: openai.FunctionCall{Name: "ls", Arguments: `{"x":1}`}}}
	for api, chunks := range map[string][]any{
		"chat": {
			choice(openai.ChatCompletionStreamChoiceDelta{ReasoningContent: "hm", Content: "hi"}, ""),
			choice(openai.ChatCompletionStreamChoiceDelta{ToolCalls: calls}, openai.FinishReasonToolCalls),
			openai.ChatCompletionStreamResponse{Usage: &openai.Usage{
				PromptTokens: 9, CompletionTokens: 2, PromptTokensDetails: &openai.PromptTokensDetails{CachedTokens: 4},
			}},
		},
		"responses": {
			openai.ResponseStreamEvent{Type: openai.ResponseStreamEventReasoningTextDelta, Delta: "hm"},
			openai.ResponseStreamEvent{Type: openai.ResponseStreamEventOutputTextDelta, Delta: "hi"},
			openai.ResponseStreamEvent{
				Type: openai.ResponseStreamEventOutputItemDone, Item: &openai.ResponseOutputItem{Type: "function_call", CallID: "a", Name: "ls", Arguments: `{"x":1}`},
			},
			openai.ResponseStreamEvent{Type: openai.ResponseStreamEventCompleted, Response: &openai.CreateResponseResponse{Usage: &openai.ResponseUsage{
				InputTokens: 9, OutputTokens: 2, InputTokensDetails: &openai.ResponseInputTokensDetails{CachedTokens: 4},
			}}},
		},
	} {
		var stream strings.Builder
		for _, chunk := range chunks {
			stream.WriteString(events(marshal(t, chunk)))
		}
		got, err := answering(strings.NewReader(stream.String())).Generate(t.Context(), requestFor(t, api), Watcher{})
		want := event.AssistantMessage{
			Text: "hi", Reasoning: "hm", FinishReason: "tool_calls",
			Calls: []event.Call{{ID: "a", Tool: "ls", Arguments: `{"x":1}`}}, Usage: event.Usage{Input: 9, Cached: 4, Output: 2},
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", api, got, err)
		}
	}
}
