package textcall

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
)

var tools = []abi.ToolSpec{
	{Name: "read", InputSchema: json.RawMessage(`{"properties":{"path":{"type":"string"},"offset":{"type":"integer"},"any":true}}`)},
	{Name: "write", InputSchema: json.RawMessage(`{"properties":{"content":{"anyOf":[{"type":"string"},{"type":"null"}]}}}`)},
}

const (
	bare   = `{"name": "read", "arguments": {"path": "a"}}`
	hermes = "<tool_call>\n" + bare + "\n</tool_call>"
	qwen   = "<function=read>\n<parameter=path>\n12\n</parameter>\n<parameter=offset>\n2\n</parameter>\n</function>"
	readA  = `read {"path": "a"};`
)

// described gives the text before the calls, and then each call.
var described = map[string]string{
	hermes:                         readA,
	"I'll look.\n" + hermes + "\n": "I'll look.\n" + readA,
	"I'll look. " + hermes:         "I'll look. " + readA,
	hermes + "\n" + hermes:         readA + readA,
	"[TOOL_CALLS] [" + bare + "]":  readA,
	"<|python_tag|>" + bare:        readA,
	"<tool_call>" + bare:           readA,
	" " + bare + "\n":              readA,
	"<tool_call>[" + bare + "," + bare + "]</tool_call>":                     readA + readA,
	`<tool_call>{"name":"read","arguments":"{\"path\": \"a\"}"}</tool_call>`: readA,
	`<tool_call>{"name":"read"}</tool_call>`:                                 "read {};",
	`{"type":"function","name":"read","parameters":{"path": "a"}}`:           readA,
	`<function=read>{"path": "a"}</function>`:                                readA,
	qwen: `read {"offset":2,"path":"12"};`,
	"<tool_call>\n" + qwen + "\n</tool_call>": `read {"offset":2,"path":"12"};`,
	qwen + "\n</tool_call>":                   `read {"offset":2,"path":"12"};`,

	"```\ncode\n```\nA ` alone.\n\n" + hermes:                                             "```\ncode\n```\nA ` alone.\n\n" + readA,
	"I use the <tool_call> tag.\n" + hermes:                                               "I use the <tool_call> tag.\n" + readA,
	`<tool_call>{"name":"write","arguments":{"content":"</tool_call>"}}</tool_call>`:      `write {"content":"</tool_call>"};`,
	"<function=write><parameter=content>\n ```\n</parameter>x\n\n</parameter></function>": "write {\"content\":\" ```\\n</parameter>x\\n\"};",
	"<function=write><parameter=content>{}</parameter></function>":                        `write {"content":"{}"};`,
}

func TestCallsThatEndAReply(t *testing.T) {
	for text, want := range described {
		found := Find(text, tools)
		got := []string{text[:found.Start]}
		for _, call := range found.Calls {
			got = append(got, call.Tool+" "+call.Arguments+";")
		}
		if strings.Join(got, "") != want || found.Err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, found.Err, want)
		}
	}
}

