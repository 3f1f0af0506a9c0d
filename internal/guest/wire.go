package guest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/sandbox"
)

// exchange returns the handler that sends a Wasm guest one kind of message.
func exchange[In, Out any](wasm *sandbox.Guest, kind string, decode func([]byte) (Out, error)) handler[In, Out] {
	return func(ctx context.Context, v *visit, in In) (out Out, err error) {
		message, err := encode(kind, in)
		if err != nil {
			return out, err
		}
		reply, err := v.run(ctx, func(ctx context.Context, host sandbox.Host) ([]byte, error) {
			return wasm.Call(ctx, message, host)
		})
		if err != nil {
			return out, err
		}
		return decode(reply)
	}
}

// encode writes a message, which has at least one field, with its kind first.
func encode[In any](kind string, message In) ([]byte, error) {
	wire := bytes.NewBufferString(`{"kind":"` + kind + `"`)
	brace := wire.Len()
	enc := json.NewEncoder(wire)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(message); err != nil {
		return nil, err
	}
	wire.Bytes()[brace] = ','
	return bytes.TrimSpace(wire.Bytes()), nil
}

// failure is the field by which any reply reports that the guest has failed.
type failure struct {
	Error json.RawMessage `json:"error"`
}

func (f *failure) reported() error {
	if len(f.Error) == 0 || string(f.Error) == "null" {
		return nil
	}
	text := string(f.Error)
	_ = json.Unmarshal(f.Error, &text) // leaves all but a string as it is
	return errors.New(text)
}

// unmarshal reads a reply. Anything but the expected object is a failure.
func unmarshal(data []byte, reply interface{ reported() error }) error {
	data = bytes.TrimSpace(data)
	if len(data) == 0 {
		return errors.New("its reply was empty")
	}
	err := json.Unmarshal(data, reply)
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
	if data[0] != '{' || err != nil && mismatch == nil {
		return errors.New("its reply was not a JSON object")
	}
	if err := reply.reported(); err != nil || mismatch == nil {
		return err
	}
	return fmt.Errorf("its reply cannot have a JSON %s for %q", mismatch.Value, mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:])
}

func decodeManifest(data []byte) (abi.Manifest, error) {
	var reply struct {
		abi.Manifest
		failure
	}
	err := unmarshal(data, &reply)
	return reply.Manifest, err
}

func decodeDecision(data []byte) (abi.Decision, error) {
	var reply struct {
		abi.Decision
		failure
	}
	err := unmarshal(data, &reply)
	return reply.Decision, err
}

func decodeItems(data []byte) (abi.ContextReply, error) {
	var reply struct {
		abi.ContextReply
		failure
	}
	err := unmarshal(data, &reply)
	return reply.ContextReply, err
}

func decodeResult(data []byte) (abi.ToolResult, error) {
	var reply struct {
		Content *string `json:"content"`
		IsError bool    `json:"is_error"`
		failure
	}
	if err := unmarshal(data, &reply); err != nil {
		return abi.ToolResult{}, err
	}
	if reply.Content == nil {
		return abi.ToolResult{}, errors.New(`its reply has no "content"`)
	}
	return abi.ToolResult{Content: *reply.Content, IsError: reply.IsError}, nil
}
