//go:build unix

package mcp_test

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// TestMain lets the test binary play other parts: "play PART WITNESS".
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "play" {
		goleak.VerifyTestMain(m) // exits
	}
	part, address := os.Args[2], os.Args[3]
	if part == "bridle" {
		playBridle(address)
	}
	if part == "worker" {
		serve(&fake{part: part, out: os.Stdout}, address)
	}
	witness, err := net.Dial("tcp", address)
	if err != nil {
		panic(err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, witness)
		os.Exit(1) // the test is over
	}()
	f := &fake{part: part, out: os.Stdout, tell: func(news string) { fmt.Fprintln(witness, news) }}
	switch part {
	case "child", "mute":
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
		f.tell(part)
		select {}
	case "broken":
		fmt.Fprintln(os.Stderr, "the key", os.Getenv("KEY"), "is wrong")
		os.Exit(3)
	case "chatty":
		fmt.Print("Welcome!\n{\"level\":\"info\"}\n\xff\xfe\r\n\nlistening… ")
	}
	serve(f, "-")
}

// serve answers until the input ends. First it does a chore, unless that is "-", and exits if that fails.
func serve(f *fake, chore string) {
	if verb, object, ok := strings.Cut(chore, " "); ok {
		if _, err := work(verb, object); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 1<<24); lines.Scan(); {
		f.handle(lines.Bytes())
	}
	os.Exit(0)
}

// work reads or writes a file, or sends a request with the method verb through the proxy.
func work(verb, object string) (string, error) {
	switch verb {
	case "read":
		data, err := os.ReadFile(object)
		return string(data), err
	case "write":
		return "written", os.WriteFile(object, []byte("by the server"), 0o644)
	}
	proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil {
		return "", err
	}
	request, err := http.NewRequest(verb, object, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := (&http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	data, err := io.ReadAll(response.Body)
	return string(data), err
}

// identity tells processes apart. Each has the same number in its own sandbox.
var identity = rand.Text()

// fake is a server that is written without the SDK, so that it can break any rule.
type fake struct {
	part  string
	out   io.Writer
	tell  func(news string)
	grown bool
}

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor, ProtocolVersion string
		Arguments                     json.RawMessage
		Meta                          struct{ ProgressToken json.RawMessage } `json:"_meta"`
	}
}

func (f *fake) send(format string, args ...any) {
	fmt.Fprintf(f.out, `{"jsonrpc":"2.0",`+format+"}\n", args...)
}

func (f *fake) answer(r request, result string) { f.send(`"id":%s,"result":%s`, r.ID, result) }

func (f *fake) say(r request, text string) {
	quoted, _ := json.Marshal(text)
	f.answer(r, fmt.Sprintf(`{"content":[{"type":"text","text":%s}]}`, quoted))
}

func (f *fake) handle(line []byte) {
	var r request
	if err := json.Unmarshal(line, &r); err != nil {
		panic(err)
	}
	switch r.Method {
	case "initialize":
		f.answer(r, fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"fake","version":"1"}}`, r.Params.ProtocolVersion))
	case "ping":
		f.answer(r, "{}")
	case "notifications/cancelled":
		f.tell("cancelled")
	case "tools/list":
		f.answer(r, f.list(r.Params.Cursor))
	case "tools/call":
		f.call(r)
	}
}

func listing(names ...string) string {
	for i, name := range names {
		names[i] = fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`, name)
	}
	return strings.Join(names, ",")
}

func (f *fake) list(cursor string) string {
	page, _ := strconv.Atoi(cursor)
	switch {
	case f.part == "paged" && page == 2:
		return `{"tools":[` + listing("last") + `]}`
	case f.part == "paged", f.part == "vast":
		return fmt.Sprintf(`{"tools":[%s],"nextCursor":"%d"}`, listing(fmt.Sprint("a", page), fmt.Sprint("b", page)), page+1)
	case f.part == "endless":
		return `{"tools":[],"nextCursor":"again"}`
	case f.part == "odd":
		return `{"tools":[` + listing("echo", "echo", "a.b", "a/b", "", strings.Repeat("long", 30)) + `,null,{"name":"bare"},` +
			`{"name":"array","inputSchema":{"type":"object","properties":{"list":{"type":"array"}}}},` +
			`{"name":"typo","inputSchema":{"type":"object","properties":{"n":{"type":"numbr"}}}},` +
			`{"name":"dangling","inputSchema":{"type":"object","properties":{"n":{"$ref":"#/nowhere"}}}}]}`
	case f.part == "worker":
		return `{"tools":[` + listing("work", "pid", "env") + `]}`
	case f.grown:
		return `{"tools":[` + listing("echo", "new") + `]}`
	}
	return `{"tools":[` + listing(strings.Fields("echo pid env result refuse grow progress wait freeze deafen crash quit line noise notes requests")...) + `]}`
}

func (f *fake) call(r request) {
	switch r.Params.Name {
	case "pid":
		f.say(r, identity)
	case "env":
		dir, _ := os.Getwd()
		f.say(r, strings.Join(append(append(os.Environ(), os.Args[4:]...), "in "+dir), "\n"))
	case "work":
		var args struct{ Verb, Object string }
		_ = json.Unmarshal(r.Params.Arguments, &args) // the tests make them
		if args.Verb == "ignore" {
			return
		}
		if text, err := work(args.Verb, args.Object); err != nil {
			f.answer(r, fmt.Sprintf(`{"isError":true,"content":[{"type":"text","text":%q}]}`, err))
		} else {
			f.say(r, text)
		}
	case "result":
		f.answer(r, string(r.Params.Arguments))
	case "refuse":
		f.send(`"id":%s,"error":{"code":-32602,"message":"no such city"}`, r.ID)
	case "grow":
		f.grown = true
		f.send(`"method":"notifications/tools/list_changed"`)
		f.say(r, "grown")
	case "progress":
		f.send(`"method":"notifications/progress","params":{"progressToken":"another","progress":9}`)
		f.send(`"method":"notifications/progress","params":{"progressToken":%s,"progress":1,"total":4,"message":"half\nway"}`, r.Params.Meta.ProgressToken)
	case "wait":
		f.tell("waiting")
	case "deafen":
		f.say(r, "deaf")
		fallthrough
	case "freeze":
		signal.Ignore(syscall.SIGTERM)
		f.tell("frozen")
		time.Sleep(time.Hour)
	case "crash":
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(7)
	case "quit":
		f.say(r, "goodbye")
		os.Exit(0)
	case "line":
		f.pour(strings.Repeat("x", 1<<16))
	case "noise":
		f.pour(strings.Repeat("debug\n", 1<<10))
	case "notes":
		for {
			f.send(`"method":"notifications/progress","params":{"progressToken":%s,"progress":1,"message":"%4000s"}`, r.Params.Meta.ProgressToken, "more")
		}
	case "requests":
		for id := 0; ; id++ {
			f.send(`"id":%d,"method":"ping"`, id)
		}
	default:
		f.say(r, r.Params.Name+" "+string(r.Params.Arguments))
	}
}

func (f *fake) pour(text string) {
	for {
		if _, err := io.WriteString(f.out, text); err != nil {
			return
		}
	}
}
