package responses

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/model/dialect"
)

// betweenMessages separates the messages of one reply in its text.
const betweenMessages = "\n\n"

// streamEvent is one event of a stream. It has go-openai's types wherever those
// take all that servers send. The library's own event drops encrypted reasoning,
// and fails on an error's code that is a number.
type streamEvent struct {
	Type     openai.ResponseStreamEventType `json:"type"`
	Delta    dialect.LooseText              `json:"delta"`
	Item     outputItem                     `json:"item"`
	Response response                       `json:"response"`
	Error    json.RawMessage                `json:"error"`
	// Object is "response" if the server sent a whole response in place of a stream.
	Object string `json:"object"`
}

type response struct {
	Status     openai.ResponseStatus            `json:"status"`
	Incomplete openai.ResponseIncompleteDetails `json:"incomplete_details"`
	Output     []outputItem                     `json:"output"`
	Error      json.RawMessage                  `json:"error"`
	Usage      struct {
		Input   float64 `json:"input_tokens"`
		Output  float64 `json:"output_tokens"`
		Details struct {
			Cached float64 `json:"cached_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

type outputItem struct {
	openai.ResponseOutputItem
	Content   dialect.LooseText `json:"content"`
	Arguments json.RawMessage   `json:"arguments"`
	Summary   json.RawMessage   `json:"summary"` // It is not read, so any form will do.
	Phase     string            `json:"phase"`
	Encrypted string            `json:"encrypted_content"`
	raw       json.RawMessage
}

func (o *outputItem) UnmarshalJSON(data []byte) error {
	type fields outputItem
	o.raw = dialect.Present(data)
	return json.Unmarshal(data, (*fields)(o))
}

// decoder takes text as it streams. It takes calls only from whole items, since
// servers label their pieces in too many ways.
type decoder struct {
	text strings.Builder
	// separator goes before the next piece of text.
	separator string
	// done holds the whole items so far, and opened counts the calls begun.
	done   []outputItem
	opened int
	// buffered is the sum of the deltas' Buffered.
	buffered int
	finished bool
}

func (r *decoder) Decode(data []byte) (dialect.Delta, error) {
	var e streamEvent
	err := json.Unmarshal(data, &e)
	if err == nil && e.Object == "response" {
		e.Type, e.Error = openai.ResponseStreamEventCompleted, nil
		err = json.Unmarshal(data, &e.Response)
	}
	used := e.Response.Usage
	d := dialect.Delta{Usage: dialect.Usage(used.Input, used.Details.Cached, used.Output)}
	switch {
	case dialect.Present(e.Response.Error) != nil:
		// The rest of the event repeats the request, whose words must not pass for the server's.
		return d, dialect.ServerError(e.Response.Error)
	case dialect.Present(e.Error) != nil || e.Type == openai.ResponseStreamEventError || e.Object == "error":
		return d, dialect.ServerError(data)
	case r.finished:
		return d, nil
	case err != nil:
		return d, err
	}

	switch e.Type {
	case openai.ResponseStreamEventOutputTextDelta, openai.ResponseStreamEventRefusalDelta:
		if e.Delta != "" {
			d.Text, r.separator = r.separator+string(e.Delta), ""
			r.text.WriteString(d.Text)
		}
	case openai.ResponseStreamEventReasoningTextDelta, openai.ResponseStreamEventReasoningSummaryTextDelta:
		d.Reasoning = string(e.Delta)
	case openai.ResponseStreamEventFunctionArgumentsDelta:
		d.Buffered = len(e.Delta)
	case openai.ResponseStreamEventOutputItemAdded:
		d.Buffered = len(e.Item.raw)
		if e.Item.Type == "function_call" {
			r.opened++
		} else if e.Item.Type == "message" && r.text.Len() > 0 {
			r.separator = betweenMessages
		}
	case openai.ResponseStreamEventOutputItemDone:
		d.Buffered = len(data)
		r.done = append(r.done, e.Item)
	case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete, openai.ResponseStreamEventFailed:
		e.Response.Status = cmp.Or(e.Response.Status, openai.ResponseStatus(strings.TrimPrefix(string(e.Type), "response.")))
		r.finished, d.Buffered = true, -r.buffered
		err = r.finish(&d, e.Response)
	default: // The other events repeat these, or say nothing of the reply.
	}
	r.buffered += d.Buffered
	return d, err
}

// finish puts in d all of the reply that has not streamed.
func (r *decoder) finish(d *dialect.Delta, whole response) error {
	cut := whole.Status == openai.ResponseStatusIncomplete
	if whole.Status != openai.ResponseStatusCompleted && !cut {
		return dialect.BrokenReply("status " + whole.Status)
	}
	output := whole.Output
	if len(output) < len(r.done) {
		output = r.done
	}
	var texts []string
	for i, item := range output {
		cut = cut || item.Status == "incomplete"
		if item.Type == "message" && item.Content != "" {
			texts = append(texts, string(item.Content))
		} else if item.Type == "function_call" {
			d.Calls = append(d.Calls, dialect.CallDelta{Index: i, ID: item.CallID, Name: item.Name, Args: dialect.StringOrJSON(item.Arguments)})
		}
	}
	if rest, ok := strings.CutPrefix(strings.Join(texts, betweenMessages), r.text.String()); ok {
		d.Text = rest
	}
	switch {
	case whole.Incomplete.Reason == "content_filter":
		d.Finish, d.Calls = dialect.Filtered, nil
	case cut:
		d.Finish = dialect.CutOff
	case len(d.Calls) < r.opened:
		return dialect.BrokenReply("a call was begun and never ended")
	case len(d.Calls) > 0:
		d.Finish = "tool_calls"
	default:
		d.Finish = "stop"
	}
	if !cut && d.Finish != dialect.Filtered && (len(texts) > 0 || r.text.Len() == 0) {
		d.Items = itemsToSendBack(output)
	}
	return nil
}

// itemsToSendBack returns nil if the server would refuse the items in a later request.
// It wants each piece of reasoning whole, and followed by the message or call that it led to.
func itemsToSendBack(output []outputItem) (items []event.ReplyItem) {
	for _, item := range output {
		switch {
		case item.Type == "reasoning" && (item.Encrypted != "" || item.Content != ""):
			items = append(items, event.ReplyItem{Reasoning: item.raw})
		case item.Type == "message" && item.Content != "":
			items = append(items, event.ReplyItem{ID: item.ID, Text: string(item.Content), Phase: item.Phase})
		case item.Type == "function_call" && item.Name != "":
			items = append(items, event.ReplyItem{ID: item.ID})
		case item.Type != "message":
			return nil
		}
	}
	if len(items) > 0 && items[len(items)-1].Reasoning != nil {
		return nil
	}
	return items
}
