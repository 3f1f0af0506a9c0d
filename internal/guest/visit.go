package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/sandbox"
)

// visit is one call of a guest. During init, or with a stub, it has no session.
type visit struct {
	guest   *Guest
	session *Session
	hook    bool
	// earlier, if not nil, takes the place of the guest's state.
	earlier map[string]json.RawMessage
	// gate takes the guest's calls. A hook makes none.
	gate *gate.Gate
	// mayCall, if set, takes the place of the tools grant.
	mayCall func(tool string) error
	// written holds the state that the guest has put, until the call succeeds.
	written map[string]json.RawMessage
	// answers holds the outcomes of the ops that are done once.
	answers map[string]func() (json.RawMessage, error)
	// named holds the sessions that the user's message names, once the guest has asked for one.
	named map[string]bool
	// watch is nil unless the guest is asked again when its files change.
	watch Watch
	// stub, if set, answers in place of the session.
	stub  func(abi.Request) abi.Response
	log   log
	spent [len(allowances)]int
	stop  context.CancelCauseFunc
}

func (s *Session) newVisit(g *Guest, through *gate.Gate) *visit {
	v := &visit{guest: g, session: s, gate: through}
	if s.Log != nil {
		v.log.show = func(line string) { s.Log(g.Name, line) }
	}
	return v
}

// run runs the guest's Wasm with the visit as its host.
func (v *visit) run(ctx context.Context, wasm func(context.Context, sandbox.Host) ([]byte, error)) ([]byte, error) {
	inner, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	v.stop = stop
	reply, err := wasm(inner, sandbox.Host{Call: v.serve, Log: v.log.write})
	if overdrawn, ok := errors.AsType[*sandbox.LimitError](context.Cause(inner)); ok && ctx.Err() == nil {
		return nil, overdrawn
	}
	return reply, err
}

// Run is one run of a guest's code, as package host describes it.
type Run struct {
	Guest, Role, Name string
	CallID            string
	Began             time.Time
	Duration          time.Duration
	Failed            bool
}

// timed runs a guest's code, and tells the session how long that took.
func timed[In, Out any](ctx context.Context, v *visit, run Run, handle handler[In, Out], in In) (Out, error) {
	if v.session.OnRun == nil {
		return handle(ctx, v, in)
	}
	run.Guest, run.Began = v.guest.Name, time.Now()
	if within := gate.Current(ctx); run.CallID == "" && within != nil {
		run.CallID = within.ID
	}
	out, err := handle(ctx, v, in)
	run.Duration, run.Failed = time.Since(run.Began), err != nil
	v.session.OnRun(run)
	return out, err
}

// An allowance bounds one kind of work that the host does for a guest in one
// call. The time limit does not, as it leaves out the wait for the host.
type allowance int

const (
	logBytes     allowance = iota
	fileReads              // files and folders opened
	fileNames              // parts of paths, and entries of folders
	answerBytes            // of every op but tool and http, which the budget bounds
	refusedCalls           // which the journal keeps, with their arguments
	refusedBytes
	proposals
)

var allowances = [...]struct {
	limit string
	most  int
	unit  string // empty for bytes
	// perSecond says that most is for each second of the time limit.
	perSecond bool
}{
	logBytes:     {"log", 1 << 20, "", false},
	fileReads:    {"reads", 1000, "files and folders", true},
	fileNames:    {"reads", 100_000, "names", true},
	answerBytes:  {"reads", 16 << 20, "", true},
	refusedCalls: {"refusals", 100, "calls", false},
	refusedBytes: {"refusals", 1 << 20, "", false},
	proposals:    {"proposals", 20, "memories", false},
}

// spend uses some of an allowance. Once that is overdrawn, it stops the guest.
func (v *visit) spend(kind allowance, n int) error {
	a := allowances[kind]
	if a.perSecond {
		a.most *= max(1, int(v.guest.Limits.Time/time.Second))
	}
	v.spent[kind] += n
	if v.spent[kind] <= a.most {
		return nil
	}
	err := &sandbox.LimitError{Guest: v.guest.Name, Limit: a.limit, Max: fmt.Sprint(a.most, " ", a.unit)}
	if a.unit == "" {
		err.Max = fmt.Sprint(a.most>>20, " MiB")
	}
	v.stop(err)
	return err
}

// How much of one call's log is shown.
const (
	shownLines = 1000
	shownBytes = 64 << 10
)

// A log shows what a guest prints and logs in one call, a line at a time.
type log struct {
	show         func(line string) // nil if nobody reads it, or no more is shown
	lines, bytes int
}

func (l *log) write(text string) {
	for line := range strings.Lines(text) {
		if l.show == nil {
			return
		}
		room := shownBytes - l.bytes
		if l.lines < shownLines && room > 0 {
			l.show(strings.TrimRight(strings.Map(printable, line[:min(len(line), room)]), " "))
		}
		l.lines++
		l.bytes += len(line)
		if l.lines > shownLines || l.bytes > shownBytes {
			l.show("(the rest of this call's log is left out)")
			l.show = nil
		}
	}
}

func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return ' '
	}
	return r
}
