//go:build unix

package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// tree gives files by their path from the workspace. Content that starts with
// "-> " makes a link.
type tree map[string]string

// fixture is a workspace, with room beside it for files that lie outside.
type fixture struct {
	testing.TB
	rules *rule.Set
	// state hears of each call as if the model had made it, and read its result.
	state *fold.State
}

// setup takes rules such as "deny read(.env)".
func setup(t testing.TB, files tree, lines ...string) fixture {
	t.Helper()
	root := filepath.Join(t.TempDir(), "ws")
	must(t, os.Mkdir(root, 0o755))
	w, err := workspace.At(root, root)
	must(t, err)
	f := fixture{t, &rule.Set{Workspace: w}, new(fold.State)}
	f.put(files)
	var rules []rule.Rule
	for _, line := range lines {
		word, text, _ := strings.Cut(line, " ")
		var verdict event.Verdict
		must(t, verdict.UnmarshalText([]byte(word)))
		r, err := rule.Parse(text, verdict, "test")
		must(t, err)
		rules = append(rules, r)
	}
	f.rules = rule.NewSet(w, rule.WorkspaceWrite, false, rules)
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fixture) path(name string) string { return filepath.Join(f.rules.Workspace.Root, name) }

func (f fixture) put(files tree) {
	f.Helper()
	for name, content := range files {
		must(f, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(f, os.Symlink(target, f.path(name)))
		} else {
			must(f, os.WriteFile(f.path(name), []byte(content), 0o644))
		}
	}
}

func (f fixture) content(name string) string {
	f.Helper()
	data, err := os.ReadFile(f.path(name))
	must(f, err)
	return string(data)
}

func (f fixture) plan(args any) (gate.Plan, error) {
	switch args := args.(type) {
	case readArgs:
		return planRead(f.rules, args)
	case writeArgs:
		return planWrite(f.state, f.rules, args)
	case editArgs:
		return planEdit(f.state, f.rules, args)
	case globArgs:
		return planGlob(f.rules, args)
	}
	return planGrep(f.rules, args.(grepArgs))
}

// call runs a call as if it had been approved. A failure starts with "error: ",
// and the folder that holds the workspace is shown as "^".
func (f fixture) call(args any) string {
	plan, err := f.plan(args)
	if err != nil {
		return "error: " + err.Error()
	}
	result := plan.Run(f.Context())
	if plan.Seen != nil {
		tool := strings.TrimSuffix(reflect.TypeOf(args).Name(), "Args")
		f.state.Apply(event.Event{Data: event.ToolResult{Tool: tool, Content: result.Content, File: plan.Seen(result.Content)}})
		f.state.Apply(event.Event{Data: event.AssistantMessage{}})
	}
	if len(result.Content) > 50_000 {
		f.Errorf("a result of %d bytes would spill", len(result.Content))
	}
	text := strings.ReplaceAll(result.Content, f.path(".."), "^")
	if result.IsError {
		return "error: " + text
	}
	return text
}

// want checks a call's whole result. A ... in it stands for any text.
func (f fixture) want(args any, want string) {
	f.Helper()
	expr := strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, `.*`)
	if got := f.call(args); !regexp.MustCompile(`(?s)^` + expr + `$`).MatchString(got) {
		f.Errorf("%.200s\n got %.800q\nwant %q", fmt.Sprintf("%+v", args), got, want)
	}
}

func utf16(text string) string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return wide
}

