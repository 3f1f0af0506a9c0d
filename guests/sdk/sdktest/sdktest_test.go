package sdktest_test

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/sdk/sdktest"
)

func TestTheZeroStubRefusesWhatNeedsSettingUp(t *testing.T) {
	host := new(sdktest.Stub).Host()
	for _, op := range []abi.Op{abi.OpClock, abi.OpEnv, abi.OpRead, abi.OpList, abi.OpHTTP, abi.OpTool} {
		if got := host(abi.Request{Op: op}); got.Error == "" || got.Code != abi.Refused {
			t.Errorf("%s: got %+v", op, got)
		}
	}
}

func TestTheStubAnswersFromItsFields(t *testing.T) {
	stub := sdktest.Stub{
		Files: fstest.MapFS{"a/b/c": {}, "a/d": {}},
		Env:   map[string]string{"A": "1"},
		Clock: abi.Clock{UnixMS: 5},
		Tool:  func(call abi.ToolCall) abi.ToolResult { return abi.ToolResult{Content: call.Name + string(call.Args)} },
	}
	host := stub.Host()
	if got, err := host.List("./a"); !slices.Equal(got, []abi.DirEntry{{Name: "b", Dir: true}, {Name: "d"}}) {
		t.Errorf("List: got %v, %v", got, err)
	}
	if got, err := host.Env("A"); got != "1" {
		t.Errorf("Env: got %q, %v", got, err)
	}
	if _, err := host.Env("B"); sdk.Code(err) != abi.NotFound {
		t.Errorf("Env of an unset name: got %v", err)
	}
	if got, err := host.Clock(); got.UnixMS != 5 {
		t.Errorf("Clock: got %v, %v", got, err)
	}
	if got, err := host.Tool("grep", struct{}{}); got.Content != "grep{}" {
		t.Errorf("Tool: got %v, %v", got, err)
	}
	if host.PutState("a", 1) != nil || host.PutState("a", nil) != nil || len(stub.State) != 0 {
		t.Errorf("after a delete, the state is %s", stub.State)
	}
}
