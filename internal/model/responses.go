package model

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/host/event"
)

// betweenMessages parts the messages of one reply in its text.
const betweenMessages = "\n\n"

// responseEvent is one event of a Responses stream. go-openai's own type has no
// room for encrypted reasoning, and fails on an error's code that is a number.
type responseEvent struct {
	Type     openai.ResponseStreamEventType `json:"type"`
	Delta    looseText                      `json:"delta"`
	Item     outputItem                     `json:"item"`
	Response response                       `json:"response"`
	Error    json.RawMessage                `json:"error"`
	// Object is "response" where the whole of one stands in place of a stream.
	Object string `json:"object"`
}

type response struct {
	Status     string          `json:"status"`
	Output     []outputItem    `json:"output"`
	Error      json.RawMessage `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   float64 `json:"input_tokens"`
		Output  float64 `json:"output_tokens"`
		Details struct {
			Cached float64 `json:"cached_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

type outputItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Status    string          `json:"status"`
	Phase     string          `json:"phase"`
	Content   looseText       `json:"content"`
	Encrypted string          `json:"encrypted_content"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	raw       json.RawMessage
}

func (o *outputItem) UnmarshalJSON(data []byte) error {
	type fields outputItem
	o.raw = present(data)
	return json.Unmarshal(data, (*fields)(o))
}

// responses is the Responses API. Text is taken as it streams. Calls are taken
// only from whole items, since servers label their pieces in too many ways.
type responses struct {
	// done holds the whole items so far, and opened counts the calls begun.
	done   []outputItem
	opened int
	// lead goes before the next piece of text.
	lead string
	// pending is how much of the assembler's size stands for items yet to be added.
	pending int
}

func (*responses) path() string { return "responses" }

func (*responses) open(ctx context.Context, c *openai.Client) (stream, error) {
	return c.CreateResponseStream(ctx, openai.CreateResponseRequest{})
}

func (r *responses) feed(reply *assembler, data []byte) (string, *failure) {
	var e responseEvent
	err := json.Unmarshal(data, &e)
	if err == nil && e.Object == "response" {
		e.Type, e.Error = openai.ResponseStreamEventCompleted, nil
		err = json.Unmarshal(data, &e.Response)
	}
	used := e.Response.Usage // A response that fails may report it too.
	reply.add(delta{usage: boundUsage(used.Input, used.Details.Cached, used.Output)})
	switch {
	case present(e.Response.Error) != nil:
		// The rest repeats the request, whose words must not pass for the server's.
		return "", refusedInStream(e.Response.Error)
	case present(e.Error) != nil || e.Type == openai.ResponseStreamEventError || e.Object == "error":
		return "", refusedInStream(data)
	case reply.finished():
		return "", nil
	case err != nil:
		return "", unreadable(data)
	}

	var d delta
	switch e.Type {
	case openai.ResponseStreamEventOutputTextDelta, openai.ResponseStreamEventRefusalDelta:
		if e.Delta != "" {
			d.text, r.lead = r.lead+string(e.Delta), ""
		}
	case openai.ResponseStreamEventReasoningTextDelta, openai.ResponseStreamEventReasoningSummaryTextDelta:
		d.reasoning = string(e.Delta)
	case openai.ResponseStreamEventFunctionArgumentsDelta:
		r.expect(reply, len(e.Delta))
	case openai.ResponseStreamEventOutputItemAdded:
		r.expect(reply, len(e.Item.raw))
		if e.Item.Type == "function_call" {
			r.opened++
		} else if e.Item.Type == "message" && reply.text.Len() > 0 {
			r.lead = betweenMessages
		}
	case openai.ResponseStreamEventOutputItemDone:
		r.expect(reply, len(data))
		r.done = append(r.done, e.Item)
	case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete, openai.ResponseStreamEventFailed:
		e.Response.Status = cmp.Or(e.Response.Status, strings.TrimPrefix(string(e.Type), "response."))
		var f *failure
		if d, f = r.end(e.Response, reply.text.String()); f != nil {
			return "", f
		}
		reply.size -= r.pending
	default: // The other events repeat these, or say nothing of the reply.
	}
	reply.add(d)
	return d.text, nil
}

// expect counts bytes as progress, and towards the bound on a reply.
func (r *responses) expect(reply *assembler, n int) {
	r.pending += n
	reply.size += n
}

// end returns all that a reply lacks, given the text that has streamed.
func (r *responses) end(whole response, streamed string) (delta, *failure) {
	if whole.Status != "completed" && whole.Status != "incomplete" {
		return delta{}, brokeOff("status " + whole.Status)
	}
	output := whole.Output
	if len(output) < len(r.done) {
		output = r.done
	}
	var d delta
	cut := whole.Status == "incomplete"
	var texts []string
	for i, item := range output {
		cut = cut || item.Status == "incomplete"
		if item.Type == "message" && item.Content != "" {
			texts = append(texts, string(item.Content))
		} else if item.Type == "function_call" {
			d.calls = append(d.calls, callDelta{index: i, id: item.CallID, name: item.Name, args: stringOrJSON(item.Arguments)})
		}
	}
	if rest, ok := strings.CutPrefix(strings.Join(texts, betweenMessages), streamed); ok {
		d.text = rest
	}
	switch {
	case whole.Incomplete.Reason == Filtered:
		d.finish, d.calls = Filtered, nil
	case cut:
		d.finish = CutOff
	case len(d.calls) < r.opened:
		return delta{}, brokeOff("a call was begun and never ended")
	case len(d.calls) > 0:
		d.finish = "tool_calls"
	default:
		d.finish = "stop"
	}
	if !cut && d.finish != Filtered && (len(texts) > 0 || streamed == "") {
		d.items = carried(output)
	}
	return d, nil
}

// carried returns the items to send back, or nil if the server would refuse them.
// It wants each piece of reasoning whole, and followed by what that led to.
func carried(output []outputItem) (items []event.ReplyItem) {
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
