package guestcmd

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
)

// A stub that is accepted answers its op with a reply that a guest can be sent.
func FuzzStub(f *testing.F) {
	for _, seed := range []string{`read="text"`, `http={"error":"gone"}`, `clock={"ok":null}`, "env=null", "log=1", "read"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stub string) {
		h, err := newStubHost([]string{stub}, nil)
		if err != nil {
			return
		}
		op, _, _ := strings.Cut(stub, "=")
		reply := h.answer(abi.Request{Op: abi.Op(op)})
		if _, err := json.Marshal(reply); err != nil || reply.OK == nil && reply.Error == "" {
			t.Errorf("%q answers %+v (%v)", stub, reply, err)
		}
	})
}
