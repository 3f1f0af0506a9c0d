// The conformance guest in Go.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
)

func init() { sdk.Register(guest) }

func main() {}

func guest(config sdk.Config) (sdk.Guest, error) {
	settings := struct {
		Greeting string `json:"greeting"`
	}{"hello "}
	if err := config.Decode(&settings); err != nil {
		return sdk.Guest{}, err
	}
	calls := 0
	count := func(sdk.Host, struct{}) (string, error) {
		calls++
		return fmt.Sprint(calls), nil
	}
	greet := func(_ sdk.Host, event abi.Hook) (abi.Decision, error) {
		return abi.RewriteText(settings.Greeting + event.Text), nil
	}
	return sdk.Guest{
		Hooks:   sdk.Hooks{abi.PrePrompt: greet, abi.PreToolUse: judge},
		Context: provide,
		Refresh: abi.OnChange,
		Tools: []sdk.Tool{
			sdk.NewTool(abi.ToolSpec{Name: "count"}, count),
			sdk.NewTool(abi.ToolSpec{Name: "ask", Description: "Ask the host.", InputSchema: json.RawMessage(`{"type":"object"}`)}, ask),
		},
		Sections: []abi.Section{{Name: "style", Text: "Be brief."}},
		Needs:    abi.Grants{Rewrite: true, Read: []string{"*.md"}},
	}, nil
}

func judge(_ sdk.Host, e abi.Hook) (abi.Decision, error) {
	switch e.Tool {
	case "ask":
		return abi.Ask("sure?"), nil
	case "block":
		shell, write := e.Effects[0], e.Effects[1]
		return abi.Block(fmt.Sprintf("%s %s %s %d.%d %t %s %s %s", e.Caller, e.CallID, e.Cwd, e.Turn, e.Step, e.Recheck,
			strings.Join(shell.Argv, "+"), shell.Argv[shell.Unknown[0]], write.Path)), nil
	case "exits":
		var exits []string
		for _, effect := range e.Effects {
			if effect.Kind == abi.Port {
				exits = append(exits, "port "+effect.URL)
			} else if effect.Process {
				exits = append(exits, "process "+effect.URL)
			}
		}
		return abi.Ask(strings.Join(exits, ", ")), nil
	case "flags":
		return abi.Ask(fmt.Sprint(e.Observed, e.Checkpointed, e.Confined)), nil
	case "rewrite":
		return abi.RewriteArgs(json.RawMessage(`{"was":` + string(e.Args) + `}`)), nil
	case "fail":
		return abi.Decision{}, errors.New("out of order")
	case "crash":
		panic("on fire")
	}
	return abi.Continue(), nil
}

func provide(_ sdk.Host, request abi.ContextRequest) (items []abi.Item, _ error) {
	for _, folder := range request.Touched {
		items = append(items, abi.Item{ID: request.Folder + "/" + folder, Text: request.Query, Relevance: 0.5})
	}
	return items, nil
}

func ask(host sdk.Host, args struct{ Op abi.Op }) (string, error) {
	text, err := request(host, args.Op)
	switch sdk.Code(err) {
	case abi.NotFound:
		return "not found", nil
	case abi.Refused:
		return "refused", nil
	}
	return text, err
}

func request(host sdk.Host, op abi.Op) (string, error) {
	switch op {
	case abi.OpLog:
		host.Log("noted")
		return "logged", nil
	case abi.OpStateGet:
		var n int
		err := host.GetState("n", &n)
		return fmt.Sprint(n), err
	case abi.OpStatePut:
		return "stored", errors.Join(host.PutState("n", 7), host.PutState("old", nil))
	case abi.OpClock:
		clock, err := host.Clock()
		return fmt.Sprint(clock.Time, " ", clock.UnixMS), err
	case abi.OpGitStatus:
		s, err := host.GitStatus()
		return fmt.Sprint(s.Branch, " ", s.Ahead, " ", s.Changes[0].Status, " ", s.Changes[0].Path), err
	case abi.OpTmuxLocation:
		at, err := host.TmuxLocation()
		return fmt.Sprint(at.Session, " ", at.Window, " ", at.WindowName, " ", at.Pane), err
	case abi.OpSessionRead:
		s, err := host.ReadSession("ab")
		return fmt.Sprint(s.ID, " ", s.Omitted, " ", s.Messages[0].Role, " ", s.Messages[0].Text), err
	case abi.OpMemoryPropose:
		return host.ProposeMemory("use tabs")
	case abi.OpEnv:
		return host.Env("NAME")
	case abi.OpRead:
		return host.Read("a.md")
	case abi.OpList:
		entries, err := host.List(".")
		var text string
		for _, entry := range entries {
			text += fmt.Sprintf("%s:%t ", entry.Name, entry.Dir)
		}
		return text, err
	case abi.OpHTTP:
		r, err := host.HTTP(sdk.HTTPRequest{Method: "POST", URL: "https://example.com/", Headers: map[string]string{"a": "b"}, Body: "ping"})
		return fmt.Sprintf("%d %s %s %t", r.Status, r.Headers["c"], r.Body, r.Truncated), err
	default:
		result, err := host.Tool("grep", map[string]string{"pattern": "x"})
		return fmt.Sprintf("%s %t", result.Content, result.IsError), err
	}
}
