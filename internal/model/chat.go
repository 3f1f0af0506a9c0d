package model

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"
)

// chunk is one event of a chat completions stream, or a whole completion.
// go-openai's own type has no room for several of these fields.
type chunk struct {
	Choices []struct {
		Delta        *chunkMessage `json:"delta"`
		Message      *chunkMessage `json:"message"`
		FinishReason string        `json:"finish_reason"`
	} `json:"choices"`
	Usage  chunkUsage      `json:"usage"`
	Error  json.RawMessage `json:"error"`
	Object string          `json:"object"`
}

type chunkMessage struct {
	Content          looseText       `json:"content"`
	Refusal          looseText       `json:"refusal"`
	ReasoningContent looseText       `json:"reasoning_content"`
	Reasoning        looseText       `json:"reasoning"`
	Extra            json.RawMessage `json:"extra_content"`
	ToolCalls        []struct {
		Index    *int   `json:"index"`
		ID       string `json:"id"`
		Function struct {
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments"`
		} `json:"function"`
		Extra json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
}

type chunkUsage struct {
	Prompt     float64 `json:"prompt_tokens"`
	Completion float64 `json:"completion_tokens"`
	CacheHit   float64 `json:"prompt_cache_hit_tokens"`
	Details    struct {
		Cached float64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// chat is the chat completions API.
type chat struct{}

func (chat) path() string { return "chat/completions" }

func (chat) open(ctx context.Context, c *openai.Client) (stream, error) {
	return c.CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
}

func (chat) feed(reply *assembler, data []byte) (string, *failure) {
	var c chunk
	err := json.Unmarshal(data, &c)
	d := c.delta(reply.size == 0)
	reply.add(delta{usage: d.usage}) // A chunk that fails may report it too.
	switch {
	case present(c.Error) != nil || c.Object == "error":
		return "", refusedInStream(data)
	case err != nil:
		return "", unreadable(data)
	}
	// Gemini writes such as "content_filter: RECITATION".
	reason, _, _ := strings.Cut(d.finish, ":")
	switch reason {
	case "error", "abort", "network_error", "insufficient_system_resource", "malformed_function_call", "function_call_filter":
		return "", brokeOff("finish_reason " + d.finish)
	case "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		d.finish = CutOff
	case Filtered, "content_filtered", "guardrail_intervened", "refusal", "safety", "sensitive", "recitation", "blocklist", "prohibited_content", "spii":
		d.finish = Filtered
	}
	reply.add(d)
	return d.text, nil
}

// delta returns what the chunk adds. A whole message counts only as the first
// thing in a reply: later, it repeats the deltas before it.
func (c chunk) delta(first bool) delta {
	u := c.Usage
	d := delta{usage: boundUsage(u.Prompt, cmp.Or(u.Details.Cached, u.CacheHit), u.Completion)}
	if len(c.Choices) == 0 {
		return d
	}
	choice := c.Choices[0]
	d.finish = strings.ToLower(choice.FinishReason)
	m, whole := choice.Delta, false
	if m == nil && choice.Message != nil && first {
		m, whole = choice.Message, true
		d.finish = cmp.Or(d.finish, "stop")
	}
	if m == nil {
		return d
	}
	d.text = string(m.Content + m.Refusal)
	d.reasoning = string(cmp.Or(m.ReasoningContent, m.Reasoning))
	d.extra = present(m.Extra)
	for i, call := range m.ToolCalls {
		piece := callDelta{
			index: noIndex,
			id:    call.ID,
			name:  call.Function.Name,
			args:  stringOrJSON(call.Function.Arguments),
			extra: present(call.Extra),
		}
		if whole {
			piece.index = i
		} else if call.Index != nil {
			piece.index = *call.Index
		}
		d.calls = append(d.calls, piece)
	}
	return d
}
