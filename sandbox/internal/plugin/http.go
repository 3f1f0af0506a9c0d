package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	extism "github.com/extism/go-sdk"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/sandbox/internal/call"
)

// httpRequest turns Extism's request into one to the host. Extism has no way
// to tell a plugin that a request failed, so that ends the call.
func (in *Instance) httpRequest(stack []uint64) {
	response, err := fetch(in.call, in.take(stack[0]), in.take(stack[1]))
	if err != nil {
		in.call.Stop(fmt.Errorf("its HTTP request failed: %w", err))
	}
	in.status, in.headers = response.Status, response.Headers
	stack[0] = in.put([]byte(response.Body))
}

func fetch(c *call.Call, head, body []byte) (response abi.HTTPResponse, err error) {
	if int64(len(head)+len(body)) > c.Limits.Output {
		return response, call.TooLarge("output", c.Limits.Output)
	}
	var asked extism.HttpRequest
	if err := json.Unmarshal(head, &asked); err != nil {
		return response, err
	}
	if !utf8.Valid(body) {
		return response, errors.New("the body is not UTF-8 text")
	}
	request, err := json.Marshal(abi.Request{
		Op: abi.OpHTTP, Method: strings.ToUpper(cmp.Or(asked.Method, "GET")),
		URL: asked.Url, Headers: asked.Headers, Body: string(body),
	})
	if err != nil {
		return response, err
	}
	var reply abi.Response
	if err := json.Unmarshal(c.Request(request), &reply); err != nil {
		return response, err
	}
	if reply.Error != "" {
		return response, errors.New(reply.Error)
	}
	err = json.Unmarshal(reply.OK, &response)
	if err == nil && response.Truncated {
		err = errors.New("the response is longer than the host accepts")
	}
	return response, err
}

func (in *Instance) httpHeaders(stack []uint64) {
	stack[0] = 0
	if len(in.headers) > 0 {
		text, _ := json.Marshal(in.headers) // strings always encode
		stack[0] = in.put(text)
	}
}
