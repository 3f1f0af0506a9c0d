// Package skill finds skills, tells the model their names, and puts the body of
// each one that it loads on the surface. A skill registers no tool and grants
// nothing but the reading of its own folder.
package skill

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/internal/text/clip"
)

// Skill is a set of instructions that the model can load.
type Skill struct {
	Name, Description, Body string
	// Dir is the real path of the folder that holds its other files, if any.
	Dir string
}

// Check refuses a skill that could not be listed, and tidies its description.
func (s *Skill) Check() error {
	s.Description = clip.Chars(strings.Join(strings.Fields(s.Description), " "), maxDescription+1)
	switch {
	case !name().MatchString(s.Name):
		return fmt.Errorf("%.80q cannot name a skill; use up to 64 letters, digits and -", s.Name)
	case strings.TrimSpace(s.Body) == "":
		return errors.New("it has no instructions")
	}
	return nil
}
