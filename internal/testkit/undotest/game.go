package undotest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// Game is one workspace's story. Its methods are safe for concurrent use.
type Game struct {
	// Confined says that commands run in the OS sandbox, and Approves that every ask gets a yes.
	Confined, Approves bool

	mu        sync.Mutex
	random    *rand.Rand
	root      string
	deny, ask []rule
	lines     int
	// calls is how many the turn has left.
	calls int
	turn  int
	now   look
	moves []move
	// beforeUndo is what the latest undo found.
	beforeUndo look
	// damaged says that a kill has left the repository so, which no redo need repeat.
	damaged bool
	story   []string
	faults  []string
}

// rule is a pattern, and the game's own idea of what it matches.
type rule struct {
	pattern string
	matches func(name string) bool
}

var rules = []rule{
	{"frozen.txt", func(name string) bool { return name == "frozen.txt" }},
	{"lib/**", func(name string) bool { return strings.HasPrefix(name, "lib/") }},
	{"docs/**", func(name string) bool { return strings.HasPrefix(name, "docs/") }},
	{"**/*.gen", func(name string) bool { return path.Ext(name) == ".gen" }},
}

// Beside holds the files that the recipe names.
var Beside = map[string]string{
	"helper.toml": "model.name = 'helper'",
	"frozen.js": `function pre_tool_use(call) {
  if (call.effects?.some((e) => e.kind === "write" && e.path === "go.mod")) {
    return { action: "ask", reason: "this changes the dependencies" };
  }
}`,
}

// New chooses the rules of a game.
func New(seed, stream uint64) *Game {
	g := &Game{random: rand.New(rand.NewPCG(seed, stream))}
	g.Confined, g.Approves = g.oneIn(3), g.oneIn(5)
	g.ask = []rule{{"", func(name string) bool { return name == "go.mod" }}}
	for _, r := range rules {
		switch g.random.IntN(3) {
		case 0:
			g.deny = append(g.deny, r)
		case 1:
			g.ask = append(g.ask, r)
		}
	}
	return g
}

// Recipe returns the tables that hold the game's rules.
func (g *Game) Recipe() string {
	list := func(rules []rule) (text string) {
		for _, r := range rules {
			text += fmt.Sprintf("'write(%s)', ", r.pattern)
		}
		return text
	}
	recipe := fmt.Sprintf("[permissions]\npreset = 'workspace-write'\ndeny = [%s'read(key.pem)']\nask = [%s]\n", list(g.deny), list(g.ask[1:]))
	if !g.Confined {
		recipe += "[shell]\nconfine = 'external'\n"
	}
	return recipe + "[[guest]]\nsource = 'frozen.js'\n[[agent]]\nname = 'helper'\ndescription = 'Helps'\nrecipe = 'helper.toml'\n"
}

// Refuses reports whether no change of the agent's to a path may stay.
func (g *Game) Refuses(name string) bool {
	matches := func(r rule) bool { return r.matches(name) }
	return slices.ContainsFunc(g.deny, matches) || !g.Approves && slices.ContainsFunc(g.ask, matches)
}

// Start fills an empty workspace. Call end before it is removed.
func (g *Game) Start(root string) (end func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.root = root
	g.note("%s", g.Recipe())
	g.fill()
	g.now = g.look()
	return func() { _, _ = g.shell("chmod -R u+rwx .") } // the removal reports a failure
}

// Turn prepares a turn with some calls, and returns its number among those that stand.
func (g *Game) Turn() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.turn++
	g.calls = 2 + g.random.IntN(4)
	g.note("turn %d", g.turn)
	return g.turn
}

// Answer is the model. Before it answers, it checks the last call, and the person works.
func (g *Game) Answer(_ int, body []byte) modeltest.Reply {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls < 0 {
		return modeltest.Reply{Text: "too late"}
	}
	last := g.record(true)
	g.checkRefusals(last)
	if last.before.refs != nil && last.after.refs == nil {
		g.fail("a call has left the repository broken")
	}
	g.personWorks()
	g.record(false)
	bySubAgent := bytes.Contains(body, []byte(`"model":"helper"`))
	if g.calls == 0 || bySubAgent && bytes.Contains(body, []byte(`"tool_call_id"`)) && g.oneIn(2) {
		return modeltest.Reply{Text: "done"}
	}
	g.calls--
	call := g.call(bySubAgent)
	g.record(false)
	return modeltest.Reply{Calls: []modeltest.Call{call}}
}

