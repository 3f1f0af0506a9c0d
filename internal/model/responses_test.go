package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

const (
	thought  = `{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"abc","future":1}`
	said     = `{"type":"message","id":"msg","phase":"commentary","content":[{"type":"output_text","text":"hi"}]}`
	called   = `{"type":"function_call","id":"fc","call_id":"a","name":"ls","arguments":"{\"x\":1}"}`
	saysHi   = `{"type":"response.output_text.delta","delta":"hi"}`
	argument = `{"type":"response.function_call_arguments.delta","delta":"{"}`
)

func added(item string) string { return `{"type":"response.output_item.added","item":` + item + `}` }
func whole(item string) string { return `{"type":"response.output_item.done","item":` + item + `}` }

func completed(items ...string) string {
	return `{"type":"response.completed","response":{"error":null,"output":[` + strings.Join(items, ",") + `]}}`
}

func incomplete(reason string, items ...string) string {
	return fmt.Sprintf(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":%q},"output":[%s]}}`, reason, strings.Join(items, ","))
}

func failed(code string) string {
	return `{"type":"response.failed","response":{"instructions":"Mind the maximum context length.","error":{"code":"` + code + `","message":"no"}}}`
}

func readResponse(t *testing.T, stream string, w Watcher) (event.AssistantMessage, error) {
	return answering(strings.NewReader(stream)).Generate(t.Context(), requestFor(t, "responses"), w)
}

// outline gives a reply's finish reason, text and calls, and the items that go back.
func outline(m event.AssistantMessage) string {
	parts := []string{m.FinishReason, m.Text}
	for _, call := range m.Calls {
		parts = append(parts, call.ID+":"+call.Tool+call.Arguments)
	}
	for _, item := range m.Items {
		parts = append(parts, "<"+cmp.Or(item.ID, "reasoning")+">")
	}
	return strings.Join(parts, " ")
}

var responseStreams = map[string]struct{ stream, want string }{
	"items, and all again": {
		events(added(thought), whole(thought), added(said), saysHi, whole(said), added(called), argument, whole(called), completed(thought, said, called)),
		`tool_calls hi a:ls{"x":1} <reasoning> <msg> <fc>`,
	},
	"an empty output at the end": {events(saysHi, whole(said), whole(called), completed()), `tool_calls hi a:ls{"x":1} <msg> <fc>`},
	"only the end":               {events(completed(said, called)), `tool_calls hi a:ls{"x":1} <msg> <fc>`},
	"only deltas":                {events(saysHi, completed(), done), "stop hi"},
	"the end twice":              {events(completed(called), completed(called)), `tool_calls  a:ls{"x":1} <fc>`},
	"unknown events":             {events(`{"type":"keepalive"}`, `{"type":"response.new","delta":{}}`, completed(said)), "stop hi <msg>"},
	"not streamed":               {`{"object":"response","status":"completed","error":null,"output":[` + said + `]}`, "stop hi <msg>"},
	"two messages":               {events(added(said), saysHi, added(said), saysHi, completed(said, thought, said)), "stop hi\n\nhi <msg> <reasoning> <msg>"},
	"two calls with one id":      {events(completed(called, called)), `tool_calls  a:ls{"x":1} a:ls{"x":1} <fc> <fc>`},
	"a refusal":                  {events(completed(`{"type":"message","id":"m","content":[{"type":"refusal","refusal":"no"}]}`)), "stop no <m>"},
	"reasoning in the clear":     {events(completed(`{"type":"reasoning","content":[{"text":"hm"}],"encrypted_content":""}`, said)), "stop hi <reasoning> <msg>"},
	"reasoning by its id alone":  {events(completed(`{"type":"reasoning","id":"rs","encrypted_content":null}`, called)), `tool_calls  a:ls{"x":1}`},
	"reasoning and nothing else": {events(completed(thought)), "stop "},
	"an unknown item":            {events(completed(thought, `{"type":"web_search_call"}`, said)), "stop hi"},
	"cut off":                    {events(incomplete("max_output_tokens", thought, called)), `length  a:ls{"x":1}`},
	"cut off, for a new reason":  {events(added(called), incomplete("new")), "length "},
	"an item cut off":            {events(completed(`{"type":"function_call","status":"incomplete","name":"ls"}`)), "length  :ls{}"},
	"filtered":                   {events(saysHi, incomplete("content_filter", said, called)), "content_filter hi"},
}

func TestResponseStreams(t *testing.T) {
	for name, test := range responseStreams {
		var shown string
		reply, err := readResponse(t, test.stream, Watcher{Text: func(s string) { shown += s }})
		if got := outline(reply); err != nil || got != test.want || shown != reply.Text {
			t.Errorf("%s: got %q, %v, and was shown %q; want %q", name, got, err, shown, test.want)
		}
	}
}

func TestAResponseKeepsItsItemsAndItsUsage(t *testing.T) {
	end := `{"type":"response.completed","response":{"usage":{"input_tokens":9,"output_tokens":2,"input_tokens_details":{"cached_tokens":4}}}}`
	got, err := readResponse(t, events(`{"type":"response.reasoning_summary_text.delta","delta":"hm"}`, whole(thought), whole(said), end), Watcher{})
	want := event.AssistantMessage{
		Text: "hi", Reasoning: "hm", FinishReason: "stop", Usage: event.Usage{Input: 9, Cached: 4, Output: 2},
		Items: []event.ReplyItem{{Reasoning: json.RawMessage(thought)}, {ID: "msg", Text: "hi", Phase: "commentary"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

var responseFailures = map[string]failureCase{
	"failed":             {reply: modeltest.Reply{Body: events(saysHi, failed("server_error"))}, retried: true, want: "reported an error: no"},
	"rate limited":       {reply: modeltest.Reply{Body: events(failed("rate_limit_exceeded"))}, retried: true},
	"a refused prompt":   {reply: modeltest.Reply{Body: events(failed("invalid_prompt"))}},
	"failed to overflow": {reply: modeltest.Reply{Body: events(failed("context_length_exceeded"))}, is: ErrOverflow},
	"an error's event":   {reply: modeltest.Reply{Body: "event: error\n" + events(`{"type":"error","error":{"code":"insufficient_quota"}}`)}, want: "no quota"},
	"a flat error":       {reply: modeltest.Reply{Body: events(`{"type":"error","code":400,"message":"bad"}`)}, want: ": bad"},
	"a call left open":   {reply: modeltest.Reply{Body: events(added(called), argument, completed())}, retried: true, want: "never ended"},
	"still queued":       {reply: modeltest.Reply{Body: `{"object":"response","status":"queued","error":null}`}, retried: true, want: "status queued"},
	"no such API":        {reply: modeltest.Reply{Status: 404}, want: `set api = "chat"`},
	"does not reason":    {reply: modeltest.Reply{Status: 400, Body: "Encrypted content is not supported with this model."}, want: "include = []"},
	"another account":    {reply: modeltest.Reply{Status: 400, Body: `{"error":{"code":"invalid_encrypted_content"}}`}, want: "another account"},
	"limit too low":      {reply: modeltest.Reply{Status: 400, Body: "Invalid 'max_output_tokens'"}, want: "check max_output_tokens"},
}

func TestATruncatedResponseIsNeverAReply(t *testing.T) {
	stream := events(saysHi, whole(called), completed(called))
	for n := range len(strings.TrimSpace(stream)) {
		reply, err := readResponse(t, stream[:n], Watcher{})
		if f, ok := errors.AsType[*failure](err); !ok || !f.retryable || len(reply.Calls) > 0 {
			t.Fatalf("%q gave %+v, %v; want an error that is retried", stream[:n], reply, err)
		}
	}
}

func TestAResponseThatNeverEndsIsBounded(t *testing.T) {
	long := strings.Repeat("a", 16<<10)
	for _, body := range []io.Reader{
		&endless{text: events(strings.Replace(saysHi, "hi", long, 1))},
		&endless{text: events(strings.Replace(argument, `"{"`, `"`+long+`"`, 1))},
		&endless{text: events(whole(`{"id":"` + long + `"}`))},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := answering(body).Generate(t.Context(), requestFor(t, "responses"), Watcher{})
			wantError(t, err, "too large, or never ends")
		})
	}
}

func TestResponseStalls(t *testing.T) {
	const timeout, interval = 10 * time.Second, 7 * time.Second
	for _, test := range []struct {
		repeated string
		stalls   bool
		took     time.Duration
	}{
		{`{"type":"response.in_progress"}`, true, keepAliveFactor * timeout},
		{argument, false, 21*interval + usageWait},
		{added(thought), false, 21*interval + usageWait},
	} {
		synctest.Test(t, func(t *testing.T) {
			parts, start := strings.SplitAfter(strings.Repeat(events(test.repeated), 20)+events(completed()), "\n\n"), time.Now()
			_, err := inMemory(config{StallTimeout: timeout}, func(r *http.Request) (*http.Response, error) {
				return ok(&paced{ctx: r.Context(), interval: interval, parts: parts[:21]})
			}).Generate(t.Context(), requestFor(t, "responses"), Watcher{})
			if (err != nil) != test.stalls || time.Since(start) != test.took {
				t.Errorf("%s: got %v after %s", test.repeated, err, time.Since(start))
			}
		})
	}
}
