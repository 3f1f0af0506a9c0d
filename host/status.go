package host

import (
	"cmp"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/workspace"
)

// Status is where a session stands.
type Status struct {
	Model    string `json:"model"`
	Scripted bool   `json:"scripted,omitempty"`
	// Preset is what holds outside plan mode.
	Preset   string `json:"preset"`
	Planning bool   `json:"planning,omitempty"`
	Goal     string `json:"goal,omitempty"`
	// Context is how many tokens of the Window the latest step took.
	Context int `json:"context"`
	Window  int `json:"window"`
	// Usage is the whole session's, with its sub-agents'.
	Usage event.Usage `json:"usage"`
}

// Status returns where a new session would stand.
func (h *Host) Status() Status {
	return h.newSession(h.agent, workspace.Workspace{}, SessionOptions{}).Status()
}

// Status returns where the session stands. It is cheap, also during a turn.
func (s *Session) Status() Status {
	c, meter, header := s.state.Controls(), s.state.Meter(), s.model.Header(s.state.Controls().Model)
	return Status{
		Model: header.Model, Scripted: header.Scripted, Preset: s.preset(c).String(), Planning: c.Planning, Goal: c.Goal,
		Context: meter.Step.Input + meter.Step.Output, Window: cmp.Or(s.state.Window(), s.model.ContextWindow), Usage: meter.Session.Usage,
	}
}
