package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/knowledge"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

const withHandbook = "\n[[knowledge]]\nsource = 'h.bridle'\n"

// handbook returns the file of a package that names a command for rolling back.
func handbook(t testing.TB, id, version, command string) string {
	dir := t.TempDir()
	ht.WriteFiles(t, dir, texts{"deploy.md": "# Rollback\n\nRun " + command + ".\n", "leave.md": "# Holidays\n\nThirty days.\n"})
	p, _, err := knowledge.Pack(t.Context(), dir, id, version)
	must(t, err)
	return string(p.Bytes())
}

func TestPassagesComeWithCitationsOnceAndThroughTheHooks(t *testing.T) {
	redact := ht.On(abi.PreContext, func(_ context.Context, h abi.Hook) (abi.Decision, error) {
		if h.Source != "bridle:knowledge" {
			return abi.Continue(), nil
		}
		return abi.RewriteText(strings.ReplaceAll(h.Text, "hunter2", "…")), nil
	})
	file := handbook(t, "handbook", "1", "undo hunter2")
	w := ht.New(t, ht.Setup{
		Recipe: "[context]\nisolated = true" + withHandbook + ht.Guest("redact", "grants = { rewrite = true }"),
		Beside: texts{"h.bridle": file}, Components: components{"redact": redact},
		Replies: replies{ht.Say("ok"), ht.Use("search_knowledge", `{"query":"holiday"}`, "search_knowledge", `{"query":"\"NEAR(*"}`), ht.Say("ok")},
	})
	s := w.Run("how does a rollback go?")
	ht.Contains(t, w.Sent(), `[handbook@1 deploy.md:1-3 (Rollback)]\n# Rollback\n\nRun undo ….`, "Search the documents of handbook@1")
	ht.Lacks(t, w.Sent(), "Thirty days")

	_, err := s.Run(t.Context(), "the rollback again")
	must(t, err)
	equal(t, "the passage's count", strings.Count(w.Sent(), "Run undo"), 1)
	ht.Contains(t, w.Sent(), `[handbook@1 leave.md:1-3 (Holidays)]`, "No passage has any of these words")
	ht.Lacks(t, w.Journal(s), "hunter2")
	binds := ht.All[event.KnowledgeBind](w, s)
	equal(t, "the number of bindings", len(binds), 1)
	equal(t, "the digest", binds[0].SHA256, knowledge.Digest([]byte(file)))
	equal(t, "the replay's length", len(w.Replay(s.ID())), 3)
}

func TestARuleCanDenyTheKnowledgeTool(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "[permissions]\ndeny = ['search_knowledge']" + withHandbook, Beside: texts{"h.bridle": handbook(t, "h", "1", "undo")}})
	equal(t, "the status", callTool(t, w.Session(host.SessionOptions{}), "search_knowledge", `{"query":"undo"}`).Status, event.Refused)
}

