package sdk

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/abi"
)

// Host answers a guest's requests during one call. Its methods are the typed
// forms of the ops; all but Log need a grant. A failure that the host reports is a
// [*HostError]. A test can pass any function.
type Host func(abi.Request) abi.Response

// HostError is the host's answer to a request that failed.
type HostError struct {
	Code    abi.ErrorCode
	Message string
}

func (e *HostError) Error() string { return e.Message }

// Code returns the code of the [HostError] that err wraps, or "" if there is none.
func Code(err error) abi.ErrorCode {
	if e, ok := errors.AsType[*HostError](err); ok {
		return e.Code
	}
	return ""
}

// Log adds a line to the guest's log. It formats like [fmt.Sprintf].
func (h Host) Log(format string, args ...any) {
	h(abi.Request{Op: abi.OpLog, Text: fmt.Sprintf(format, args...)})
}

// GetState decodes what is stored under key into value, a pointer. If nothing
// is stored, value is left as it is.
func (h Host) GetState(key string, value any) error {
	return h.call(abi.Request{Op: abi.OpStateGet, Key: key}, value)
}

// PutState stores value under key for the rest of the session. Nil deletes it.
func (h Host) PutState(key string, value any) error {
	encoded, err := marshal(value)
	if err != nil {
		return err
	}
	return h.call(abi.Request{Op: abi.OpStatePut, Key: key, Value: encoded}, nil)
}

// Clock returns the host's time. Package time sees only a fake clock.
func (h Host) Clock() (abi.Clock, error) {
	return ask[abi.Clock](h, abi.Request{Op: abi.OpClock})
}

// Env returns the value of one of the host's environment variables.
func (h Host) Env(name string) (string, error) {
	return ask[string](h, abi.Request{Op: abi.OpEnv, Name: name})
}

// Read returns a file's text. The path is relative to the workspace, or absolute.
func (h Host) Read(path string) (string, error) {
	return ask[string](h, abi.Request{Op: abi.OpRead, Path: path})
}

// List returns the entries of a folder.
func (h Host) List(path string) ([]abi.DirEntry, error) {
	return ask[[]abi.DirEntry](h, abi.Request{Op: abi.OpList, Path: path})
}

// GitStatus returns the workspace's branch and changes. It fails with
// [abi.NotFound] if the workspace is not a repository.
func (h Host) GitStatus() (abi.GitStatus, error) {
	return ask[abi.GitStatus](h, abi.Request{Op: abi.OpGitStatus})
}

// TmuxLocation returns the pane in which the host runs. It fails with
// [abi.NotFound] outside tmux.
func (h Host) TmuxLocation() (abi.TmuxLocation, error) {
	return ask[abi.TmuxLocation](h, abi.Request{Op: abi.OpTmuxLocation})
}

// ReadSession returns a snapshot of another session. The id must be one of
// [abi.SessionsNamed] in the user's latest message.
func (h Host) ReadSession(id string) (abi.SessionSnapshot, error) {
	return ask[abi.SessionSnapshot](h, abi.Request{Op: abi.OpSessionRead, ID: id})
}

// ProposeMemory offers a text for a person to review, and returns its record's ID.
func (h Host) ProposeMemory(text string) (string, error) {
	return ask[string](h, abi.Request{Op: abi.OpMemoryPropose, Text: text})
}

// HTTPRequest is the argument of [Host.HTTP].
type HTTPRequest struct {
	Method  string
	URL     string
	Headers map[string]string
	Body    string
}

// HTTP makes a request, following redirects. A status such as 404 is not an
// error. Hooks cannot use it.
func (h Host) HTTP(r HTTPRequest) (abi.HTTPResponse, error) {
	return ask[abi.HTTPResponse](h, abi.Request{Op: abi.OpHTTP, Method: r.Method, URL: r.URL, Headers: r.Headers, Body: r.Body})
}

// Tool calls one of the session's tools through the gate, with args encoded as
// JSON. Hooks cannot use it.
func (h Host) Tool(name string, args any) (abi.ToolResult, error) {
	encoded, err := marshal(args)
	if err != nil {
		return abi.ToolResult{}, err
	}
	return ask[abi.ToolResult](h, abi.Request{Op: abi.OpTool, Name: name, Args: encoded})
}

// call makes a request, and decodes its value into result unless either is null.
func (h Host) call(request abi.Request, result any) error {
	response := h(request)
	if response.Error != "" {
		return &HostError{Code: response.Code, Message: response.Error}
	}
	if result == nil || len(response.OK) == 0 || string(response.OK) == "null" {
		return nil
	}
	if err := unmarshal(response.OK, result); err != nil {
		return fmt.Errorf("reading the value of %s: %w", request.Op, err)
	}
	return nil
}

func ask[T any](h Host, request abi.Request) (T, error) {
	var result T
	err := h.call(request, &result)
	return result, err
}

// hostOver returns the Host that lies behind an exchange of JSON.
func hostOver(exchange func(request []byte) (response []byte)) Host {
	return func(request abi.Request) (response abi.Response) {
		encoded, err := marshal(request)
		if err == nil {
			err = unmarshal(exchange(encoded), &response)
		}
		if err != nil {
			return abi.Response{Error: fmt.Sprintf("%s: %v", request.Op, err)}
		}
		return response
	}
}
