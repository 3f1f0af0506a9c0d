package secrets_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/sdk/sdktest"
)

func call(tool, args string, effects ...abi.Effect) abi.Hook {
	return abi.Hook{Event: abi.PreToolUse, Tool: tool, Args: json.RawMessage(args), Effects: effects}
}

func command(line string) abi.Effect { return abi.Effect{Kind: abi.Shell, Argv: strings.Fields(line)} }

func connection(method, url string) abi.Hook {
	event := call("http", `{"method":"`+method+`","url":"`+url+`"}`, abi.Effect{Kind: abi.HTTP, Method: method, URL: url, Process: true})
	event.Caller = "shell"
	return event
}

var (
	write      = abi.Effect{Kind: abi.Write, Path: "a.txt"}
	unconfined = abi.Effect{Kind: abi.Unconfined, Argv: []string{"curl"}}
)

func TestCalls(t *testing.T) {
	guest := load(t, "")
	key := keys["github-token"]
	for _, c := range []struct {
		name   string
		call   abi.Hook
		action abi.Action
		reason string
	}{
		{"clean exit", call("shell", `{"command":"go test ./...","n":1e999}`, unconfined), abi.ActionContinue, ""},
		{"fixture", call("write", `{"content":"password = 'hunter2hunter2'"}`, write), abi.ActionContinue, ""},
		{"confined command", call("shell", `{"command":"run `+key+`"}`, command("run")), abi.ActionContinue, ""},
		{"script", call("program", `{"source":"write('`+key+`')"}`), abi.ActionContinue, ""},
		{"unconfined command", call("shell", `{"command":"curl -H 'token `+key+`'"}`, command("curl"), unconfined), abi.ActionAsk, "github-token"},
		{"request", call("http", `{"url":"https://h/`+key+`"}`, abi.Effect{Kind: abi.HTTP}), abi.ActionAsk, "github-token"},
		{"connection", connection("CONNECT", "https://token.example.com:8443"), abi.ActionContinue, ""},
		{"connection to a database", connection("CONNECT", "tcp://localhost:5432"), abi.ActionContinue, ""},
		{"download", connection("GET", "https://packages.example.com/jsonwebtoken/-/jsonwebtoken-9.0.2.tgz"), abi.ActionContinue, ""},
		{"key in a command's path", connection("GET", "https://h/"+key), abi.ActionAsk, "github-token"},
		{"job with a port", call("shell", `{"command":"run `+key+`"}`, command("run"), abi.Effect{Kind: abi.Port}), abi.ActionContinue, ""},
		{"unknown effect", call("x", `{"a":"`+key+`"}`, abi.Effect{Kind: "mail"}), abi.ActionAsk, "github-token"},
		{"escaped key", call("mcp__a__b", `{"a":[{"b":"\u0067`+key[1:]+`"}]}`), abi.ActionAsk, "github-token"},
		{"key as a name", call("mcp__a__b", `{"a":{"`+key+`":1}}`), abi.ActionAsk, "github-token"},
		{"named argument", call("login", `{"password":"hunter2hunter2"}`), abi.ActionAsk, "password"},

		{"marker written", call("write", `{"content":"A=[REDACTED:token]"}`, write), abi.ActionBlock, "[REDACTED:token] stands for"},
		{"marker added", call("edit", `{"old_text":"A=","new_text":"A=[REDACTED:token]"}`, write), abi.ActionBlock, "stands for"},
		{"marker exchanged", call("edit", `{"old_text":"[REDACTED:jwt]","new_text":"[REDACTED:token]"}`, write), abi.ActionBlock, "stands for"},
		{"marker through sed", call("shell", `{"command":"sed -i s/a/[REDACTED:token]/ f"}`, command("sed -i")), abi.ActionBlock, "stands for"},
		{"marker redirected", call("shell", `{"command":"echo [REDACTED:token] >f"}`, command("echo"), write), abi.ActionBlock, "stands for"},
		{"the host's marker", call("write", `{"content":"A=[REDACTED:DB_URL_2]"}`, write), abi.ActionAsk, "[REDACTED:DB_URL_2] stands for"},
		{"marker to a server", call("mcp__fs__write_file", `{"content":"[REDACTED:token]"}`), abi.ActionAsk, "stands for"},
		{"marker carried over", call("edit", `{"old_text":"a [REDACTED:token]","new_text":"b [REDACTED:token]"}`, write), abi.ActionContinue, ""},
		{"marker replaced", call("edit", `{"old_text":"[REDACTED:token]","new_text":"env.TOKEN"}`, write), abi.ActionContinue, ""},
		{"marker searched for", call("shell", `{"command":"grep -F [REDACTED:token] f"}`, command("grep -F")), abi.ActionContinue, ""},
	} {
		got, err := guest.Decide(new(sdktest.Stub).Host(), c.call)
		if err != nil || got.Action != c.action || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: got %+v, %v", c.name, got, err)
		}
		if strings.Contains(got.Reason, key[4:12]) || strings.Contains(got.Reason, "hunter2") {
			t.Errorf("%s: the reason quotes the secret: %s", c.name, got.Reason)
		}
	}
}

