package dialect

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// This file reads values that servers write in more than one way.

// Usage keeps the counts in range, so that no negative count can refill a budget.
func Usage(input, cached, output float64) event.Usage {
	count := func(n float64) int { return int(min(max(n, 0), math.MaxInt32)) }
	return event.Usage{Input: count(input), Cached: count(min(cached, input)), Output: count(output)}
}

// LooseText is text written as a string, or as a list of parts. Any other value
// holds no text.
type LooseText string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *LooseText) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(t))
	case '[':
		var parts []struct {
			Text    string `json:"text"`
			Refusal string `json:"refusal"`
		}
		err := json.Unmarshal(data, &parts)
		var text strings.Builder
		for _, part := range parts {
			text.WriteString(part.Text + part.Refusal)
		}
		*t = LooseText(text.String())
		return err
	}
	return nil
}

// StringOrJSON returns a JSON string's text, "" for null, and any other value
// as it is written.
func StringOrJSON(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return strings.ToValidUTF8(string(value), "\ufffd")
}

// Present returns a value in valid UTF-8, or nil if it is empty, null or false.
func Present(value json.RawMessage) json.RawMessage {
	switch string(value) {
	case "", "null", "false", "{}", `""`:
		return nil
	}
	return bytes.ToValidUTF8(value, []byte("\ufffd"))
}
