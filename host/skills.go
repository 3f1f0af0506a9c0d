package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/context/skill"
	"github.com/bridle/bridle/internal/workspace"
)

// Skill is a skill that the application gives. It takes the place of any with
// the same name in a folder, and stays when context is isolated.
type Skill struct {
	// Name and Description are all that the model sees until it loads Body.
	Name, Description, Body string
	// Dir, if set, holds files that may be read once the skill is loaded.
	Dir string
	// Agent names the sub-agent that has the skill. Empty means the main agent.
	Agent string
}

// check returns the skill as the shelf takes it.
func (g Skill) check(others []skill.Skill) (s skill.Skill, err error) {
	s = skill.Skill{Name: g.Name, Description: g.Description, Body: g.Body}
	if slices.ContainsFunc(others, func(o skill.Skill) bool { return o.Name == s.Name }) {
		return s, errors.New("it is given twice")
	}
	if err = s.Check(); err != nil || g.Dir == "" {
		return s, err
	}
	if info, err := os.Stat(g.Dir); err != nil || !info.IsDir() {
		return s, fmt.Errorf("there is no folder %s", g.Dir)
	}
	if s.Dir, err = filepath.Abs(g.Dir); err == nil {
		s.Dir, err = workspace.Real(s.Dir)
	}
	return s, err
}

// takeSkills checks the application's skills, and gives each to its agent.
func (h *Host) takeSkills(given []Skill) error {
	h.runtime.Skills = map[string][]skill.Skill{}
	agents := slices.Collect(h.runtime.Agent.All)
	for _, g := range given {
		s, err := g.check(h.runtime.Skills[g.Agent])
		if err != nil {
			return fmt.Errorf("skill %q: %w", g.Name, err)
		}
		if !slices.ContainsFunc(agents, func(a *agent.Agent) bool { return a.Name == g.Agent }) {
			h.warnings = append(h.warnings, fmt.Sprintf("skill %q takes no part: the recipe has no [[agent]] named %q", g.Name, g.Agent))
		}
		h.runtime.Skills[g.Agent] = append(h.runtime.Skills[g.Agent], s)
	}
	return nil
}
