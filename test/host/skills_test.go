package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func skillFile(description string) string {
	return "---\ndescription: " + description + "\nallowed-tools: Bash\n---\nBody of " + description
}

func TestSkillsAreMergedAndOnlyListed(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	ht.WriteFiles(t, home, texts{".claude/skills/d/SKILL.md": skillFile("user d"), ".agents/skills/c/SKILL.md": skillFile("user c"), "more/e/SKILL.md": skillFile("home e")})
	for isolated, want := range map[bool]string{false: "app a, recipe b, workspace c, user d, home e", true: "app a, recipe b, home e"} {
		w := ht.Prepare(t, ht.Setup{
			Recipe: fmt.Sprintf("[context]\nskill_dirs = ['skills', '~/more']\nisolated = %t\n[permissions]\ndeny = ['read(denied)']", isolated),
			Beside: texts{"skills/a/SKILL.md": skillFile("recipe a"), "skills/b/SKILL.md": skillFile("recipe b"), "outside.md": "outside text"},
			Files: texts{
				".agents/skills/b/SKILL.md": skillFile("workspace b"), ".claude/skills/c/SKILL.md": skillFile("workspace c"),
				".claude/skills/broken/SKILL.md": "---\nname: broken", ".claude/skills/denied/SKILL.md": skillFile("denied"),
				".claude/skills/linked/other": "", ".claude/skills/README.md": "",
			},
			Replies: replies{ht.Say("ok")},
		})
		must(t, os.Symlink(filepath.Join(filepath.Dir(w.Options.Recipe), "outside.md"), filepath.Join(w.Workspace, ".claude/skills/linked/SKILL.md")))
		w.Options.Discover, w.Options.Skills = w.Workspace, []host.Skill{{Name: "a", Description: "app a", Body: "Body"}}
		w.Reopen()
		s := w.Run("go")

		var listed []string
		for _, section := range ht.All[event.RequestHeader](w, s)[0].Sections {
			if strings.HasPrefix(section.Name, "skills/") {
				listed = append(listed, section.Text[len("Skill a: "):])
			}
		}
		equal(t, "the skills", strings.Join(listed, ", "), want)
		ht.Lacks(t, w.Sent(), "Body")
		if !isolated {
			ht.Contains(t, fmt.Sprint(ht.All[event.Notice](w, s)), "broken/SKILL.md is skipped", "denied by rule read(denied)", "outside the workspace")
		}
	}
}

func TestALoadedSkillOpensItsFolderAndSurvivesCompactionAndResume(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[context]\nskill_dirs = ['skills']\n[permissions]\ndeny = ['read(*.key)']",
		Beside: texts{"skills/pdf/SKILL.md": skillFile("forms"), "skills/pdf/ref.md": "reference", "skills/pdf/a.key": "", "skills/other.md": ""},
		Replies: replies{
			ht.Use("skill", `{"name":"pfd"}`, "skill", `{"name":"pdf"}`), ht.Use("skill", `{"name":"pdf"}`),
			ht.Say(strings.Repeat("a long answer ", 2000)), ht.Say("short"), ht.Say("the summary"), ht.Say("ok"),
		},
	})
	s := w.Session(host.SessionOptions{})
	status := func(tool, name string) event.Status {
		return callTool(t, s, tool, argsFor(tool, filepath.Join(filepath.Dir(w.Options.Recipe), "skills", name))).Status
	}
	equal(t, "a read before the load", status("read", "pdf/ref.md"), event.Refused)
	for _, prompt := range []string{"go", "and now?"} {
		_, err := s.Run(t.Context(), prompt)
		must(t, err)
	}
	ht.Contains(t, w.Sent(), `did you mean \"pdf\"`, "skills/pdf")
	equal(t, "the bodies sent", strings.Count(w.Sent(), "Body of forms"), 1)

	must(t, s.Compact(t.Context()))
	w.Reopen()
	s, err := w.Resume(t.Context(), s.ID(), host.SessionOptions{})
	must(t, err)
	_, err = s.Run(t.Context(), "more")
	must(t, err)
	ht.Lacks(t, w.Sent(), "a long answer")
	equal(t, "the bodies sent after compaction", strings.Count(w.Sent(), "Body of forms"), 1)
	equal(t, "a read beside it", status("read", "pdf/ref.md"), event.Ran)
	equal(t, "a denied read beside it", status("read", "pdf/a.key"), event.Refused)
	equal(t, "a read above it", status("read", "other.md"), event.Refused)
	equal(t, "a write beside it", status("write", "pdf/ref.md"), event.Refused)
}

func TestSkillsAreScopedToAnAgent(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{
		Recipe: "[context]\nskill_dirs = ['main']\n" + subAgent,
		Beside: texts{
			"sub.toml": "context.skill_dirs = ['sub']", "main/a/SKILL.md": skillFile("main's folder"), "sub/b/SKILL.md": skillFile("sub's folder"),
		},
		Replies: replies{delegation, ht.Say("ok"), ht.Say("done")},
	})
	w.Options.Skills = []host.Skill{{Name: "c", Description: "main's own", Body: "x"}, {Name: "d", Description: "sub's own", Body: "x", Agent: "sub"}}
	w.Reopen()
	w.Run("go")
	child := string(w.Model.Bodies()[1])
	ht.Contains(t, child, "sub's folder", "sub's own")
	ht.Lacks(t, child, "main's")
	ht.Contains(t, w.Sent(), "main's folder", "main's own")
	ht.Lacks(t, w.Sent(), "sub's")
}

