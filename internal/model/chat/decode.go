package chat

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/internal/model/dialect"
)

// chunk is one event of a stream, or a whole completion. It has go-openai's types
// wherever those take all that servers send. The other fields are extensions, or
// come in forms that the library refuses, such as text in parts and a count of 5.0.
type chunk struct {
	Choices []struct {
		Delta        *message            `json:"delta"`
		Message      *message            `json:"message"`
		FinishReason openai.FinishReason `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Prompt     float64 `json:"prompt_tokens"`
		Completion float64 `json:"completion_tokens"`
		CacheHit   float64 `json:"prompt_cache_hit_tokens"`
		Details    struct {
			Cached float64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error  json.RawMessage `json:"error"`
	Object string          `json:"object"`
}

type message struct {
	Content          dialect.LooseText `json:"content"`
	Refusal          dialect.LooseText `json:"refusal"`
	ReasoningContent dialect.LooseText `json:"reasoning_content"`
	Reasoning        dialect.LooseText `json:"reasoning"`
	Extra            json.RawMessage   `json:"extra_content"`
	ToolCalls        []struct {
		openai.ToolCall
		Function struct {
			openai.FunctionCall
			Arguments json.RawMessage `json:"arguments"`
		} `json:"function"`
		Extra json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
}

// decoder notes whether any of the reply has come.
type decoder struct{ begun bool }

func (r *decoder) Decode(data []byte) (dialect.Delta, error) {
	var c chunk
	err := json.Unmarshal(data, &c)
	d := c.delta(!r.begun)
	r.begun = r.begun || d.Text != "" || d.Reasoning != "" || d.Extra != nil || d.Calls != nil || d.Finish != ""
	switch {
	case dialect.Present(c.Error) != nil || c.Object == "error":
		return d, dialect.ServerError(data)
	case err != nil:
		return d, err
	}
	reason, _, _ := strings.Cut(d.Finish, ":") // Gemini writes "content_filter: RECITATION".
	switch openai.FinishReason(reason) {
	case "error", "abort", "network_error", "insufficient_system_resource", "malformed_function_call", "function_call_filter":
		return d, dialect.BrokenReply("finish_reason " + d.Finish)
	case "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		d.Finish = dialect.CutOff
	case openai.FinishReasonContentFilter, "content_filtered", "guardrail_intervened", "refusal", "safety", "sensitive",
		"recitation", "blocklist", "prohibited_content", "spii":
		d.Finish = dialect.Filtered
	}
	return d, nil
}

// delta returns what the chunk adds. A whole message counts only as the first
// thing in a reply: later, it repeats the deltas before it.
func (c chunk) delta(first bool) dialect.Delta {
	u := c.Usage
	d := dialect.Delta{Usage: dialect.Usage(u.Prompt, cmp.Or(u.Details.Cached, u.CacheHit), u.Completion)}
	if len(c.Choices) == 0 {
		return d
	}
	choice := c.Choices[0]
	d.Finish = strings.ToLower(string(choice.FinishReason))
	m, whole := choice.Delta, false
	if m == nil && choice.Message != nil && first {
		m, whole = choice.Message, true
		d.Finish = cmp.Or(d.Finish, string(openai.FinishReasonStop))
	}
	if m == nil {
		return d
	}
	d.Text = string(m.Content + m.Refusal)
	d.Reasoning = string(cmp.Or(m.ReasoningContent, m.Reasoning))
	d.Extra = dialect.Present(m.Extra)
	for i, call := range m.ToolCalls {
		index := dialect.NoIndex
		if whole {
			index = i
		} else if call.Index != nil {
			index = *call.Index
		}
		args := dialect.StringOrJSON(call.Function.Arguments)
		d.Calls = append(d.Calls, dialect.CallDelta{Index: index, ID: call.ID, Name: call.Function.Name, Args: args, Extra: dialect.Present(call.Extra)})
	}
	return d
}
