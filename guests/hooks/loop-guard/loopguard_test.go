package loopguard_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	loopguard "github.com/bridle/bridle/guests/hooks/loop-guard"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/sdk/sdktest"
)

// In calls, a letter is the model's call with those arguments, j polls a job,
// p is a script's call, o is a again with its observed writes, and a space starts a turn.
// In want, ! marks a block.
func TestLoops(t *testing.T) {
	for _, c := range []struct{ name, config, calls, want string }{
		{"one call", "", "aaaaaba", "aaa!!ba"},
		{"two calls", "", "abababa", "ababab!"},
		{"three calls", "", "xabcabcabca", "xabcabcabc!"},
		{"edit and test", "", "atbtctdtetftgt", "atbtctdtetftgt"},
		{"a new turn", "", "aaa aaa", "aaa aaa"},
		{"polls and scripts", "", "jjjjjppppp", "jjjjjppppp"},
		{"observed writes", "", "aoaooaoa", "aoaooao!"},
		{"config", `{"repeats":2,"ignore":[]}`, "jjj", "jj!"},
	} {
		guest, err := loopguard.New(sdk.Config(c.config))
		if err != nil {
			t.Fatal(err)
		}
		var stub sdktest.Stub
		got := []byte(c.calls)
		for i, call := range c.calls {
			event := abi.Hook{Event: abi.PreToolUse, Turn: 1 + strings.Count(c.calls[:i], " "), Tool: "shell", Args: json.RawMessage(`{"a":"` + string(call) + `"}`)}
			switch call {
			case ' ':
				continue
			case 'j':
				event.Tool = "job"
			case 'o':
				event.Observed, event.Args = true, json.RawMessage(`{"a":"a"}`)
			case 'p':
				event.Caller = "program"
			}
			decision, err := guest.Decide(stub.Host(), event)
			if err != nil {
				t.Fatal(err)
			}
			if decision.Action == abi.ActionBlock {
				got[i] = '!'
			}
		}
		if string(got) != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		if state := stub.State["calls"]; len(state) > 80 {
			t.Errorf("%s: the state has grown to %s", c.name, state)
		}
	}
}

func TestRepeatsIsChecked(t *testing.T) {
	if _, err := loopguard.New(`{"repeats":0}`); err == nil || !strings.Contains(err.Error(), "from 2 to 20") {
		t.Errorf("got %v", err)
	}
}
