package event

import (
	"encoding/json"

	"github.com/bridle/bridle/abi"
)

// RequestHeader holds all of a request but its messages. It is journaled
// whenever it changes.
type RequestHeader struct {
	// Encoding is the version of the rules that turn events into a request.
	Encoding int `json:"encoding"`
	// API is "responses", or empty for chat completions.
	API   string `json:"api,omitempty"`
	Model string `json:"model"`
	// Endpoint is the server's base URL. A scripted model has none.
	Endpoint string `json:"endpoint,omitempty"`
	Scripted bool   `json:"scripted,omitempty"`
	// Window is the recipe's context window, in tokens. It is not sent.
	Window int `json:"window,omitempty"`
	// Params are the request's further top-level fields, such as max_tokens.
	Params   map[string]json.RawMessage `json:"params,omitempty"`
	Sections []abi.Section              `json:"sections,omitempty"`
	Tools    []abi.ToolSpec             `json:"tools,omitempty"`
}

// RequestStart says that a request is about to be sent.
type RequestStart struct {
	// Digest is the SHA-256 of the request's body, in hex.
	Digest string `json:"digest"`
	Bytes  int    `json:"bytes"`
	// Summary is set if the request asks for a summary, not for the next reply.
	Summary *SummaryRequest `json:"summary,omitempty"`
}

// RequestRetry says that a request failed, and will be sent again.
type RequestRetry struct {
	// Attempt is the one that failed, from 1.
	Attempt int    `json:"attempt"`
	Error   string `json:"error"`
	WaitMS  int64  `json:"wait_ms"`
	// Reconnect says that the server had closed a kept connection, and that the
	// request goes again on a new one. That uses up none of the retries.
	Reconnect bool `json:"reconnect,omitempty"`
}

// RequestLoss says what was used by an attempt that gave no reply: its stream
// failed, or the server had cut its prompt. The text that it streamed is void.
type RequestLoss struct {
	Usage Usage `json:"usage"`
}

// AssistantMessage is one whole reply of the model.
type AssistantMessage struct {
	Text string `json:"text,omitempty"`
	// Reasoning, Extra (the reply's extra_content) and Items go back only to the
	// endpoint that gave them, through the same API.
	Reasoning string          `json:"reasoning,omitempty"`
	Extra     json.RawMessage `json:"extra,omitempty"`
	Items     []ReplyItem     `json:"items,omitempty"`
	Calls     []Call          `json:"calls,omitempty"`
	// CallText is set if the model wrote its calls as text. It is that text, which
	// followed Text.
	CallText string `json:"call_text,omitempty"`
	// FinishReason is the server's, such as "stop" or "tool_calls". It is "length" if
	// the token limit cut the reply off, and "content_filter" if a filter did. Then none
	// of its calls runs.
	FinishReason string `json:"finish_reason"`
	Usage        Usage  `json:"usage"`
	Scripted     bool   `json:"scripted,omitempty"`
}

// ReplyItem is one part of a reply from the Responses API, which wants the parts
// back in their order. It is reasoning, a message, or else the next of the calls.
type ReplyItem struct {
	// Reasoning is the whole item, as the server wrote it.
	Reasoning json.RawMessage `json:"reasoning,omitempty"`
	// Text and Phase are a message's.
	Text  string `json:"text,omitempty"`
	Phase string `json:"phase,omitempty"`
	// ID is the server's name for a message or a call.
	ID string `json:"id,omitempty"`
}

// Call is a tool call as the model wrote it.
type Call struct {
	// ID is unique in the session.
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Arguments is the model's own text, which unlike [ToolCall.Args] need not be JSON.
	Arguments string `json:"arguments"`
	// Extra is the call's extra_content, which goes back like the reply's.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// Usage counts tokens, and what they cost.
type Usage struct {
	// Input includes Cached.
	Input  int `json:"input"`
	Cached int `json:"cached,omitempty"`
	Output int `json:"output"`
	// CostUSD is zero where the recipe has no price.
	CostUSD float64 `json:"cost_usd,omitempty"`
	// Estimated says that the server gave no usage, so that Bridle counted.
	Estimated bool `json:"estimated,omitempty"`
}
