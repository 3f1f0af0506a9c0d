package modeltest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

type object = map[string]any

// chatStream writes the reply as server-sent events, with each text cut in two,
// so that a client has to assemble it.
func (r Reply) chatStream() string {
	var out strings.Builder
	send := func(chunk object) { writeEvent(&out, chunk) }
	sendDelta := func(delta object) {
		send(object{"choices": []object{{"index": 0, "delta": delta}}})
	}

	sendDelta(object{"role": "assistant"})
	for _, piece := range halves(r.Reasoning) {
		sendDelta(object{"reasoning_content": piece})
	}
	for _, piece := range halves(r.Text) {
		sendDelta(object{"content": piece})
	}
	finish := "stop"
	for i, call := range r.Calls {
		finish = "tool_calls"
		sendDelta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Tool}}}})
		for _, piece := range halves(call.Args) {
			sendDelta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	if r.Hang {
		return out.String()
	}
	send(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": cmp.Or(r.Finish, finish)}}})
	if u := r.Usage; u != nil {
		send(object{"choices": []object{}, "usage": object{
			"prompt_tokens":         u.Input,
			"prompt_tokens_details": object{"cached_tokens": u.Cached},
			"completion_tokens":     u.Output,
		}})
	}
	return out.String() + "data: [DONE]\n\n"
}

// Encrypted returns the form in which the Responses API hands out reasoning.
func Encrypted(reasoning string) string { return base64.URLEncoding.EncodeToString([]byte(reasoning)) }

// responsesStream writes the reply as the events of the Responses API.
func (r Reply) responsesStream() string {
	var out strings.Builder
	send := func(kind string, event object) {
		event["type"] = "response." + kind
		fmt.Fprintf(&out, "event: response.%s\n", kind)
		writeEvent(&out, event)
	}
	output := []object{}
	sendItem := func(item object, kind, text string) {
		index := len(output)
		item["id"] = fmt.Sprint("item_", index)
		send("output_item.added", object{"output_index": index, "item": object{"id": item["id"], "type": item["type"]}})
		for _, piece := range halves(text) {
			send(kind+".delta", object{"output_index": index, "item_id": item["id"], "delta": piece})
		}
		send("output_item.done", object{"output_index": index, "item": item})
		output = append(output, item)
	}

	send("created", object{"response": object{"status": "in_progress", "error": nil}})
	if r.Reasoning != "" {
		summary := []object{{"type": "summary_text", "text": r.Reasoning}}
		sendItem(object{"type": "reasoning", "summary": summary, "encrypted_content": Encrypted(r.Reasoning)}, "reasoning_summary_text", r.Reasoning)
	}
	if r.Text != "" {
		sendItem(object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": r.Text}}}, "output_text", r.Text)
	}
	for _, call := range r.Calls {
		sendItem(object{"type": "function_call", "call_id": call.ID, "name": call.Tool, "arguments": call.Args}, "function_call_arguments", call.Args)
	}
	if r.Hang {
		return out.String()
	}
	status, response := "completed", object{"output": output}
	switch r.Finish {
	case "length":
		status, response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	case "content_filter":
		status, response["incomplete_details"] = "incomplete", object{"reason": r.Finish}
	case "error":
		status = "failed"
	}
	if u := r.Usage; u != nil {
		response["usage"] = object{"input_tokens": u.Input, "input_tokens_details": object{"cached_tokens": u.Cached}, "output_tokens": u.Output}
	}
	response["status"] = status
	send(status, object{"response": response})
	return out.String()
}

func writeEvent(out *strings.Builder, event object) {
	data, _ := json.Marshal(event) // Events hold only strings and numbers.
	fmt.Fprintf(out, "data: %s\n\n", data)
}

func halves(text string) []string {
	if text == "" {
		return nil
	}
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