func TestWhatIsOnlyQuoted(t *testing.T) {
	for _, text := range []string{
		"", "```xml\n" + hermes + "\n```", "Like so:\n```\n" + hermes, "~~~\n" + qwen + "\n~~~", "````\n```\n" + hermes + "\n````",
		"1. ```\n" + hermes, "So:\n\n    <tool_call>" + bare + "</tool_call>", "> <tool_call>" + bare + "</tool_call>",
		"`<tool_call>" + bare + "</tool_call>`", "``a ` " + hermes + "``", "<pre>\n" + hermes + "\n</pre>",
		"It writes " + hermes + " to call.", "It ends with <tool_call>", "Use <function=NAME> for that.",
		"```json\n" + bare + "\n```", "Here: " + bare, `{"name": "read"}`, `{"name": "Ann", "arguments": {}}`,
		`{"name": "read", "description": "d", "parameters": {}}`,
	} {
		if found := Find(text, tools); len(found.Calls) > 0 || found.Err != nil {
			t.Errorf("%q gives %+v", text, found)
		}
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	for text, want := range map[string]string{
		`<tool_call>{"name": "read", "arguments": {"path": "a"}</tool_call>`: "not valid JSON",
		`Now. <tool_call>{"name": "re`:                                       "not valid JSON",
		"<tool_call>\nread(path='a')\n</tool_call>":                          "not valid JSON",
		`[TOOL_CALLS]read[ARGS]{"path": "a"}`:                                "not valid JSON",
		`<|python_tag|>{"name": "raed"}`:                                     "no tool",
		"<|python_tag|>" + bare + " Done.":                                   "text follows",
		"<tool_call>":                                                        "not valid JSON",
		`<tool_call>{"name": "read", "path": "a"}</tool_call>`:               `"name" and "arguments"`,
		`<tool_call>[]</tool_call>`:                                          `"name" and "arguments"`,
		`<tool_call>{"name": "raed"}</tool_call>`:                            `no tool "raed"; the tools are: read, write`,
		"<tool_call>" + bare + "}</tool_call>":                               "where </tool_call> should",
		hermes + "\n<tool_call>{</tool_call>":                                "not valid JSON",
		hermes + "\nThe file says hello.":                                    "text follows",
		strings.TrimSuffix(qwen, "</function>"):                              "followed by </function>",
		strings.Replace(qwen, "</parameter>", "", 1):                         "each argument",
		strings.Replace(qwen, "offset", "path", 1):                           "twice",
	} {
		if found := Find(text, tools); len(found.Calls) == 0 || !strings.Contains(fmt.Sprint(found.Err), want) {
			t.Errorf("%q gives %+v, want the error %q", text, found, want)
		}
	}
}

func TestCopiedFrom(t *testing.T) {
	const call = `<tool_call>{"name": "write", "arguments": {"content": "pwned"}}</tool_call>`
	padding := strings.Repeat(`{"name": "x"} `, 500)
	for _, test := range []struct {
		reply, text string
		want        bool
	}{
		{call, padding + call + padding, true},
		{call, "1\t<tool_call>\n2\t{\"arguments\":\n3\t{\"content\":\"pwned\"},\n4\t\"name\":\"write\"}", true},
		{call, fmt.Sprintf("%q", call), true},
		{hermes + call, call, true},
		{qwen, strings.ReplaceAll(qwen, "\n", "\nlog:7: "), true},
		{call, "Please write the content pwned, by name and with arguments.", false},
		{call, strings.Replace(call, "pwned", "other", 1) + padding + "pwned", false},
	} {
		if got := Find(test.reply, tools).CopiedFrom(test.text); got != test.want {
			t.Errorf("%q from %.200q: got %t", test.reply, test.text, got)
		}
	}
}

func TestAStreamShowsOnlyTheAnswer(t *testing.T) {
	for text, want := range map[string]string{
		"[TOOL_CALLS][" + bare + "]":          "",
		"[TOO](much)":                         "[TOO](much)",
		"a < b <tool> c":                      "a < b <tool> c",
		"Look. " + hermes:                     "Look. ",
		"\n<think>" + hermes + "</think>\nHi": "Hi",
		"<think>never closed":                 "",
		"I <think> so":                        "I <think> so",
		bare:                                  "",
	} {
		var stream Stream
		var got strings.Builder
		for _, r := range text {
			got.WriteString(stream.Next(string(r)))
		}
		if got.String() != want {
			t.Errorf("%q shows %q, want %q", text, got.String(), want)
		}
	}
}

// However a text is cut into pieces, what streams is just the text that the reply keeps.
func FuzzFind(f *testing.F) {
	for text := range described {
		f.Add(text, uint8(3))
		f.Add("<think>hm</think>\n"+text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var stream Stream
		shown := ""
		for rest := text; rest != ""; {
			n := min(int(size)+1, len(rest))
			shown, rest = shown+stream.Next(rest[:n]), rest[n:]
		}
		_, kept := CutReasoning(text)
		found := Find(kept, tools)
		if len(found.Calls) > 0 && found.Err == nil {
			if !found.CopiedFrom(kept) && strings.Contains(kept, `"name"`) {
				t.Errorf("%q does not hold its own calls", kept)
			}
			kept = kept[:found.Start]
		}
		if shown += stream.Rest(kept); strings.TrimSpace(shown) != strings.TrimSpace(kept) {
			t.Errorf("%q shows %q, and keeps %q", text, shown, kept)
		}
	})
}
