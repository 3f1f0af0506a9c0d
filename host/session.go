package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/control/goal"
	"github.com/bridle/bridle/internal/control/plan"
	"github.com/bridle/bridle/internal/control/settings"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
)

// Session is one conversation, and its journal. Only one process at a time can
// have it open. It is safe for concurrent use.
type Session struct {
	host  *Host
	inner *agent.Session
}

// ID returns the session's ID.
func (s *Session) ID() string { return s.inner.ID() }

// Result is how a turn went.
type Result struct {
	// Reason is empty if the turn never began or, from [Session.RunOnce], is not
	// known to have ended.
	Reason event.Reason
	// Text is the model's last answer.
	Text string
	// Steps counts the model's replies, and Calls the calls that reached the
	// gate. Of those, Refused did not run, and Unanswered were refused because
	// no approver answered. The connections of commands and servers are not among them.
	Steps, Calls, Refused, Unanswered int
	// Usage includes summaries. It and the counts of calls include sub-agents.
	Usage    event.Usage
	Duration time.Duration
}

func resultOf(o fold.Outcome, err error) (Result, error) {
	spent := o.Spent
	return Result{o.Reason, o.Answer, spent.Steps, spent.Calls, spent.Refused, spent.Unanswered, spent.Usage, spent.Time}, err
}

// Run runs one turn, and returns once its end is on the disk. The error is nil
// exactly when the result's reason is [event.Completed]. To end ctx cancels the
// turn: the model's stream, the guests and every command.
//
// While another turn runs, the prompt is a follow-up: Run waits for its own turn.
// A prompt that is blank or over 16 MiB begins no turn.
func (s *Session) Run(ctx context.Context, prompt string) (Result, error) {
	return resultOf(s.inner.Run(ctx, "", prompt))
}

// RunOnce is [Session.Run] for a turn that the caller names, and may ask for
// any number of times, from any process.
//
// If the turn has ended, RunOnce returns its result and runs nothing. If it was
// left open, and [SessionOptions.KeepTurn] kept it so, it goes on from the
// journal with what is left of its budget. No call starts again, and no reply
// that is in the journal is asked for again; a hook may see an event again.
//
// The result's reason is empty if the turn is not known to have ended, as after
// [ErrHandover] or a failure of the journal. Resume the session and ask again.
func (s *Session) RunOnce(ctx context.Context, id, prompt string) (Result, error) {
	if strings.TrimSpace(id) == "" || !utf8.ValidString(id) {
		return Result{}, fmt.Errorf("%q cannot be a turn's ID", id)
	}
	return resultOf(s.inner.Run(ctx, id, prompt))
}

// Handover makes [Session.RunOnce] return [ErrHandover] in place of its next
// step, now and from now on, so that the step under way loses nothing. It
// returns at once. Close the session when RunOnce has returned.
func (s *Session) Handover() { s.inner.Loop.Handover() }

// Err is nil while this process can write to the session. It is [ErrLost] once
// the session has been taken away, or may have been.
func (s *Session) Err() error { return s.inner.Log.Append() }

// Steer gives the running turn more text of the user's, which the model sees at
// its next step; if it was about to end, it takes one more. Steer returns once
// the text is on the disk, and fails with [ErrIdle] if no turn is running. The
// text meets pre_prompt, which can fail it with [ErrBlocked].
func (s *Session) Steer(ctx context.Context, text string) error {
	return s.queue(ctx, surface.Source{Kind: surface.FromPerson}, text)
}

// Inject gives the model context from the named source, at its next step. It
// starts no turn and prolongs none. It returns once the text is on the disk. The
// text meets pre_context, which can fail it with [ErrBlocked].
func (s *Session) Inject(ctx context.Context, source, text string) error {
	if source == "" {
		return errors.New("injected context needs a source")
	}
	return s.queue(ctx, surface.Source{Kind: surface.FromApplication, Name: source}, text)
}

func (s *Session) queue(ctx context.Context, source surface.Source, text string) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return s.inner.Loop.Queue(ctx, source, text) })
}

