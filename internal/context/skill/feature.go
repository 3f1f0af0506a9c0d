package skill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/internal/text/tokens"
)

// toolName names the tool that loads a skill. A body has the source skill:NAME.
const toolName = "skill"

// Feature finds the skills anew for each turn.
func Feature(p feature.Parts, from Sources) feature.Feature {
	return feature.Feature{Reserves: []string{toolName}, ForTurn: func(context.Context) feature.Feature {
		skills, warnings := from.Find(p.Rules())
		s := &shelf{Parts: p, skills: skills}
		f := feature.Feature{BeforeStep: s.beforeStep}
		for _, text := range warnings {
			f.Warnings = append(f.Warnings, event.Notice{Source: "skills", Text: text})
		}
		if len(skills) > 0 {
			f.Tools, f.Sections = []*gate.Tool{s.tool()}, s.sections()
		}
		return f
	}}
}

// shelf is the skills of one turn.
type shelf struct {
	feature.Parts
	skills []Skill

	// seen is the surface's generation and the number of loads at the last step.
	seen [2]int
}

// sections list the skills, one each, so that a hook which withholds one leaves the others.
func (s *shelf) sections() []feature.Section {
	const intro = "Skills are instructions for particular tasks. When a task fits one of these, load it with the skill tool before you start."
	sections := []feature.Section{{Name: "skills", Text: feature.Fixed(intro), Own: true, Tool: toolName}}
	for _, skill := range s.skills {
		sections = append(sections, feature.Section{
			Name: "skills/" + skill.Name, Text: feature.Fixed("Skill " + skill.Name + ": " + skill.Description), Tool: toolName,
		})
	}
	return sections
}

func (s *shelf) tool() *gate.Tool {
	type args struct {
		Name string `json:"name"`
	}
	const description = "Load a skill's instructions, by the name that the system text lists."
	return gate.BuiltIn(toolName, description, gate.Traits{}, func(_ *rule.Set, a args) (gate.Plan, error) {
		return gate.TextPlan(func(ctx context.Context) (string, error) { return s.load(ctx, a.Name) }), nil
	})
}

func (s *shelf) load(ctx context.Context, name string) (string, error) {
	var names []string
	for _, skill := range s.skills {
		names = append(names, skill.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return "", fmt.Errorf("there is no skill %.80q%s; the skills are %s", name, suggest.Hint(name, names), strings.Join(names, ", "))
	}
	skill := s.skills[i]
	if skill.Dir != "" {
		skill.Body = "This skill's other files are in " + skill.Dir + ".\n\n" + strings.ReplaceAll(skill.Body, "${CLAUDE_SKILL_DIR}", skill.Dir)
	}
	out, err := s.Hooks.Screen(ctx, surface.Source{Kind: surface.FromFeature, Name: toolName + ":" + name}, skill.Body)
	if err := cmp.Or(err, out.Err("skill")); err != nil {
		return "", err
	}
	if err := s.checkRoom(name, out.Text); err != nil {
		return "", err
	}
	return fmt.Sprintf("Loaded. The instructions of %s follow as context; work by them.", name),
		s.Log.Append(event.SkillLoad{Name: name, Dir: skill.Dir, Text: out.Text})
}

// checkRoom keeps the loaded skills within half of the window. They stay for
// good, so more could leave a session that no compaction can make room in.
func (s *shelf) checkRoom(name, text string) error {
	loaded, _ := s.State.Skills()
	texts := []string{text}
	for _, other := range loaded {
		if other.Name != name {
			texts = append(texts, other.Text)
		}
	}
	all, room := strings.Join(texts, "\n"), s.State.Window()/2
	if room == 0 || len(all) <= room { // a token is a byte at least
		return nil
	}
	if count := tokens.Count(all); count > room {
		return fmt.Errorf("with %s, the loaded skills would take %d tokens, and may take %d, half of the context window; go on without it, and tell the user",
			name, count, room)
	}
	return nil
}

// beforeStep puts each loaded skill on the surface unless it is there, which
// also brings it back after a compaction.
func (s *shelf) beforeStep(context.Context, *feature.Turn) error {
	loaded, loads := s.State.Skills()
	now := [2]int{s.State.Generation(), loads}
	if now == s.seen || len(loaded) == 0 {
		return nil
	}
	s.seen = now
	shown := map[string]string{}
	for _, entry := range s.State.Entries() {
		if m, ok := entry.Data.(event.ContextMessage); ok && strings.HasPrefix(m.Source, toolName+":") {
			shown[m.Source] = m.Text
		}
	}
	for _, skill := range loaded {
		if source := toolName + ":" + skill.Name; shown[source] != skill.Text {
			if err := s.Log.Append(event.ContextMessage{Source: source, Text: skill.Text}); err != nil {
				return err
			}
		}
	}
	return nil
}
