//go:build unix

package shell

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/network"
	"github.com/bridle/bridle/internal/workspace"
)

type session struct {
	*Shell
	t     *testing.T
	rules *rule.Set
}

func newSession(t *testing.T, rules *rule.Set) session {
	n := &network.Network{Workspace: rules.Workspace, NewGate: func() gate.Gate { return gate.Gate{} }}
	closeNetwork := n.Feature().Close
	s := newShell(Options{Network: n})
	t.Cleanup(func() { must(t, errors.Join(s.Close(), closeNetwork())) })
	return session{s, t, rules}
}

var jobID = regexp.MustCompile(`job_\w+`)

func (s session) start(ctx context.Context, command string) (id string, first abi.ToolResult) {
	plan, err := s.plan(s.rules, arguments{Command: command, Background: true})
	if err != nil {
		s.t.Error(err)
		return "", first
	}
	first = plan.Run(ctx)
	return jobID.FindString(first.Content), first
}

func (s session) job(id string, stop bool) abi.ToolResult {
	plan, err := s.planJob(s.rules, jobArguments{id, stop})
	must(s.t, err)
	return plan.Run(s.t.Context())
}

// until reads a job on from an earlier result, until it has said a text or ended.
func (s session) until(id string, got abi.ToolResult, text string) abi.ToolResult {
	for !strings.Contains(got.Content, text) && !strings.Contains(got.Content, "has ended") && !got.IsError {
		next := s.job(id, false)
		got = abi.ToolResult{Content: got.Content + "\n" + next.Content, IsError: next.IsError}
	}
	return got
}

func expect(t *testing.T, got abi.ToolResult, isError bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got.Content, part) || got.IsError != isError {
			t.Errorf("got %.500q (error: %v), want %q (error: %v)", got.Content, got.IsError, part, isError)
		}
	}
}

func makeFifo(t *testing.T, rules *rule.Set) string {
	fifo := filepath.Join(rules.Workspace.Dir, "fifo")
	must(t, syscall.Mkfifo(fifo, 0o600))
	return fifo
}

// holder is a command whose child has the fifo open for as long as it lives.
const holder = "(echo; exec sleep 600) > fifo & wait"

// held waits until the holder runs, and returns a wait for its death.
func held(t *testing.T, fifo string) (gone func()) {
	pipe, err := os.Open(fifo)
	must(t, err)
	_, err = pipe.Read(make([]byte, 1))
	must(t, err)
	return func() {
		defer pipe.Close()
		_ = pipe.SetReadDeadline(time.Now().Add(time.Minute)) // where a fifo takes none, go test's own limit holds
		if _, err := io.Copy(io.Discard, pipe); err != nil {
			t.Fatalf("the command lives on: %v", err)
		}
	}
}

func TestJobIsReadOnce(t *testing.T) {
	everyWay(t, func(t *testing.T, rules *rule.Set) {
		t.Parallel()
		s, fifo := newSession(t, rules), makeFifo(t, rules)
		id, first := s.start(t.Context(), "echo first; cat fifo; exit 3")
		expect(t, s.until(id, first, "first"), false, "first\n["+id+" is still running")
		expect(t, s.job("", false), false, id+" (running): echo first;")
		must(t, os.WriteFile(fifo, []byte("second"), 0))
		got := s.until(id, abi.ToolResult{}, "has ended")
		if expect(t, got, true, "second", "exit status 3"); strings.Contains(got.Content, "first") {
			t.Errorf("output came twice: %q", got.Content)
		}
		expect(t, s.job("", true), true, "needs a job's id", id+" (exit status 3)")
		expect(t, newSession(t, rules).job(id, false), true, "no job", "resume")
	})
}

func TestJobsEnd(t *testing.T) {
	everyWay(t, func(t *testing.T, rules *rule.Set) {
		t.Parallel()
		s, fifo := newSession(t, rules), makeFifo(t, rules)
		ctx, cancel := context.WithCancel(t.Context())
		id, _ := s.start(ctx, "echo up;"+holder)
		cancel() // the call is over, so this is nothing to the job
		gone := held(t, fifo)
		expect(t, s.job(id, true), false, "has ended: stopped]")
		gone()

		_, got := s.start(ctx, "sleep 600")
		expect(t, got, true, "cancelled")

		for reason, end := range []func(){s.StopJobs, func() { must(t, s.Close()) }} {
			id, _ = s.start(t.Context(), "echo up;"+holder)
			gone = held(t, fifo)
			end()
			gone()
			expect(t, s.job(id, false), true, []string{"permissions changed", "closed"}[reason])
		}
		_, got = s.start(t.Context(), "true")
		expect(t, got, true, "closed")
	})
}

func TestJobsAreBounded(t *testing.T) {
	t.Parallel()
	s := newSession(t, newRules(t, rule.WorkspaceWrite, true))
	for range 3 {
		var starting sync.WaitGroup
		for range maxRunning {
			starting.Go(func() { s.start(t.Context(), "echo up; sleep 600") })
		}
		starting.Wait()
		_, got := s.start(t.Context(), "true")
		expect(t, got, true, "the limit")
		s.StopJobs()
	}
	if n := len(jobID.FindAllString(s.job("", false).Content, -1)); n != maxJobs {
		t.Errorf("%d jobs are listed", n)
	}
}

func TestFloodIsReadInWholeLines(t *testing.T) {
	t.Parallel()
	s := newSession(t, newRules(t, rule.WorkspaceWrite, true))
	id, first := s.start(t.Context(), "yes abcdef")
	for _, got := range []abi.ToolResult{first, s.job(id, false)} {
		if len(got.Content) > headBytes+tailBytes+500 {
			t.Errorf("a read has %d bytes", len(got.Content))
		}
		for line := range strings.Lines(got.Content) {
			if line != "abcdef\n" && line != "\n" && line[0] != '[' {
				t.Fatalf("a line is %q", line)
			}
		}
	}
}

func TestJobRunsWithoutSharedLoopback(t *testing.T) {
	rules, bin := sandboxed(t, rule.WorkspaceWrite), t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "nsenter"), []byte("#!/bin/sh\necho refused >&2; exit 1"), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	_, got := newSession(t, rules).start(t.Context(), "echo up; sleep 600")
	expect(t, got, false, "still running", "No other command can connect", "network = true")
}

// TestNothingOutlivesBridle runs itself as the Bridle that is killed.
func TestNothingOutlivesBridle(t *testing.T) {
	if dir := os.Getenv("KILLED_IN"); dir != "" {
		w, err := workspace.At(dir, dir)
		must(t, err)
		plan, err := newShell(Options{}).plan(rule.NewSet(w, rule.WorkspaceWrite, false, nil), arguments{
			Command: holder, Background: os.Getenv("AS_JOB") != "", Unconfined: os.Getenv("UNCONFINED") != "",
		})
		must(t, err)
		plan.Run(t.Context())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	for _, way := range []string{"", "AS_JOB=1", "UNCONFINED=1", "AS_JOB=1 UNCONFINED=1"} {
		rules := sandboxed(t, rule.WorkspaceWrite)
		fifo := makeFifo(t, rules)
		bridle := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		bridle.Env = append(append(os.Environ(), "KILLED_IN="+rules.Workspace.Dir), strings.Fields(way)...)
		_, err := bridle.StdinPipe()
		must(t, err)
		must(t, bridle.Start())
		gone := held(t, fifo)
		must(t, bridle.Process.Kill())
		_ = bridle.Wait() // it says that it was killed
		gone()
	}
}

func BenchmarkOpen(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Feature(Options{})
	}
}