// Compact replaces all but the latest messages with a summary, however full the
// window is. A session with too little to summarise is an error. After any error
// the model sees what it saw before.
//
// Like Run, it waits for the running turn to end. The session's budget pays for
// the summary.
func (s *Session) Compact(ctx context.Context) error {
	_, err := s.inner.Command(ctx, "compact", "")
	return err
}

// Status is where a session stands.
type Status struct {
	Model    string `json:"model"`
	Scripted bool   `json:"scripted,omitempty"`
	// Preset is what holds outside plan mode.
	Preset   string `json:"preset"`
	Planning bool   `json:"planning,omitempty"`
	Goal     string `json:"goal,omitempty"`
	// Context is how many tokens of the Window the latest step took, or after an undo an estimate of those in use.
	Context int `json:"context"`
	Window  int `json:"window"`
	// Usage is the whole session's, with its sub-agents'.
	Usage event.Usage `json:"usage"`
	// Addresses are the URLs at which a browser on this machine reaches the running jobs, with spaces between them.
	Addresses string `json:"addresses,omitempty"`
}

// Status returns where a new session would stand.
func (h *Host) Status() Status { return statusOf(h.runtime.Preview()) }

// Status returns where the session stands. It is cheap, also during a turn.
func (s *Session) Status() Status { return statusOf(s.inner) }

func statusOf(s *agent.Session) Status {
	c, meter, header := s.State.Controls(), s.State.Meter(), s.Model.CurrentHeader()
	used := meter.Step.Input + meter.Step.Output
	if _, undone := s.State.Undone(); undone && used > 0 {
		used = s.State.Tokens()
	}
	return Status{
		Model: header.Model, Scripted: header.Scripted, Preset: s.Preset().String(), Planning: c.Planning, Goal: c.Goal,
		Context: used, Window: cmp.Or(s.State.Window(), header.Window), Usage: meter.Session.Usage,
		Addresses: strings.Join(s.Ports.Addresses(), " "),
	}
}

// SetPreset switches the preset, at once and also for later resumes. A lower
// one stops the background jobs. Rules, hooks and budgets hold under all, and
// a policy may forbid the higher ones.
//
// Like the session's other settings, it fails with [ErrBlocked] if a hook objects.
func (s *Session) SetPreset(ctx context.Context, name string) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return s.inner.Changer.SetPreset(ctx, name) })
}

// Allow adds an allow rule for the rest of the session, and with save to the
// user's own recipe too. It lifts no deny or ask rule, no hook and no ceiling.
// To save needs a host with [Options.Discover].
func (s *Session) Allow(ctx context.Context, text string, save bool) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return s.inner.Changer.Allow(ctx, text, save) })
}

// SetModel switches to another model on the same server, from the next step on.
// The recipe's window and price stay as they are.
func (s *Session) SetModel(ctx context.Context, name string) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return settings.SetModel(ctx, s.inner.Parts, name) })
}

// SetGoal gives the session a lasting objective, or with no text clears it. From
// the next turn on, an answer ends no turn until the model has reported the goal
// met or blocked; a budget or a cancel still does.
func (s *Session) SetGoal(ctx context.Context, text string) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return goal.Set(ctx, s.inner.Parts, text) })
}

// SetPlanning turns plan mode on or off, at once. While it is on, the gate lets
// nothing be written, by sub-agents either, and the model is to submit a plan.
// It ends when a person accepts that through the [Asker].
func (s *Session) SetPlanning(ctx context.Context, on bool) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return plan.Set(ctx, s.inner.Parts, on) })
}

// RecordFeedback journals a person's remark on the session. It has at
// most 64 KiB. The model never sees it.
func (s *Session) RecordFeedback(ctx context.Context, text string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return settings.RecordFeedback(s.inner.Parts, text)
}

// Close cancels whatever is running, waits for it, and lets go of the session,
// which can then be resumed. A further call only waits for the first.
func (s *Session) Close() error {
	return s.inner.Close()
}
