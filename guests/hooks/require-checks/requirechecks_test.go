package requirechecks_test

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	requirechecks "github.com/bridle/bridle/guests/hooks/require-checks"
	"github.com/bridle/bridle/guests/sdk/sdktest"
)

func write(path string) abi.Hook {
	return abi.Hook{Tool: "write", Effects: []abi.Effect{{Kind: abi.Write, Path: path}}}
}

func shell(command string) abi.Hook {
	return abi.Hook{
		Tool: "shell", Args: json.RawMessage(`{"command":` + strconv.Quote(command) + `}`),
		Effects: []abi.Effect{{Kind: abi.Shell, Argv: strings.Fields(command)}},
	}
}

func failed(call abi.Hook) abi.Hook {
	call.IsError = true
	return call
}

func checkpointed(call abi.Hook) abi.Hook {
	call.Checkpointed = true
	return call
}

// wrote is the event that tells of a call's unannounced write.
func wrote(call abi.Hook, path string) abi.Hook {
	call.Event, call.Observed, call.Effects = abi.PreToolUse, true, write(path).Effects
	return call
}

func TestTurnEnd(t *testing.T) {
	edit, check, background := write("a.go"), shell("make test"), shell("make test")
	background.Args = json.RawMessage(`{"background":true,"command":"make test"}`)
	connection := abi.Hook{Tool: "http", Caller: "shell", Effects: []abi.Effect{{Kind: abi.HTTP, Method: "CONNECT", URL: "https://a.test", Process: true}}}
	for _, c := range []struct {
		name  string
		calls []abi.Hook
		ends  bool
	}{
		{"nothing changed", []abi.Hook{shell("git status"), shell("go vet ./..."), write("/tmp/a"), failed(edit)}, true},
		{"only asked whether it passes", []abi.Hook{failed(check)}, true},
		{"edited", []abi.Hook{edit}, false},
		{"checked", []abi.Hook{edit, check, shell("git commit -am x")}, true},
		{"checked with cd and 2>&1", []abi.Hook{edit, shell("cd /w && make test 2>&1")}, true},
		{"checked elsewhere", []abi.Hook{edit, shell("cd /w/sub && make test")}, false},
		{"failed", []abi.Hook{edit, failed(check)}, false},
		{"edited again", []abi.Hook{edit, check, edit}, false},
		{"edited by a command", []abi.Hook{check, failed(shell("sed -i s/a/b/ a.go"))}, false},
		{"a command that changed nothing", []abi.Hook{checkpointed(shell("python3 a.py"))}, true},
		{"a command that changed a file", []abi.Hook{wrote(shell("python3 a.py"), "a.go"), checkpointed(shell("python3 a.py"))}, false},
		{"a reader that changed a file", []abi.Hook{wrote(shell("git commit"), "a.go"), checkpointed(shell("git commit"))}, false},
		{"an MCP tool that changed a file", []abi.Hook{wrote(abi.Hook{Tool: "mcp__a__b"}, "a.go")}, false},
		{"a job may change one later", []abi.Hook{checkpointed(background)}, false},
		{"the check's own changes", []abi.Hook{wrote(check, "cover.out"), failed(checkpointed(check))}, true},
		{"a call that may not run", []abi.Hook{{Event: abi.PreToolUse, Tool: "write", Effects: edit.Effects}}, true},
		{"a connection is no edit", []abi.Hook{edit, check, connection, failed(connection)}, true},
		{"a connection is no check", []abi.Hook{edit, connection}, false},
		{"status hidden", []abi.Hook{edit, shell("make test || true"), shell("make test | tail"), shell("make test &"), background}, false},
	} {
		guest, err := requirechecks.New(`{"command":"make test","read_only":["go vet"]}`)
		if err != nil {
			t.Fatal(err)
		}
		host := new(sdktest.Stub).Host()
		for _, call := range c.calls {
			call.Event, call.Cwd = cmp.Or(call.Event, abi.PostToolUse), "/w"
			if _, err := guest.Decide(host, call); err != nil {
				t.Fatal(err)
			}
		}
		got, err := guest.Decide(host, abi.Hook{Event: abi.PreTurnEnd})
		if err != nil || (got.Action == abi.ActionContinue) != c.ends || !c.ends && !strings.Contains(got.Reason, "`make test`") {
			t.Errorf("%s: got %+v, %v", c.name, got, err)
		}
	}
}

func TestASubAgentEndsAndLeavesItsEditsToTheMainAgent(t *testing.T) {
	guest, _ := requirechecks.New(`{"command":"make test"}`)
	host, edit := new(sdktest.Stub).Host(), write("a.go")
	edit.Event, edit.Agent = abi.PostToolUse, "worker"
	if _, err := guest.Decide(host, edit); err != nil {
		t.Fatal(err)
	}
	for agent, want := range map[string]abi.Action{"worker": abi.ActionContinue, "": abi.ActionBlock} {
		if got, err := guest.Decide(host, abi.Hook{Event: abi.PreTurnEnd, Agent: agent}); err != nil || got.Action != want {
			t.Errorf("agent %q: got %+v, %v, want %s", agent, got, err, want)
		}
	}
}

func TestWithoutStateItFails(t *testing.T) {
	guest, _ := requirechecks.New(`{"command":"make test"}`)
	refuse := func(abi.Request) abi.Response { return abi.Response{Error: "no grant", Code: abi.Refused} }
	if _, err := guest.Decide(refuse, abi.Hook{Event: abi.PreTurnEnd}); err == nil {
		t.Error("the turn may end although the state is unknown")
	}
	if got, err := guest.Decide(refuse, wrote(shell("gofmt -w ."), "a.go")); err != nil || got.Action != abi.ActionContinue {
		t.Errorf("a command's changes would be put back: %+v, %v", got, err)
	}
}

func TestCommandIsRequired(t *testing.T) {
	if _, err := requirechecks.New(`{}`); err == nil || !strings.Contains(err.Error(), `"command" is missing`) {
		t.Errorf("got %v", err)
	}
}
