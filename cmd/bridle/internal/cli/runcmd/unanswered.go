package runcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// unanswered collects what a turn lacked for want of an approver, beside the calls that its result counts.
type unanswered struct {
	mu sync.Mutex
	// putBack counts the calls whose changes were put back.
	putBack int
	hosts   map[string]bool
	// rules would have let the calls through. insisted says that a rule or a hook asked, or that no rule would do.
	rules    []string
	insisted bool
}

// note is an approver that never answers.
func (u *unanswered) note(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.insisted = u.insisted || len(r.Rules) == 0 && !r.Unclear
	for _, rule := range r.Rules {
		if !slices.Contains(u.rules, rule) {
			u.rules = append(u.rules, rule)
		}
	}
	return event.Approval{Outcome: event.Unavailable}, nil
}

func (u *unanswered) count(e event.Event) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch d := e.Data.(type) {
	case event.WorkspaceChange:
		if !d.Unclear && d.Approval != nil && d.Approval.Outcome == event.Unavailable {
			u.putBack++
		}
	case event.GateDecision:
		if d.IsConnection() && d.Approval != nil && d.Approval.Outcome == event.Unavailable {
			if u.hosts == nil {
				u.hosts = map[string]bool{}
			}
			u.hosts[render.ConnectionFor(d.Effects[0]).Host] = true
		}
	}
}

// advice says what needed an approval and which flags would do, or returns "".
func (u *unanswered) advice(calls int) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	var parts []string
	if calls > 0 {
		parts = append(parts, render.Count(calls, "call")+" needed an approval, and did not run")
	}
	if len(u.hosts) > 0 {
		parts = append(parts, "connections to "+render.Count(len(u.hosts), "host")+" needed an approval, and were not made")
	}
	if u.putBack > 0 {
		parts = append(parts, "changes by "+render.Count(u.putBack, "call")+" needed an approval, and were put back")
	}
	if parts == nil {
		return ""
	}
	if u.insisted || u.rules == nil {
		parts = append(parts, "an --allow rule lifts the preset's ask, but not a rule's or a hook's, nor that of read-only about a connection")
	}
	if u.rules != nil {
		parts = append(parts, "to allow "+map[bool]string{false: "that", true: "the rest"}[u.insisted]+", add "+allowFlags(u.rules))
	}
	return strings.Join(parts, "; ")
}

// allowFlags spells rules as flags for a POSIX shell.
func allowFlags(rules []string) string {
	const most = 8
	var flags []string
	for _, rule := range rules[:min(len(rules), most)] {
		flags = append(flags, "--allow '"+strings.ReplaceAll(rule, "'", `'\''`)+"'")
	}
	if len(rules) > most {
		flags = append(flags, fmt.Sprintf("and %d more", len(rules)-most))
	}
	return strings.Join(flags, " ")
}