func TestAToolThatIsDeniedOutrightIsNotOffered(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\ndeny = ['write', 'glob', 'read(a)']\nask = ['grep']", Replies: replies{ht.Use("edit", `{"path":"b","old_text":"a","new_text":"b"}`), ht.Say("ok")},
	})
	tools, _, err := w.Tools(t.Context(), host.SessionOptions{Workspace: w.Workspace})
	must(t, err)
	w.Run("go")
	verdicts := map[string]event.Verdict{}
	for _, tool := range tools {
		verdicts[tool.Name] = tool.Finding.Verdict
		equal(t, "whether "+tool.Name+" is offered", strings.Contains(w.Sent(), `"name":"`+tool.Name+`","description"`), tool.Finding.Verdict != event.Deny)
	}
	equal(t, "the verdicts", fmt.Sprint(verdicts["write"], verdicts["edit"], verdicts["glob"], verdicts["grep"], verdicts["read"]), "deny deny deny ask allow")
	ht.Contains(t, w.Sent(), "denied by rule write")
}

func TestEverySkillThatIsLostOrGarbledIsNamed(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{
		Beside: texts{"private": "outside text"}, Instructions: true,
		Files: texts{
			"skills/SKILL.md": skillFile("loose"), "skills/lower/skill.md": skillFile("lower case"), "skills/latin/SKILL.md": skillFile("caf\xe9"),
			"skills/a/SKILL.md": "---\nname: twin\n---\nfirst twin", "skills/b/SKILL.md": "---\nname: twin\n---\nsecond twin", "skills/linked/other": "",
			"skills/deploy/SKILL.md": "---\ndisable-model-invocation: true\n---\nA", ".claude/skills/deploy/SKILL.md": skillFile("shadowed"),
			"AGENTS.md": "na\xefve",
		},
		Replies: replies{ht.Say("ok"), ht.Say("ok")},
	})
	recipe, err := os.ReadFile(w.Options.Recipe)
	must(t, err)
	must(t, os.WriteFile(w.Options.Recipe, fmt.Appendf(recipe, "\n[context]\nskill_dirs = [%q]", filepath.Join(w.Workspace, "skills")), 0o600))
	must(t, os.Symlink(filepath.Join(filepath.Dir(w.Options.Recipe), "private"), filepath.Join(w.Workspace, "skills/linked/SKILL.md")))
	must(t, os.Symlink("nowhere", filepath.Join(w.Workspace, "skills/dangling")))
	w.Reopen()
	s := w.Run("go")
	_, err = s.Run(t.Context(), "again")
	must(t, err)

	ht.Contains(t, w.Sent(), "lower case", "first twin", "Skill latin")
	ht.Lacks(t, w.Sent(), "outside text", "second twin", "shadowed")
	notices := fmt.Sprint(ht.All[event.Notice](w, s))
	for _, want := range []string{
		"skills/SKILL.md is skipped: each skill needs a folder", "b/SKILL.md is skipped: the skill in a is also named", "linked/SKILL.md is skipped",
		"dangling is skipped", "latin/SKILL.md is not UTF-8", "AGENTS.md is not UTF-8",
	} {
		equal(t, "the notices that say "+want, strings.Count(notices, want), 1)
	}
}

func TestSkillsCannotFillTheWindow(t *testing.T) {
	third := skillFile("x") + " in ${CLAUDE_SKILL_DIR}/run.py" + strings.Repeat(" word", 5000)
	w := ht.New(t, ht.Setup{
		Recipe:  "context_window = 16000",
		Files:   texts{".agents/skills/a/SKILL.md": third, ".agents/skills/b/SKILL.md": third},
		Replies: replies{ht.Use("skill", `{"name":"a"}`, "skill", `{"name":"a"}`, "skill", `{"name":"b"}`), ht.Say("ok")},
	})
	s := w.Run("go")
	equal(t, "the loads", len(ht.All[event.SkillLoad](w, s)), 2)
	ht.Contains(t, w.Sent(), "with b, the loaded skills would take", "skills/a/run.py")
}

func TestWhatTheModelCannotReachIsNotListed(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\ndeny = ['skill', 'task']\n" + subAgent + "description = 'Reviews things'", Beside: texts{"sub.toml": ""},
		Files: texts{".agents/skills/a/SKILL.md": skillFile("forms")}, Replies: replies{ht.Say("ok")},
	})
	w.Run("go")
	ht.Lacks(t, w.Sent(), "forms", "skill tool", "Reviews things")
}

func TestTheApplicationsSkillsAreChecked(t *testing.T) {
	for want, skills := range map[string][]host.Skill{
		"given twice":        {{Name: "a", Body: "x"}, {Name: "a", Body: "y"}},
		"there is no folder": {{Name: "a", Body: "x", Dir: filepath.Join(t.TempDir(), "absent")}},
		"no [[agent]] named": {{Name: "a", Body: "x", Agent: "nobody"}},
	} {
		w := ht.Prepare(t, ht.Setup{})
		w.Options.Skills = skills
		h, err := host.Open(t.Context(), w.Options)
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint(h.Warnings())
			must(t, h.Close())
		}
		ht.Contains(t, said, want)
	}
}
