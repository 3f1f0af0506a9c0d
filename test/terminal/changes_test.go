//go:build unix

package terminal

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func shell(command string) modeltest.Reply {
	args, _ := json.Marshal(map[string]string{"command": command}) // strings always encode
	return use("shell", string(args))
}

func (p *pane) holds(name, want string) {
	p.t.Helper()
	if got := p.file(name); got != want {
		p.t.Errorf("%s holds %q, not %q", name, got, want)
	}
}

func TestAScriptsMessIsShownAndUndone(t *testing.T) {
	git := testenv.Need(t, "git")
	p := prepare(t, hosttest.Setup{
		Files:   map[string]string{"a.txt": "old\n", "mess.sh": "rm notes.txt; printf 'new\\033[2J\\n' >a.txt; echo swept\n", "notes.txt": "mine\n"},
		Replies: replies{shell("sh mess.sh"), say("All tidy.")},
	})
	for _, args := range []string{"init -q", "add a.txt mess.sh", "-c user.name=a -c user.email=a@b commit -qm first"} {
		cmd := exec.Command(git, strings.Fields(args)...)
		cmd.Dir, cmd.Env = p.Workspace, p.env
		check(t, cmd.Run())
	}
	p.start()
	p.see("workspace-write")
	p.send("tidy up")
	p.see("│ swept\n± deleted notes.txt\n│ - mine\n± modified a.txt\n│ - old\n│ + new\\x1b[2J\n! this discarded your uncommitted work in notes.txt; /undo",
		"![Files changed", "![This discarded", "All tidy.", idle)
	p.send("/diff")
	p.see("│ +new\\x1b[2J", "│ -mine", idle)
	p.until("a line in red", func() bool { return strings.Contains(p.output(), "31m-mine") })
	p.send("/undo")
	p.see("Took back 1 turn", "❯ tidy up", idle)
	p.holds("notes.txt", "mine\n")
	p.press("C-c", "C-d")
	p.see("exit 0")
	contains(t, p.bridle("log", "last"), "│ - mine", `"bridle undo `, "↶ took back turn 1")

	p.start("--resume", "last")
	p.see("↶ undone: tidy up", "!All tidy.", "!mess.sh", "workspace-write", idle)
	p.send("/redo")
	p.see("Brought back 1 turn")
	p.holds("notes.txt", "")
}

func TestChangesAreKeptOrPutBack(t *testing.T) {
	p := open(t, hosttest.Setup{
		Recipe:  "[permissions]\nask = [\"write(*.ini)\"]\n",
		Files:   map[string]string{"set.sh": "echo port = $1 >$1.ini\n"},
		Replies: replies{shell("sh set.sh 81"), shell("sh set.sh 82"), say("It is 81.")},
	})
	p.send("change the port")
	p.see("Keep these changes by shell?", "┃ created 81.ini\n┃ + port = 81", "rule write(*.ini)", armed)
	p.press("Enter")
	p.see("┃ + port = 82", "Put them back", armed)
	p.send("81 will do")
	p.see("81.ini kept by the user", "rejected by the user: 81 will do\n└ put back: 82.ini", "!│ + port = 82", "![Put back", "It is 81.", idle)
	p.holds("81.ini", "port = 81\n")
	p.holds("82.ini", "")
}

func TestRewindPicksAPrompt(t *testing.T) {
	const turns = 13 // two more than the picker has rows
	var script replies
	for i := 1; i <= turns; i++ {
		script = append(script, say(fmt.Sprintf("Reply %d.", i)))
	}
	p := open(t, hosttest.Setup{Replies: script})
	for i := 1; i <= turns; i++ {
		p.send(fmt.Sprintf("prompt %d", i))
		p.see(fmt.Sprintf("Reply %d.", i), idle)
	}
	p.send("/rewind")
	p.see("↑ 2 more", "› 13  prompt 13", "takes back 1 turn,")
	p.press("Escape")
	p.see("!which prompt", "!Took back", "❯ Ask")
	p.send("/rewind")
	p.see("which prompt")
	p.press("PPage")
	p.see("↑ 1 more", "›  2  prompt 2", "↓ 1 more")
	p.press("Down", "Enter")
	p.see("Took back 11 turns", "❯ prompt 3", idle)
	p.send("/undo")
	p.see("Took back 1 turn", "❯ prompt 2", idle)
}
