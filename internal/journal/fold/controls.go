package fold

import (
	"slices"

	"github.com/bridle/bridle/host/event"
)

// Controls fold what a person has set. An empty field leaves the recipe's choice.
type Controls struct {
	Preset   string
	Planning bool
	// Rules are allow rules.
	Rules       []string
	Goal, Model string
}

func (c *Controls) apply(e event.Event) {
	switch data := e.Data.(type) {
	case event.PermissionPreset:
		c.Preset = data.Preset
	case event.PermissionRule:
		c.Rules = append(slices.Clip(c.Rules), data.Rule)
	case event.PlanMode:
		c.Planning = data.On
	case event.GoalSet:
		c.Goal = data.Text
	case event.GoalEnd:
		c.Goal = ""
	case event.ModelSwitch:
		c.Model = data.Model
	}
}

// Controls returns what a person has set.
func (s *State) Controls() Controls { return locked(s, func() Controls { return s.controls }) }

func (s *State) applySetup(e event.Event) {
	switch data := e.Data.(type) {
	case event.SessionStart:
		s.setup = data.Setup
	case event.SessionResume:
		if s.controls.Planning {
			data.Preset = s.setup.Preset
		}
		s.setup = data.Setup
		if t := data.Terms; t != nil { // the folder may have been renamed
			s.start.Workspace, s.start.Dir = string(t.Workspace), string(t.Dir)
		}
	case event.PermissionPreset:
		s.setup.Preset = data.Preset
	}
}

// Setup returns the latest settings. Its preset is the one that holds outside plan mode.
func (s *State) Setup() event.Setup { return locked(s, func() event.Setup { return s.setup }) }
