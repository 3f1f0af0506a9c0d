// Package manual_test holds the README and docs to the code.
package manual_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pages(t *testing.T) []string {
	guides, _ := fs.Glob(os.DirFS(root), "docs/*.md")
	reference, _ := fs.Glob(os.DirFS(root), "docs/reference/*.md")
	if len(guides) == 0 || len(reference) == 0 {
		t.Fatal("the manual has no pages")
	}
	return slices.Concat([]string{"README.md"}, guides, reference)
}

// all returns the first group of each match.
func all(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func snippets(language, text string) []string { return all("(?s)```"+language+"\n(.*?)```", text) }

func anchors(page string) (slugs []string) {
	for _, heading := range all(`(?m)^#+ (.*)`, page) {
		slugs = append(slugs, regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(heading), " ", "-"), ""))
	}
	return slugs
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, page), "")
		for _, link := range all(`\]\(([^:)\s]+)\)`, prose) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which is missing", page, link)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, link)
			}
		}
	}
}

func TestEveryPageIsListed(t *testing.T) {
	for _, page := range pages(t)[1:] {
		index, link := "README.md", page
		if name, ok := strings.CutPrefix(page, "docs/reference/"); ok && name != "README.md" {
			index, link = "docs/reference/README.md", name
		}
		if !strings.Contains(read(t, index), "("+link+")") {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}

func TestEveryRecipeLoads(t *testing.T) {
	for _, page := range pages(t) {
		for _, snippet := range snippets("toml", read(t, page)) {
			if strings.Contains(snippet, "[[reply]]") || strings.Contains(snippet, "\nreply = ") || strings.Contains(snippet, "[[case]]") || strings.Contains(snippet, "oci://") || strings.Contains(snippet, "[tenant.") {
				continue // a script, a policy's cases, a bundle's use or a server's file, which other tests run
			}
			files := map[string]string{"recipe.toml": regexp.MustCompile(`(?m)^sha256 = .*`).ReplaceAllString(snippet, "")}
			for _, named := range all(`"(?:\./)?([\w/-]+\.(?:wasm|js|toml))"`, snippet) {
				files[named] = ""
			}
			for _, named := range all(`"([\w-]+\.bridle)"`, snippet) {
				files[named] = read(t, "internal/context/knowledge/testdata/v1.bridle")
			}
			dir := t.TempDir()
			ht.WriteFiles(t, dir, files)
			sources := recipe.Sources{Named: filepath.Join(dir, "recipe.toml")}
			if strings.Contains(snippet, "[policy]") {
				sources = recipe.Sources{Policies: []string{sources.Named}}
			}
			if _, err := recipe.Load(sources); err != nil {
				t.Errorf("%s: %v, in\n%s", page, err, snippet)
			}
		}
	}
}

func TestEveryEventAndCommandIsDescribed(t *testing.T) {
	for _, name := range all(`return "(.*)"`, read(t, "host/event/names.go")) {
		ht.Contains(t, read(t, "docs/reference/events.md"), "`"+name+"`")
	}
	for _, command := range ht.New(t, ht.Setup{}).Commands() {
		ht.Contains(t, read(t, "docs/reference/sessions.md"), "| `/"+command.Name)
	}
	var e event.Event
	if err := e.UnmarshalJSON([]byte(snippets("json", read(t, "docs/reference/events.md"))[0])); err != nil || e.Data != (event.UserMessage{Text: "fix it"}) {
		t.Errorf("the sample event is %+v, %v", e, err)
	}
}

func TestTheReadmesHookTheManualsScriptAndItsSkillWork(t *testing.T) {
	readme, agents := read(t, "README.md"), read(t, "docs/reference/agents.md")
	_, rest, _ := strings.Cut(snippets("toml", readme)[0], "[permissions]")
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]" + rest, Beside: map[string]string{"frozen.js": snippets("js", readme)[0]},
		Files: map[string]string{"a": "TODO", "b": "", "find.js": snippets("js", agents)[0], ".agents/skills/r/SKILL.md": snippets("markdown", agents)[0]},
		Replies: []modeltest.Reply{
			ht.Use("write", `{"path":"go.mod","content":""}`, "shell", `{"command":"echo >go.mod"}`, "skill", `{"name":"release"}`,
				"program", `{"path":"find.js","inputs":{"paths":["a","b"]},"allowed_tools":["read"]}`),
			ht.Say("ok"),
		},
	})
	if result, err := w.Session(host.SessionOptions{}).Run(t.Context(), "go"); result.Unanswered != 2 || strings.Count(w.Sent(), "hook frozen asks") != 2 {
		t.Errorf("got %+v, %v", result, err)
	}
	ht.Contains(t, w.Sent(), "Follow checklist.md", `[\"a\"]`)
}

func TestTheArchitecturePageMapsEveryFolder(t *testing.T) {
	mapped := all(`([\w-]+)/`, snippets("text", read(t, "docs/architecture.md"))[0])
	// The map describes what these hold in a phrase.
	summarised := regexp.MustCompile(`^(\.|guests/.+/|examples/demo/|internal/(testkit|guest/builtin)/|cmd/bridle/internal/cli/)|testdata|node_modules`)
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		folder := filepath.ToSlash(filepath.Dir(name))
		if strings.HasSuffix(name, ".go") && !summarised.MatchString(folder) && !slices.Contains(mapped, filepath.Base(folder)) {
			t.Errorf("the map lacks %s", folder)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
