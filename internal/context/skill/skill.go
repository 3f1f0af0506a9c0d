// Package skill finds skills, tells the model their names, and puts the body of
// each one that it loads on the surface. A skill registers no tool and grants
// nothing but the reading of its own folder.
package skill

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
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

// frontMatter is what Bridle reads of it. Other keys, such as allowed-tools,
// are ignored: a skill grants nothing.
type frontMatter struct {
	Name        string
	Description string
	// Manual is disable-model-invocation.
	Manual bool
}

const (
	maxDescription = 1024
	maxFrontMatter = 16 << 10
)

var (
	fence = lazy.Regexp(`(?m)^---[ \t]*$`)
	key   = regexp.MustCompile(`^["']?([\w-]+)["']?[ \t]*:[ \t]*(.*)$`)
	// quoted is a value in quotes, and perhaps a comment.
	quoted = lazy.Regexp(`^("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')(?:\s+#.*)?$`)
	// name is compiled on demand, since its classes are large.
	name = lazy.Regexp(`^[\pL\pN][\pL\pN _.:-]{0,63}$`)
	// blockMark starts a value that continues on the following lines.
	blockMark = lazy.Regexp(`^[|>][\d+-]{0,2}(\s+#.*)?$`)
)

// parse reads a SKILL.md. Where the front matter gives none that will do, the
// folder gives the name, and the first line of text the description.
func parse(folder, text string) (s Skill, manual bool, err error) {
	var front frontMatter
	s.Body = strings.TrimSpace(text)
	if at := fence().FindAllStringIndex(s.Body, 2); len(at) > 0 && at[0][0] == 0 {
		if len(at) == 1 || at[1][0] > maxFrontMatter {
			return s, false, errors.New("its front matter has no closing --- within 16 KiB")
		}
		front, s.Body = readFrontMatter(s.Body[at[0][1]:at[1][0]]), strings.TrimSpace(s.Body[at[1][1]:])
	}
	firstLine, _, _ := strings.Cut(s.Body, "\n")
	s.Name = strings.TrimSpace(front.Name)
	if !name().MatchString(s.Name) {
		s.Name = folder
	}
	s.Description = cmp.Or(strings.TrimSpace(front.Description), strings.Trim(firstLine, "# "))
	return s, front.Manual, s.Check()
}

// readFrontMatter takes each key by itself, since real front matter is often
// not valid YAML as a whole: `description: Use when: …`.
func readFrontMatter(text string) (front frontMatter) {
	values, current := map[string]string{}, ""
	text = strings.TrimLeft(text, "\n")
	indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.TrimPrefix(line, indent)
		if parts := key.FindStringSubmatch(line); parts != nil {
			current, line = strings.ToLower(parts[1]), parts[2]
			values[current] = ""
		}
		if !blockMark().MatchString(strings.TrimSpace(line)) && !strings.HasPrefix(line, "#") {
			values[current] += " " + strings.TrimSpace(line)
		}
	}
	// In a description, # is more often a number sign than a comment.
	word := func(key string) string {
		value, _, _ := strings.Cut(values[key], " #")
		return scalar(value)
	}
	manual := strings.ToLower(word("disable-model-invocation"))
	return frontMatter{word("name"), scalar(values["description"]), manual == "true" || manual == "yes"}
}

func scalar(value string) string {
	value = strings.TrimSpace(value)
	parts := quoted().FindStringSubmatch(value)
	if parts == nil {
		return value
	}
	inner := parts[1][1 : len(parts[1])-1]
	if value[0] == '\'' {
		return strings.ReplaceAll(inner, "''", "'")
	} else if unquoted, err := strconv.Unquote(parts[1]); err == nil {
		return unquoted
	}
	return inner
}
