//go:build unix

package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// witness holds a connection from each process that a test has caused. So it
// hears their news, and knows when they end.
type witness struct {
	t       *testing.T
	address string
	news    chan string
	heard   map[string]int
}

func newWitness(t *testing.T) *witness {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	w := &witness{t, listener.Addr().String(), make(chan string, 100), map[string]int{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			go func() {
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					w.news <- lines.Text()
				}
				w.news <- "gone"
			}()
		}
	}()
	return w
}

// await waits for some news, in any order, and keeps any other for later.
func (w *witness) await(news ...string) {
	w.t.Helper()
	for _, want := range news {
		for w.heard[want] == 0 {
			select {
			case got := <-w.news:
				w.heard[got]++
			case <-time.After(30 * time.Second):
				w.t.Fatalf("still waiting for %q", want)
			}
		}
		w.heard[want]--
	}
}

func (w *witness) command(part string, args ...string) []string {
	self, err := os.Executable()
	check(w.t, err)
	return append([]string{self, "play", part, w.address}, args...)
}

// wrapped is a server under a shell, as npx would start it, beside a child that
// ignores polite signals.
func (w *witness) wrapped() []string {
	return []string{"sh", "-c", `"$0" play child "$1" & "$0" play server "$1"; exit $?`, w.command("")[0], w.address}
}

// entry is a server's table in a recipe.
func entry(name string, command []string, keys ...string) string {
	list, _ := json.Marshal(command)
	return fmt.Sprintf("\n[[mcp]]\nname = %q\ncommand = %s\n%s\n", name, list, strings.Join(keys, "\n"))
}

// rig is a real session whose model makes the calls that the test asks for.
type rig struct {
	*hosttest.World
	session *host.Session
	t       *testing.T

	mu      sync.Mutex
	replies []modeltest.Reply
	// onProgress is set before a call.
	onProgress atomic.Pointer[func(text string)]
}

// wholeNetwork lets a confined server reach its witness directly, so that only its own end closes that connection.
const wholeNetwork = "[shell]\nnetwork = true\n"

const allowAll = wholeNetwork + "[permissions]\nallow = [\"mcp__*\"]\n"

func newRig(t *testing.T, recipe string) *rig {
	return newRigWith(t, hosttest.Setup{Recipe: allowAll + recipe})
}

func newRigWith(t *testing.T, setup hosttest.Setup, approvers ...host.Approver) *rig {
	r := &rig{t: t}
	setup.Model = modeltest.StartFunc(t, func(int, []byte) modeltest.Reply {
		r.mu.Lock()
		defer r.mu.Unlock()
		reply := hosttest.Say("done")
		if len(r.replies) > 0 {
			reply, r.replies = r.replies[0], r.replies[1:]
		}
		return reply
	})
	r.World = hosttest.New(t, setup)
	r.session = r.Session(host.SessionOptions{Approvers: approvers, OnProgress: func(_, text string) {
		if report := r.onProgress.Load(); report != nil {
			(*report)(text)
		}
	}})
	return r
}

func (r *rig) watch(report func(text string)) { r.onProgress.Store(&report) }

func (r *rig) turn(ctx context.Context, replies ...modeltest.Reply) error {
	r.mu.Lock()
	r.replies = replies
	r.mu.Unlock()
	_, err := r.session.Run(ctx, "go")
	return err
}

// call runs a turn with one call, and returns its result.
func (r *rig) call(tool, args string) event.ToolResult {
	r.t.Helper()
	check(r.t, r.turn(r.t.Context(), hosttest.Use(tool, args)))
	results := hosttest.All[event.ToolResult](r.World, r.session)
	return results[len(results)-1]
}

func (r *rig) works(tool, args string, parts ...string) string {
	r.t.Helper()
	result := r.call(tool, args)
	if result.IsError {
		r.t.Fatalf("%s failed: %s", tool, result.Content)
	}
	hosttest.Contains(r.t, result.Content, parts...)
	return result.Content
}

func (r *rig) fails(tool, args string, parts ...string) {
	r.t.Helper()
	result := r.call(tool, args)
	if !result.IsError {
		r.t.Fatalf("%s should have failed: %.500s", tool, result.Content)
	}
	hosttest.Contains(r.t, result.Content, parts...)
}

// offered runs a turn, and returns the MCP tools that the model was offered.
func (r *rig) offered() []string {
	r.t.Helper()
	check(r.t, r.turn(r.t.Context()))
	return offeredIn(r.t, []byte(r.Sent()))
}

func offeredIn(t *testing.T, body []byte) (names []string) {
	var sent struct {
		Tools []struct{ Function struct{ Name string } }
	}
	check(t, json.Unmarshal(body, &sent))
	for _, tool := range sent.Tools {
		if name, ok := strings.CutPrefix(tool.Function.Name, "mcp__"); ok {
			names = append(names, name)
		}
	}
	return names
}

func (r *rig) notices() (text string) {
	for _, notice := range hosttest.All[event.Notice](r.World, r.session) {
		text += notice.Text + "\n"
	}
	return text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	hosttest.Contains(t, err.Error(), parts...)
}
