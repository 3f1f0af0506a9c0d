package modeltest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// Encrypted returns the form in which the Responses API hands out reasoning.
func Encrypted(reasoning string) string { return base64.URLEncoding.EncodeToString([]byte(reasoning)) }

// responsesStream writes the reply as the events of the Responses API.
func (r Reply) responsesStream() string {
	var out strings.Builder
	send := func(kind string, event object) {
		event["type"] = "response." + kind
		data, err := json.Marshal(event)
		if err != nil {
			panic(err) // Events hold only strings and numbers.
		}
		fmt.Fprintf(&out, "event: response.%s\ndata: %s\n\n", kind, data)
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
