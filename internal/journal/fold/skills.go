package fold

import (
	"slices"

	"github.com/bridle/bridle/host/event"
)

// skills folds the latest load of each skill.
type skills struct {
	loaded []event.SkillLoad
	loads  int
}

func (s *skills) apply(e event.Event) {
	if load, ok := e.Data.(event.SkillLoad); ok {
		s.loaded = slices.DeleteFunc(slices.Clone(s.loaded), func(l event.SkillLoad) bool { return l.Name == load.Name })
		s.loaded, s.loads = append(s.loaded, load), s.loads+1
	}
}

// Skills returns the loaded skills, which the caller must not change, and how
// many loads there have been.
func (s *State) Skills() ([]event.SkillLoad, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.skills.loaded, s.skills.loads
}
