package sdk

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk/internal/fastjson"
)

// unmarshal is [json.Unmarshal] for what the host writes, with a short cut for
// the values that are frequent or long. The short cut gives up at any key that
// it does not know, so a new field in package abi works without it.
func unmarshal(data []byte, value any) error {
	r := fastjson.NewReader(string(data))
	switch value := value.(type) {
	case *string:
		*value = r.Text()
	case *abi.Hook:
		readHook(r, value)
	case *abi.Response:
		readResponse(r, value)
	case *abi.HTTPResponse:
		readHTTPResponse(r, value)
	}
	if r.Done() {
		return nil
	}
	return json.Unmarshal(data, value)
}

func readHook(r *fastjson.Reader, h *abi.Hook) {
	r.Object(func(key string) {
		switch key {
		case "kind":
			r.Raw()
		case "event":
			h.Event = abi.Event(r.Text())
		case "cwd":
			h.Cwd = r.Text()
		case "agent":
			h.Agent = r.Text()
		case "turn":
			h.Turn = r.Int()
		case "step":
			h.Step = r.Int()
		case "call_id":
			h.CallID = r.Text()
		case "caller":
			h.Caller = r.Text()
		case "tool":
			h.Tool = r.Text()
		case "args":
			h.Args = json.RawMessage(r.Raw())
		case "effects":
			r.Array(func() { h.Effects = append(h.Effects, readEffect(r)) })
		case "recheck":
			h.Recheck = r.Bool()
		case "observed":
			h.Observed = r.Bool()
		case "checkpointed":
			h.Checkpointed = r.Bool()
		case "confined":
			h.Confined = r.Bool()
		case "is_error":
			h.IsError = r.Bool()
		case "text":
			h.Text = r.Text()
		case "source":
			h.Source = r.Text()
		case "reason":
			h.Reason = r.Text()
		default:
			r.Fail()
		}
	})
}

func readEffect(r *fastjson.Reader) (e abi.Effect) {
	r.Object(func(key string) {
		switch key {
		case "kind":
			e.Kind = abi.EffectKind(r.Text())
		case "path":
			e.Path = r.Text()
		case "argv":
			r.Array(func() { e.Argv = append(e.Argv, r.Text()) })
		case "unknown":
			r.Array(func() { e.Unknown = append(e.Unknown, r.Int()) })
		case "method":
			e.Method = r.Text()
		case "url":
			e.URL = r.Text()
		case "process":
			e.Process = r.Bool()
		default:
			r.Fail()
		}
	})
	return e
}

func readResponse(r *fastjson.Reader, response *abi.Response) {
	r.Object(func(key string) {
		switch key {
		case "ok":
			response.OK = json.RawMessage(r.Raw())
		case "error":
			response.Error = r.Text()
		case "code":
			response.Code = abi.ErrorCode(r.Text())
		default:
			r.Fail()
		}
	})
}

func readHTTPResponse(r *fastjson.Reader, response *abi.HTTPResponse) {
	r.Object(func(key string) {
		switch key {
		case "status":
			response.Status = r.Int()
		case "url":
			response.URL = r.Text()
		case "headers":
			response.Headers = map[string]string{}
			r.Object(func(name string) { response.Headers[name] = r.Text() })
		case "body":
			response.Body = r.Text()
		case "truncated":
			response.Truncated = r.Bool()
		default:
			r.Fail()
		}
	})
}

// marshal leaves <, > and & as they are: escaped, each would take six bytes of
// the output limit.
func marshal(value any) ([]byte, error) {
	if decision, ok := value.(abi.Decision); ok {
		return marshalDecision(decision)
	}
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

func marshalDecision(d abi.Decision) ([]byte, error) {
	out := fastjson.AppendText([]byte(`{"action":`), string(d.Action))
	if len(d.Args) > 0 {
		if !json.Valid(d.Args) {
			return nil, errors.New("the rewritten arguments are not JSON")
		}
		out = append(append(out, `,"args":`...), d.Args...)
	}
	if d.Text != nil {
		out = fastjson.AppendText(append(out, `,"text":`...), *d.Text)
	}
	if d.Reason != "" {
		out = fastjson.AppendText(append(out, `,"reason":`...), d.Reason)
	}
	return append(out, '}'), nil
}
