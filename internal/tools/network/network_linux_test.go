package network

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestTheLoopbackIsMadeAheadOnlyDuringATurn(t *testing.T) {
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Missing(t, "a working bubblewrap: "+err.Error())
	}
	f := setup(t)
	f.shared = nil
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	f.prepare(ended)
	want(t, "whether it is made after a turn", f.shared != nil, false)

	f.prepare(t.Context())
	if f.shared == nil || len(f.shared.doors) != 1 {
		t.Fatal("there is no loopback with a listener for the proxy")
	}
	door := f.shared.doors[0]
	l, done := f.attach(t)
	defer done()
	want(t, "whose the listener is", door.link, l)
	conn, err := l.Loopback.Dial(t.Context(), door.address)
	must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	answer, _ := io.ReadAll(conn)
	want(t, "whether the proxy answers there", strings.Contains(string(answer), "Refused by Bridle's proxy"), true)
}
