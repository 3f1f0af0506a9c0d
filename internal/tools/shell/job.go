package shell

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/plainjson"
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

func startJob(c command, call *gate.Running) *job {
	ended := func() {}
	if c.Lasting != nil && call != nil && canWrite(c.rules, c.confinement) {
		ended = c.Lasting(call.ID, call.Tool, plainjson.Must(c.args), c.shields)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	j := &job{
		command: c, id: "job_" + strings.ToLower(rand.Text()[:6]),
		cancel: cancel, wrote: make(chan struct{}, 1), done: make(chan struct{}), unread: newOutput(),
	}
	go func() {
		defer close(j.done)
		defer ended()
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
	done := j.link.During(ctx)
	writing := j.await(ctx)
	done()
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
		return abi.ToolResult{Content: lines(text, j.link.Notes(), fmt.Sprintf("[%s is still running, and has no result yet. The job tool reads on, or stops it.]", j.id))}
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

const (
	maxRunning = 8
	// maxJobs counts those that have ended too. The oldest of them make room.
	maxJobs = 16
)

const (
	errStopRequested = process.Stopped("stopped")
	errRevoked       = process.Stopped("stopped, because the session's permissions changed, or a change beside it was not approved")
	errClosed        = process.Stopped("the session is closed")
)

const jobDescription = "Get a background job's status and its output since the last read, or stop it. With no id, list the jobs. " +
	"To start one, use shell with background."

type jobArguments struct {
	ID   string `json:"id,omitempty"`
	Stop bool   `json:"stop,omitempty"`
}

// planJob gives no effects: the rules judged the job when it started.
func (s *Shell) planJob(_ *rule.Set, args jobArguments) (gate.Plan, error) {
	return gate.Plan{Run: func(ctx context.Context) abi.ToolResult {
		jobs := s.snapshot()
		i := slices.IndexFunc(jobs, func(j *job) bool { return j.id == args.ID })
		switch {
		case args.ID == "" && !args.Stop:
			return abi.ToolResult{Content: list(jobs)}
		case args.ID == "":
			return abi.ToolResult{Content: lines("stop needs a job's id.", list(jobs)), IsError: true}
		case i < 0:
			return abi.ToolResult{IsError: true, Content: lines(fmt.Sprintf("There is no job %.40q. Jobs end when Bridle exits or "+
				"closes the session, and a resume does not bring them back; start it again if you need it.", args.ID), list(jobs))}
		case args.Stop:
			jobs[i].stop(errStopRequested)
		}
		return jobs[i].read(ctx)
	}}, nil
}

func list(jobs []*job) string {
	rows := make([]string, len(jobs))
	for i, j := range jobs {
		status := j.status()
		if j.running() && j.addresses != nil {
			status += ", for the user at " + strings.Join(j.addresses, " and ")
		}
		rows[i] = fmt.Sprintf("%s (%s): %.200s", j.id, status, strings.Join(strings.Fields(plain(j.text)), " "))
	}
	return cmp.Or(lines(rows...), "This session has no jobs.")
}

// runJob starts a job, and returns its first output.
func (s *Shell) runJob(ctx context.Context, c command) abi.ToolResult {
	j, notes, err := s.addJob(ctx, c)
	if err != nil {
		return abi.ToolResult{Content: lines(err.Error(), list(s.snapshot())), IsError: true}
	}
	result := j.read(ctx)
	if ctx.Err() != nil { // the model may never get the job's id, so nothing else would stop it
		j.stop(process.ErrCancelled)
		return abi.ToolResult{Content: process.ErrCancelled.Error(), IsError: true}
	}
	if j.running() {
		result.Content = lines(result.Content, notes)
	}
	return result
}

// addJob starts a job if there is room. The notes say where it can be reached, or that it cannot.
func (s *Shell) addJob(ctx context.Context, c command) (j *job, notes string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := slices.DeleteFunc(slices.Clone(s.jobs), (*job).running)
	switch {
	case s.closed:
		return nil, "", errClosed
	case c.outdated(ctx):
		return nil, "", errors.New("the session's permissions changed, so nothing ran; make the call again")
	case len(s.jobs)-len(ended) >= maxRunning:
		return nil, "", fmt.Errorf("%d jobs are running, which is the limit, so nothing ran; stop one with the job tool", maxRunning)
	case len(s.jobs) >= maxJobs:
		s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool { return j == ended[0] })
	}
	c.attach(ctx)
	if c.link.Fault != nil && c.link.Loopback == nil {
		notes = fmt.Sprintf("[No other command can connect to this job: %v. For a server, the user can "+
			"set network = true under [shell].]", c.link.Fault)
	}
	notes = lines(notes, c.forward())
	j = startJob(c, gate.Current(ctx))
	s.jobs = append(s.jobs, j)
	return j, notes, nil
}

// outdated reports whether the preset was lowered after the gate judged the call.
// StopJobs may have run for that change already, and would have missed this job.
func (c command) outdated(ctx context.Context) bool {
	call := gate.Current(ctx)
	return call != nil && call.Gate.Rules().Preset < c.rules.Preset
}

// StopJobs stops the jobs, which hold the permissions that they started with,
// and waits for their end. Their output can still be read.
func (s *Shell) StopJobs() { s.stopAll(errRevoked) }

func (s *Shell) stopAll(reason process.Stopped) {
	jobs := s.snapshot()
	for _, j := range jobs {
		j.cancel(reason)
	}
	for _, j := range jobs {
		<-j.done
	}
}

func (s *Shell) snapshot() []*job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.jobs)
}
