package surface

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
)

var responsesHeader = event.RequestHeader{
	Encoding: 1, API: "responses", Model: "m", Endpoint: "a", Params: map[string]json.RawMessage{"top_p": json.RawMessage("1")},
	Sections: []abi.Section{{Text: "one"}, {Text: "two"}},
	Tools:    []abi.ToolSpec{{Name: "ls", Description: "Lists", InputSchema: json.RawMessage("{}")}},
}

var reasoned = event.AssistantMessage{
	Text: "hi", Reasoning: "private", Calls: []event.Call{{ID: "a", Tool: "ls", Arguments: `{"x":1}`}, {ID: "b", Arguments: "{"}},
	Items: []event.ReplyItem{
		{Reasoning: json.RawMessage(`{"type":"reasoning","encrypted_content":"private"}`)},
		{ID: "private_1"},
		{ID: "private_2", Text: "hi", Phase: "commentary"},
		{ID: "private_3"},
	},
}

func folded(data ...event.Data) *Surface {
	s := Surface{NewEncoder: RealEncoder}
	for i, d := range data {
		s.Apply(event.Event{Seq: int64(i + 1), Data: d})
	}
	return &s
}

func bodyOf(r Request, err error) string {
	if err != nil {
		return err.Error()
	}
	body, _ := io.ReadAll(r.Body())
	return string(body)
}

// Journals hold digests of these bytes. To change them takes a new Encoding.
func TestTheBytesOfAResponsesRequestAreFixed(t *testing.T) {
	const want = `{"model":"m","stream":true,"store":false,"top_p":1,` +
		`"tools":[{"type":"function","strict":false,"name":"ls","description":"Lists","parameters":{}}],"instructions":"one\n\ntwo","input":[` +
		`{"type":"message","role":"user","content":"<é>\u0000"},` +
		`{"type":"reasoning","encrypted_content":"private"},` +
		`{"type":"function_call","call_id":"a","id":"private_1","name":"ls","arguments":"{\"x\":1}"},` +
		`{"type":"message","role":"assistant","status":"completed","id":"private_2","phase":"commentary","content":[{"type":"output_text","annotations":[],"text":"hi"}]},` +
		`{"type":"function_call","call_id":"b","id":"private_3","name":"unnamed","arguments":"{}"},` +
		`{"type":"function_call_output","call_id":"a","output":"(no output)"},` +
		`{"type":"message","role":"user","content":"<context source=\"s\">\nc\n</context>"},` +
		`{"type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"text":"(no reply)"}]}`
	s := folded(responsesHeader, event.UserMessage{Text: "<é>\x00"}, reasoned, event.ToolResult{ID: "a"},
		event.ContextMessage{Source: "s", Text: "c"}, event.AssistantMessage{})
	if got := bodyOf(s.Request()); got != want+"]}" {
		t.Errorf("the request is\n%s", got)
	}
	summary, err := s.SummaryRequest(event.SummaryRequest{Messages: 5, Prompt: "sum"})
	if got := bodyOf(summary, err); summary.API() != "responses" || got != want+`,{"type":"message","role":"user","content":"sum"}],"tool_choice":"none"}` {
		t.Errorf("the request for a summary is\n%s", got)
	}
}

func TestReasoningGoesBackOnlyWhereItCameFrom(t *testing.T) {
	endpoint, model, chat := responsesHeader, responsesHeader, responsesHeader
	endpoint.Endpoint, model.Model, chat.API = "b", "other", ""
	for _, other := range []event.RequestHeader{endpoint, model, chat} {
		for _, s := range []*Surface{folded(responsesHeader, reasoned, other), folded(other, reasoned, responsesHeader)} {
			got := bodyOf(s.Request())
			if strings.Contains(got, "private") || !strings.Contains(got, `"hi"`) || strings.Count(got, `"arguments"`) != 2 || !json.Valid([]byte(got)) {
				t.Errorf("the request is\n%s", got)
			}
		}
		if got := bodyOf(folded(responsesHeader, reasoned, other, responsesHeader).Request()); !strings.Contains(got, "encrypted_content") {
			t.Errorf("back at its origin, the request is\n%s", got)
		}
	}
}

func TestAStepEncodesOnlyWhatItAdds(t *testing.T) {
	s := folded(responsesHeader, event.UserMessage{Text: "first"})
	before := bodyOf(s.Request())
	s.entries[0].Data = event.UserMessage{Text: "encoded again"}
	s.Apply(event.Event{Data: reasoned})
	if got := bodyOf(s.Request()); !strings.HasPrefix(got, strings.TrimSuffix(before, "]}")+`,{"type":"reasoning"`) {
		t.Errorf("the request is\n%s", got)
	}
}

func TestEncryptedBytesCastNoDoubtOnTheServersCount(t *testing.T) {
	heavy := event.AssistantMessage{Items: []event.ReplyItem{{Reasoning: make([]byte, 50_000)}}}
	s := folded(responsesHeader, heavy, event.RequestStart{Bytes: 50_400}, event.AssistantMessage{Usage: event.Usage{Input: 100}})
	if !s.Measure().Reported {
		t.Error("the count was not taken")
	}
}

func TestAnUnknownAPIIsRefused(t *testing.T) {
	if got := bodyOf(folded(event.RequestHeader{Encoding: Encoding, API: "next"}).Request()); !strings.Contains(got, "upgrade Bridle") {
		t.Errorf("got %s", got)
	}
}

func TestAnUnknownEncodingIsRefused(t *testing.T) {
	s := folded(event.RequestHeader{Encoding: 99})
	for _, got := range []string{bodyOf(s.Request()), bodyOf(s.SummaryRequest(event.SummaryRequest{}))} {
		if !strings.Contains(got, "encoding 99") || !strings.Contains(got, "upgrade Bridle") {
			t.Errorf("got %s", got)
		}
	}
}

func TestASurfaceWithoutAnEncoderMakesNoRequest(t *testing.T) {
	var s Surface
	s.Apply(event.Event{Data: responsesHeader})
	if _, err := s.Request(); err == nil {
		t.Error("it made one")
	}
}
