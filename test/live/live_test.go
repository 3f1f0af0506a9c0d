//go:build live

// Package live runs the bridle binary against a real model. docs/reference/models.md says
// how to run it.
package live

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
)

// task is a small job, with a check of what came of it.
type task struct {
	name, prompt string
	files        map[string]string
	check        func(t *testing.T, workspace string, o outcome)
}

// outcome is what a turn's journal says.
type outcome struct {
	answer string
	// results holds what each tool's calls gave, if they ran.
	results map[string]string
}

var tasks = []task{
	{
		name:   "read",
		prompt: "What is the door code in notes.txt?",
		files:  map[string]string{"notes.txt": "The door code is 7341.\n"},
		check: func(t *testing.T, _ string, o outcome) {
			wantPart(t, "the answer", o.answer, "7341")
		},
	},
	{
		name:   "create",
		prompt: "Create the file greeting.txt with the text: hello world",
		check: func(t *testing.T, workspace string, _ outcome) {
			data, err := os.ReadFile(filepath.Join(workspace, "greeting.txt"))
			if strings.TrimSpace(string(data)) != "hello world" {
				t.Errorf("the file holds %q (%v)", data, err)
			}
		},
	},
	{
		name:   "run",
		prompt: "Run the command `sh total.sh` and tell me what it prints.",
		files:  map[string]string{"total.sh": "echo $((4127 * 389))\n"},
		check: func(t *testing.T, _ string, o outcome) {
			wantPart(t, "the command's output", o.results["shell"], "1605403")
			wantPart(t, "the answer", strings.ReplaceAll(o.answer, ",", ""), "1605403")
		},
	},
	{
		name:   "fix",
		prompt: "The function add in calc.py has a bug. Read the file and fix it.",
		files:  map[string]string{"calc.py": "def add(a, b):\n    return a - b\n"},
		check: func(t *testing.T, workspace string, _ outcome) {
			cmd := exec.CommandContext(t.Context(), "python3", "-c", "from calc import add; assert (add(2, 3), add(-4, 11)) == (5, 7)")
			cmd.Dir = workspace
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("add does not add: %v\n%s", err, out)
			}
		},
	},
}

// TestTasks gives each task to a new session with no recipe, unless the API needs one.
func TestTasks(t *testing.T) {
	ctx := beforeDeadline(t)
	binary := filepath.Join(t.TempDir(), "bridle.exe")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "../../cmd/bridle").CombinedOutput(); err != nil {
		t.Fatalf("building bridle: %v\n%s", err, out)
	}
	name := os.Getenv("BRIDLE_LIVE_MODEL")
	if os.Getenv("OPENAI_BASE_URL") == "" {
		name = "SmolLM3-3B"
		t.Setenv("OPENAI_BASE_URL", serve(ctx, t))
		t.Setenv("OPENAI_API_KEY", "")
	} else if name == "" {
		t.Fatal("set BRIDLE_LIVE_MODEL to the name of a model at OPENAI_BASE_URL")
	}

	// The system text names the workspace, so with one name the server reads it only once.
	workspace := filepath.Join(t.TempDir(), "work")
	for _, task := range tasks {
		t.Run(task.name, func(t *testing.T) {
			if err := errors.Join(os.RemoveAll(workspace), os.Mkdir(workspace, 0o700)); err != nil {
				t.Fatal(err)
			}
			home := t.TempDir()
			t.Setenv("BRIDLE_HOME", home)
			if api := os.Getenv("BRIDLE_LIVE_API"); api != "" {
				write(t, filepath.Join(home, "harness.toml"), fmt.Sprintf("model.api = %q\n", api))
			}
			for file, text := range task.files {
				write(t, filepath.Join(workspace, file), text)
			}
			bridle := func(args ...string) []byte {
				cmd := exec.CommandContext(ctx, binary, args...)
				cmd.Dir, cmd.Stderr = workspace, t.Output()
				out, err := cmd.Output()
				if err != nil {
					t.Errorf("bridle %s: %v", args[0], err)
				}
				return out
			}
			// The budget keeps a model that goes round in circles from running up a bill.
			journal := bridle("run", "--model", name, "--budget", "steps=10", "--json", task.prompt)
			task.check(t, workspace, readJournal(t, journal))
			t.Logf("replay: %s", bridle("replay", "last", "--verify"))
		})
	}
}

// readJournal logs what the model did.
func readJournal(t *testing.T, lines []byte) outcome {
	t.Helper()
	o := outcome{results: map[string]string{}}
	for line := range bytes.Lines(lines) {
		var e event.Event
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatalf("%q is no event: %v", line, err)
		}
		switch data := e.Data.(type) {
		case event.AssistantMessage:
			o.answer = data.Text
			t.Logf("model: %q (%s; %d tokens in, %d of them cached, %d out)",
				data.Text+data.CallText, data.FinishReason, data.Usage.Input, data.Usage.Cached, data.Usage.Output)
		case event.GateDecision:
			t.Logf("gate: %s %s %v", data.Verdict, data.Tool, data.Findings)
		case event.ToolResult:
			if data.Caller == "" && data.Status == event.Ran {
				o.results[data.Tool] += data.Content
			}
			t.Logf("result: %s %q", data.Status, data.Content)
		case event.RequestRetry:
			t.Logf("retry: %s", data.Error)
		case event.Notice:
			t.Logf("notice: %s", data.Text)
		}
	}
	return o
}

func wantPart(t *testing.T, what, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%s lacks %q: %q", what, part, text)
	}
}

// serve runs the local server until the test ends, and returns its base URL.
func serve(ctx context.Context, t *testing.T) string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()

	t.Log("starting llama.cpp; the first run downloads it, and 6.2 GB of weights")
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, "sh", "serve.sh", fmt.Sprint(port))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		err = cmd.Wait()
		close(ended)
	}()
	t.Cleanup(func() { <-ended })

	root := fmt.Sprintf("http://127.0.0.1:%d", port)
	for !healthy(root) {
		select {
		case <-ended:
			t.Fatalf("the server did not start: %v\n%s", err, &log)
		case <-time.After(time.Second):
		}
	}
	return root + "/v1"
}

func healthy(root string) bool {
	resp, err := (&http.Client{Timeout: 5 * time.Second}).Get(root + "/health")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// beforeDeadline returns a context that ends ahead of go test's timeout, which
// would leave the server running.
func beforeDeadline(t *testing.T) context.Context {
	deadline, ok := t.Deadline()
	if !ok {
		return t.Context()
	}
	ctx, cancel := context.WithDeadline(t.Context(), deadline.Add(-10*time.Second))
	t.Cleanup(cancel)
	return ctx
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
