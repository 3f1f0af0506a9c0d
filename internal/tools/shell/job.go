package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine/process"
)

const (
	// maxReadWait is the longest that a read waits for a job.
	maxReadWait = 2 * time.Second
	// quietTime is the pause in a job's output that ends that wait.
	quietTime = 300 * time.Millisecond
)

// job is a command in the background.
type job struct {
	command
	// id is random, so that one from before a resume names no new job.
	id     string
	cancel context.CancelCauseFunc
	wrote  chan struct{} // holds a token after a write
	done   chan struct{}
	err    error // set before done is closed

	mu     sync.Mutex
	unread *process.Buffer
}

func startJob(c command) *job {
	ctx, cancel := context.WithCancelCause(context.Background())
	j := &job{
		command: c, id: "job_" + strings.ToLower(rand.Text()[:6]),
		cancel: cancel, wrote: make(chan struct{}, 1), done: make(chan struct{}), unread: newOutput(),
	}
	go func() {
		defer close(j.done)
		defer cancel(nil)
		j.err = j.run(ctx, j)
	}()
	return j
}

func (j *job) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	select {
	case j.wrote <- struct{}{}:
	default:
	}
	return j.unread.Write(p)
}

func (j *job) running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

func (j *job) stop(reason process.Stopped) {
	j.cancel(reason)
	<-j.done
}

// await waits until the job ends or has written and paused, but not for long.
// It reports whether the job is still writing.
func (j *job) await(ctx context.Context) (writing bool) {
	ctx, cancel := context.WithTimeout(ctx, maxReadWait)
	defer cancel()
	var paused <-chan time.Time
	for {
		select {
		case <-j.wrote:
			paused = time.After(quietTime)
		case <-ctx.Done():
			return paused != nil
		case <-paused:
			return false
		case <-j.done:
			return false
		}
	}
}

// read returns the output since the last read, and then the job's status.
func (j *job) read(ctx context.Context) abi.ToolResult {
	writing := j.await(ctx)
	running := j.running() // if not, all its output is in
	j.mu.Lock()
	out := j.unread.Text()
	j.unread = newOutput()
	if running && writing {
		var line string
		out, line = cutUnfinished(out)
		_, _ = j.unread.Write([]byte(line))
	}
	j.mu.Unlock()
	text := render(out)
	if running {
		return abi.ToolResult{Content: lines(text, fmt.Sprintf("[%s is still running, and has no result yet. The job tool reads on, or stops it.]", j.id))}
	}
	return abi.ToolResult{
		Content: lines(text, fmt.Sprintf("[%s has ended: %s]", j.id, j.status()), j.hint(text, j.err)),
		IsError: j.err != nil && !errors.Is(j.err, errStopRequested),
	}
}

func (j *job) status() string {
	switch {
	case j.running():
		return "running"
	case j.err == nil:
		return "exit status 0"
	}
	return j.err.Error()
}