func TestAPackageThatChangesInASessionStopsTheTurnUntilItIsBack(t *testing.T) {
	original := handbook(t, "h", "1", "undo")
	w := ht.New(t, ht.Setup{Recipe: withHandbook, Beside: texts{"h.bridle": original}, Replies: replies{ht.Say("ok"), ht.Say("ok")}})
	s, path := w.Run("hello"), filepath.Join(filepath.Dir(w.Options.Recipe), "h.bridle")
	before, err := os.Stat(path)
	must(t, err)
	stops := func(why string) {
		t.Helper()
		result, err := s.Run(t.Context(), "rollback")
		equal(t, "the reason", result.Reason, event.Failed)
		ht.Contains(t, fmt.Sprint(err), "h@1", why, "put back the file")
		ht.Contains(t, callTool(t, s, "search_knowledge", `{"query":"rollback"}`).Content, why)
		equal(t, "the number of requests", len(w.Model.Bodies()), 1)
	}
	must(t, os.WriteFile(path, []byte(handbook(t, "h", "1", "redo")), 0o644))
	must(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
	stops("it has changed")
	must(t, os.Remove(path))
	stops("it is missing")

	must(t, os.WriteFile(path, []byte(original), 0o644))
	_, err = s.Run(t.Context(), "rollback")
	must(t, err)
	ht.Contains(t, w.Sent(), "Run undo")
}

func TestAResumedSessionKeepsItsPackage(t *testing.T) {
	original := handbook(t, "h", "1", "undo")
	for name, c := range map[string]struct {
		files texts
		want  string
	}{
		"another version":   {texts{"h.bridle": handbook(t, "h", "2", "redo")}, "now names a different package, h@2"},
		"the same version":  {texts{"h.bridle": handbook(t, "h", "1", "redo")}, "now names a different package, h@1"},
		"another id":        {texts{"h.bridle": handbook(t, "g", "1", "undo")}, "no longer names it"},
		"dropped":           {texts{"more.toml": ""}, "no longer names it"},
		"moved, with a new": {texts{"more.toml": "knowledge = [{ source = 'm' }, { source = 'g' }]", "m": original, "g": handbook(t, "g", "1", "redo")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := ht.Prepare(t, ht.Setup{Replies: replies{ht.Say("ok"), ht.Say("ok")}})
			dir := filepath.Dir(w.Options.Recipe)
			ht.WriteFiles(t, dir, texts{"top.toml": "extends = ['agent.toml', 'more.toml']", "more.toml": withHandbook, "h.bridle": original})
			w.Options.Recipe = filepath.Join(dir, "top.toml")
			w.Reopen()
			id := w.Run("hello").ID()
			ht.WriteFiles(t, dir, c.files)
			w.Reopen()
			s, err := w.Resume(t.Context(), id, host.SessionOptions{})
			must(t, err)
			if _, err = s.Run(t.Context(), "rollback"); c.want == "" {
				must(t, err)
				ht.Contains(t, w.Sent(), "[h@1 deploy.md", "[g@1 deploy.md")
				equal(t, "the number of bindings", len(ht.All[event.KnowledgeBind](w, s)), 2)
				return
			}
			ht.Contains(t, fmt.Sprint(err), "bound to the knowledge package h@1", c.want, knowledge.Digest([]byte(original)), "start a new session")
			equal(t, "the number of requests", len(w.Model.Bodies()), 1)
			equal(t, "the number of bindings", len(ht.All[event.KnowledgeBind](w, s)), 1)
			w.Run("a new session works")
		})
	}
}

func TestASubAgentHasItsParentsKnowledgeAndItsOwn(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{Replies: replies{ht.Use("task", `{"agent":"ops","prompt":"rollback"}`), ht.Say("done"), ht.Say("ok")}})
	fsys := fstest.MapFS{}
	for name, text := range (texts{
		"top.toml": fmt.Sprintf("[model]\nname = 'test'\nbase_url = %q\n[context]\nisolated = true\n[[agent]]\nname = 'ops'\nrecipe = 'ops.toml'", w.Model.URL) + withHandbook,
		"ops.toml": "[[knowledge]]\nsource = 'g.bridle'", "h.bridle": handbook(t, "h", "1", "undo"), "g.bridle": handbook(t, "g", "1", "redo"),
	}) {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	w.Options.FS, w.Options.Recipe = fsys, "top.toml"
	w.Reopen()
	s := w.Run("ask ops")
	ht.Contains(t, string(w.Model.Bodies()[1]), "[h@1 deploy.md", "[g@1 deploy.md")
	ht.Lacks(t, w.Sent(), "g@1")

	delete(fsys, "h.bridle")
	_, err := s.Run(t.Context(), "again")
	ht.Contains(t, fmt.Sprint(err), "it is missing")
	if _, err := host.Open(t.Context(), w.Options); !errors.Is(err, host.ErrRecipe) {
		t.Errorf("got %v", err)
	}
}