func TestTools(t *testing.T) {
	var got []string
	for _, tool := range Tools(new(fold.State)) {
		got = append(got, fmt.Sprint(tool.Spec().Name, " ", tool.ReadOnly))
	}
	if want := "read true, write false, edit false, glob true, grep true"; strings.Join(got, ", ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestEffects(t *testing.T) {
	f := setup(t, tree{"link": "-> ../out"})
	for args, want := range map[any]string{
		readArgs{Path: "a/../b"}:                    "read b,",
		writeArgs{Path: "link/a"}:                   "write link/a,write ^/out/a,",
		writeArgs{Path: "a/.git"}:                   "write a/.git,write a/.git/config,",
		editArgs{Path: "a", OldText: "x"}:           "read a,write a,",
		globArgs{Pattern: "*.go"}:                   "read .,",
		globArgs{Pattern: "../../x/*", Path: "a"}:   "read ^/x,",
		globArgs{Pattern: f.path("../x/**")}:        "read ^/x,",
		globArgs{Pattern: "link/*"}:                 "read link,read ^/out,",
		grepArgs{Pattern: "x", Glob: "../out/*.go"}: "read ^/out,",
	} {
		plan, err := f.plan(args)
		must(t, err)
		var got strings.Builder
		for _, e := range plan.Effects {
			fmt.Fprintf(&got, "%s %s,", e.Kind, strings.Replace(e.Path, f.path(".."), "^", 1))
		}
		if got.String() != want {
			t.Errorf("%+v: got %s, want %s", args, &got, want)
		}
	}
}

func everyTool(path string) []any {
	return []any{
		readArgs{Path: path},
		writeArgs{path, "new"},
		editArgs{Path: path, OldText: "text", NewText: "new"},
		globArgs{"*", path},
		grepArgs{Pattern: "text", Path: path},
	}
}

func TestALinkMadeAfterTheCheckIsNotFollowed(t *testing.T) {
	for swapped, target := range map[string]string{"a": "-> private", "a/f": "-> ../private/f"} {
		for _, args := range everyTool("a/f") {
			f := setup(t, tree{"a/f": "text", "private/f": "text"})
			plan, err := f.plan(args)
			must(t, errors.Join(err, os.RemoveAll(f.path(swapped))))
			f.put(tree{swapped: target})
			if got := plan.Run(t.Context()); !got.IsError || !strings.Contains(got.Content, "changed after") || f.content("private/f") != "text" {
				t.Errorf("%T with a link at %s: %+v", args, swapped, got)
			}
		}
	}
}

func TestOddFilesFailAtOnce(t *testing.T) {
	f := setup(t, tree{"loop": "-> loop", "file": ""})
	must(t, syscall.Mkfifo(f.path("pipe"), 0o644))
	for path, want := range map[string]string{"pipe": "not a file.", "loop": "a loop of links", "file/a": "not a folder."} {
		for _, args := range everyTool(path) {
			if _, err := f.plan(args); err != nil {
				t.Errorf("planning %+v told of the file system: %v", args, err)
			}
			f.want(args, "error: "+path+"..."+want)
		}
	}
	f.want(grepArgs{Pattern: "x"}, "No matches.\n")
}

// expiring is a context that ends once it has been asked so many times.
type expiring struct {
	context.Context
	cancel func()
	left   atomic.Int32
}

func (e *expiring) Err() error {
	if e.left.Add(-1) < 0 {
		e.cancel()
	}
	return e.Context.Err()
}

func TestCancellation(t *testing.T) {
	f := setup(t, tree{"big": strings.Repeat("line\n", 1<<20), "min": strings.Repeat("a", 4<<20), "a": "", "b": "", "c": ""})
	for args, checks := range map[any]int32{
		readArgs{Path: "big"}: 3, grepArgs{Pattern: "x", Path: "big"}: 3, globArgs{Pattern: "*"}: 2,
		grepArgs{Pattern: `\w{0,999}\d`, Path: "min"}: 20, grepArgs{Pattern: "x"}: 1, writeArgs{"a", "new"}: 0,
	} {
		plan, err := f.plan(args)
		must(t, err)
		ctx := new(expiring)
		ctx.Context, ctx.cancel = context.WithCancel(t.Context())
		ctx.left.Store(checks)
		if got := plan.Run(ctx); !got.IsError || got.Content != "The call was cancelled." {
			t.Errorf("%+v: %.100v", args, got)
		}
	}
}