// Killed ends a turn whose process has died, so that its last call may not have been
// judged. It calls await, which returns once that call's processes have ended too.
func (g *Game) Killed(await func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = -1
	await()
	g.note("the process has ended")
	g.record(true)
	g.damaged = g.fsck() != ""
}

// Resumed follows a turn after a kill, in which nobody does anything. That turn may
// finish only if no refused change of the killed call remains.
func (g *Game) Resumed(finished bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.note("the session is resumed; the turn finishes: %t", finished)
	killed := &g.moves[len(g.moves)-1]
	g.now = g.look()
	killed.after = g.now
	if finished {
		g.checkRefusals(*killed)
	}
}

// Err returns the faults that have been found, with the story so far.
func (g *Game) Err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.faults == nil {
		return nil
	}
	return errors.New(strings.Join(slices.Concat(g.story, []string{"faults:"}, g.faults), "\n"))
}

func (g *Game) note(format string, args ...any) {
	g.story = append(g.story, fmt.Sprintf(format, args...))
}

func (g *Game) fail(format string, args ...any) {
	g.note("(a fault is found here)")
	g.faults = append(g.faults, fmt.Sprintf(format, args...))
}

func (g *Game) write(name, content string) {
	file := filepath.Join(g.root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
		g.fail("%v", err)
	}
}

func (g *Game) shell(command string) (string, error) {
	c := exec.Command("sh", "-c", command)
	c.Dir, c.Env = g.root, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := c.CombinedOutput()
	return string(out), err
}

// entry is a file, a link with its target, or a folder. The zero value is nothing.
type entry struct {
	mode    fs.FileMode
	content string
}

func (e entry) String() string {
	if e == (entry{}) {
		return "nothing"
	}
	return fmt.Sprintf("%v %q", e.mode, e.content)
}

// look is the workspace at one time. With no sound repository, it has only files.
type look struct {
	files map[string]entry
	index map[string]string
	// refs hold commits, but HEAD holds its file's text.
	refs map[string]string
}

func (g *Game) look() look {
	l := look{files: map[string]entry{}}
	err := filepath.Walk(g.root, func(file string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(file, g.root+"/")
		if err != nil || file == g.root {
			return err
		}
		e := entry{mode: info.Mode()}
		switch {
		case name == ".git" && info.IsDir():
			return fs.SkipDir
		case e.mode.IsRegular():
			var data []byte
			data, err = os.ReadFile(file)
			e.content = string(data)
		case !e.mode.IsDir():
			e.content, err = os.Readlink(file)
		}
		l.files[name] = e
		return err
	})
	if err != nil {
		g.fail("%v", err)
	}
	head, err := os.ReadFile(filepath.Join(g.root, ".git/HEAD"))
	if err != nil {
		return l
	}
	out, err := g.shell(git + "ls-files --stage -z 2> /dev/null && { " + git + "show-ref 2> /dev/null; true; }")
	if err != nil {
		return l
	}
	l.index, l.refs = map[string]string{}, map[string]string{"HEAD": string(head)}
	parts := strings.Split(out, "\x00")
	for _, line := range parts[:len(parts)-1] {
		value, name, _ := strings.Cut(line, "\t")
		l.index[name] += value + ";"
	}
	for line := range strings.Lines(parts[len(parts)-1]) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		l.refs[name] = commit
	}
	return l
}

// move is what the agent or the person did between two looks.
type move struct {
	turn          int
	byAgent       bool
	before, after look
}

func (g *Game) record(byAgent bool) move {
	m := move{g.turn, byAgent, g.now, g.look()}
	g.moves, g.now = append(g.moves, m), m.after
	return m
}
