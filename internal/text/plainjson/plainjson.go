// Package plainjson writes JSON that people, hooks and models read.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal is [json.Marshal], but leaves <, > and & as they are.
func Marshal[T any](value T) (json.RawMessage, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// Must is [Marshal] for a value that cannot fail, such as one that was decoded from JSON.
func Must[T any](value T) json.RawMessage {
	data, err := Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