func TestTheModelSeesWhatItWrote(t *testing.T) {
	guest := load(t, "")
	session := new(sdktest.Stub).Host()
	pem := func(separator string, lengths ...int) string {
		lines := []string{"-----BEGIN PRIVATE" + " KEY-----"}
		for _, n := range lengths {
			lines = append(lines, random(alnum, n))
		}
		return strings.Join(append(lines, "-----END PRIVATE"+" KEY-----"), separator)
	}
	for _, made := range []abi.Hook{
		call("write", `{"content":"password = 'hunter2hunter2'\n`+pem(`\n`, 64, 65, 10)+`"}`, write),
		call("edit", `{"old_text":"hunter2hunter2","new_text":"hunter3hunter3"}`, write),
	} {
		_, err := guest.Decide(session, made)
		if err != nil {
			t.Fatal(err)
		}
	}
	for text, shown := range map[string]bool{
		"password = 'hunter2hunter2'": true, "DB_PASSWORD=hunter3hunter3": true, pem("\n12\t", 64, 65, 10): true,
		"password = 'hunter4hunter4'": false, pem("\n", 64, 66, 10): false,
	} {
		got := redactIn(session, guest, text)
		if (got == text) != shown {
			t.Errorf("%q became %q", text, got)
		}
	}
	got, err := guest.Decide(session, call("mcp__a__b", `{"password":"hunter2hunter2"}`))
	if err != nil || got.Action != abi.ActionAsk {
		t.Errorf("at an exit: got %+v, %v", got, err)
	}
}

func TestWhatOthersWroteStaysRedacted(t *testing.T) {
	guest := load(t, "")
	key := keys["github-token"]
	byModel := call("write", `{"content":"`+key+`"}`, write)
	byProgram, byHook := byModel, byModel
	byProgram.Caller = "program"
	byHook.Recheck = true
	noGrant := func(abi.Request) abi.Response { return abi.Response{Error: "no grant", Code: abi.Refused} }
	for name, c := range map[string]struct {
		call    abi.Hook
		session sdk.Host
	}{
		"a program": {byProgram, new(sdktest.Stub).Host()},
		"a hook":    {byHook, new(sdktest.Stub).Host()},
		"no state":  {byModel, noGrant},
	} {
		got, err := guest.Decide(c.session, c.call)
		if err != nil || got.Action != abi.ActionContinue || redactIn(c.session, guest, key) == key {
			t.Errorf("%s: got %+v, %v, or the key was shown", name, got, err)
		}
	}
}

func TestAnObservedCallIsNotJudgedAgain(t *testing.T) {
	guest, session := load(t, ""), new(sdktest.Stub).Host()
	key := keys["github-token"]
	for _, event := range []abi.Hook{
		call("mcp__a__b", `{"a":"`+key+`"}`),
		call("mcp__a__b", `{"a":"`+key+`"}`, write),
		call("mcp__a__b", `{"a":"[REDACTED:token]"}`, write),
	} {
		event.Observed = true
		if got, err := guest.Decide(session, event); err != nil || got.Action != abi.ActionContinue {
			t.Errorf("%s: got %+v, %v", event.Args, got, err)
		}
	}
	if redactIn(session, guest, key) == key {
		t.Error("the key is now taken for the model's own")
	}
}
