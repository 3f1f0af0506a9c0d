package skill

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/internal/text/tokens"
)

// ToolName names the tool that loads a skill. A body has the source skill:NAME.
const ToolName = "skill"

// Shelf is the skills of one turn.
type Shelf struct {
	Skills []Skill
	State  *fold.State
	Hooks  *hook.Chain
	Log    *journal.Log

	// seen is the surface's generation and the number of loads at the last step.
	seen [2]int
}

// Sections list the skills for the system text, one each, so that a hook which
// withholds one leaves the others.
func (s *Shelf) Sections() (sections []prompt.Section) {
	if len(s.Skills) > 0 {
		sections = append(sections, prompt.Own("skills",
			"Skills are instructions for particular tasks. When a task fits one of these, load it with the skill tool before you start."))
	}
	for _, skill := range s.Skills {
		sections = append(sections, prompt.Fixed("skills/"+skill.Name, "Skill "+skill.Name+": "+skill.Description))
	}
	return sections
}

// Tool returns the tool that loads one of the shelf's skills.
func (s *Shelf) Tool() *gate.Tool {
	spec := abi.ToolSpec{
		Name: ToolName, Description: "Load a skill's instructions, by the name that the system text lists.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"],"additionalProperties":false}`),
	}
	return gate.MustTool(spec, gate.Traits{}, func(_ *rule.Set, args struct{ Name string }) (gate.Plan, error) {
		return gate.TextPlan(func(ctx context.Context) (string, error) { return s.load(ctx, args.Name) }), nil
	})
}

func (s *Shelf) load(ctx context.Context, name string) (string, error) {
	var names []string
	for _, skill := range s.Skills {
		names = append(names, skill.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return "", fmt.Errorf("there is no skill %.80q%s; the skills are %s", name, suggest.Hint(name, names), strings.Join(names, ", "))
	}
	skill := s.Skills[i]
	if skill.Dir != "" {
		skill.Body = "This skill's other files are in " + skill.Dir + ".\n\n" + strings.ReplaceAll(skill.Body, "${CLAUDE_SKILL_DIR}", skill.Dir)
	}
	out, err := s.Hooks.Fire(ctx, abi.Hook{Event: abi.PreContext, Source: ToolName + ":" + name, Text: skill.Body})
	if err != nil {
		return "", err
	} else if out.Block != nil {
		return "", fmt.Errorf("the skill was %s", out.Block)
	}
	if err := s.checkRoom(name, out.Text); err != nil {
		return "", err
	}
	return fmt.Sprintf("Loaded. The instructions of %s follow as context; work by them.", name),
		s.Log.Append(event.SkillLoad{Name: name, Dir: skill.Dir, Text: out.Text})
}

// checkRoom keeps the loaded skills within half of the window. They stay for
// good, so more could leave a session that no compaction can make room in.
func (s *Shelf) checkRoom(name, text string) error {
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

// BeforeStep puts each loaded skill on the surface unless it is there, which
// also brings it back after a compaction.
func (s *Shelf) BeforeStep(context.Context) error {
	loaded, loads := s.State.Skills()
	now := [2]int{s.State.Generation(), loads}
	if now == s.seen || len(loaded) == 0 {
		return nil
	}
	s.seen = now
	shown := map[string]string{}
	for _, entry := range s.State.Entries() {
		if m, ok := entry.Data.(event.ContextMessage); ok && strings.HasPrefix(m.Source, ToolName+":") {
			shown[m.Source] = m.Text
		}
	}
	for _, skill := range loaded {
		if source := ToolName + ":" + skill.Name; shown[source] != skill.Text {
			if err := s.Log.Append(event.ContextMessage{Source: source, Text: skill.Text}); err != nil {
				return err
			}
		}
	}
	return nil
}
