package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

type object = map[string]any

// chatStream writes the reply as server-sent events, with each text cut in two,
// so that a client has to assemble it.
func (r Reply) chatStream() string {
	var out strings.Builder
	send := func(chunk object) {
		data, err := json.Marshal(chunk)
		if err != nil {
			panic(err) // Chunks hold only strings and numbers.
		}
		fmt.Fprintf(&out, "data: %s\n\n", data)
	}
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

func halves(text string) []string {
	if text == "" {
		return nil
	}
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
