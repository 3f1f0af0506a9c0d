package fold

import "github.com/bridle/bridle/host/event"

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

// Setup returns what has governed the session last, plan mode aside.
func (s *State) Setup() event.Setup { return locked(s, func() event.Setup { return s.setup }) }
