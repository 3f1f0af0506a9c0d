package terminal

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestConnectionsAndAJobsAddress(t *testing.T) {
	testenv.Need(t, "bwrap")
	testenv.Need(t, "curl")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the page") }))
	defer web.Close()
	host := web.Listener.Addr().String()
	fetch := "curl -s --noproxy x " + web.URL + "/[1-5]"
	p := open(t, hosttest.Setup{Replies: replies{
		use("shell", `{"command":"`+fetch+` & read <fifo"}`),
		use("shell", `{"command":"`+fetch+`"}`),
		use("shell", `{"command":"echo up; read <fifo","background":true,"ports":[4009]}`), say("It is up."),
	}})
	fifo := filepath.Join(p.Workspace, "fifo")
	check(t, syscall.Mkfifo(fifo, 0o600))
	p.send("fetch it")
	p.see("Allow this command to connect to "+host+"?", "& read <fifo", "your own machine", armed)
	check(t, os.WriteFile(fifo, []byte("\n"), 0))
	p.see("the question was cancelled", "command: "+fetch+"\n", "1. Allow for this command", "2. Allow "+host+" for this session", "for good", armed)
	p.press("Enter")
	p.see("connected to "+host+" (5 times)", "It is up.", "% · http://localhost:", idle)
	check(t, os.WriteFile(fifo, []byte("\n"), 0))
	p.see("!% · http://localhost:")
}
