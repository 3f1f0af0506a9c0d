package shellguard

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
)

// call is everything that one tool call would run and write.
type call struct {
	cwd                    string
	checkpointed, confined bool
	// line is the text that the commands come from. It shows how they are joined.
	line     string
	commands []command
	writes   []string
}

// command is one simple command.
type command struct {
	argv []string
	// program is the base name, with git's subcommand: "rm", "git reset".
	program string
	// flags holds "--force" as it is, and "-rf" as "-r" and "-f".
	flags    []string
	operands []word
	// gitPlaces are the values of git's -C, --git-dir and --work-tree.
	gitPlaces []word
}

type word struct {
	text string
	// unknown says that the shell will expand the text.
	unknown bool
}

func newCall(event abi.Hook) call {
	c := call{cwd: event.Cwd, checkpointed: event.Checkpointed, confined: event.Confined}
	for _, effect := range event.Effects {
		switch {
		case effect.Kind == abi.Shell && len(effect.Argv) > 0:
			c.commands = append(c.commands, newCommand(effect))
		case effect.Kind == abi.Write:
			c.writes = append(c.writes, effect.Path)
		}
	}
	if len(c.commands) > 0 {
		var args struct {
			Command string `json:"command"`
		}
		_ = json.Unmarshal(event.Args, &args) // the effects are judged all the same
		c.line = args.Command
	}
	return c
}

// gitValueFlags stand before git's subcommand, and take the next word.
var gitValueFlags = []string{"-C", "-c", "--git-dir", "--work-tree", "--namespace"}

func newCommand(effect abi.Effect) command {
	c := command{argv: effect.Argv, program: path.Base(effect.Argv[0])}
	flagsEnded := false
	for i := 1; i < len(c.argv); i++ {
		if c.program == "git" {
			c.notePlace(effect, i)
		}
		switch text := c.argv[i]; {
		case c.program == "git" && slices.Contains(gitValueFlags, text):
			i++
		case c.program == "git" && !strings.HasPrefix(text, "-"):
			c.program, c.flags = "git "+text, nil
		case flagsEnded || text == "-" || !strings.HasPrefix(text, "-"):
			c.operands = append(c.operands, word{text, slices.Contains(effect.Unknown, i)})
		case text == "--":
			flagsEnded = true
		case strings.HasPrefix(text, "--"):
			name, _, _ := strings.Cut(text, "=")
			c.flags = append(c.flags, name)
		default:
			for _, letter := range text[1:] {
				c.flags = append(c.flags, "-"+string(letter))
			}
		}
	}
	return c
}

// notePlace notes the folder that the flag at i sends git to, if it does.
func (c *command) notePlace(effect abi.Effect, i int) {
	flag, value, attached := strings.Cut(c.argv[i], "=")
	if flag != "-C" && flag != "--git-dir" && flag != "--work-tree" {
		return
	}
	if !attached && i+1 < len(c.argv) {
		i++
		value = c.argv[i]
	}
	c.gitPlaces = append(c.gitPlaces, word{value, slices.Contains(effect.Unknown, i)})
}

// first returns the first command or written path that fails a check.
func (c call) first(check check) (string, bool) {
	for _, command := range c.commands {
		if check.command(c, command) && (check.undoable == nil || !check.undoable(c, command)) {
			return strings.Join(command.argv, " "), true
		}
	}
	for _, file := range c.writes {
		if check.write != nil && check.write(file) {
			return "> " + file, true
		}
	}
	return "", false
}

func (c call) runs(programs ...string) bool {
	return slices.ContainsFunc(c.commands, func(command command) bool { return command.is(programs...) })
}

// pipesInto reports whether a program stands right after a |.
func (c call) pipesInto(program string) bool {
	for _, rest := range strings.Split(strings.ReplaceAll(c.line, "||", ";"), "|")[1:] {
		rest = strings.TrimLeft(rest, "&( \t\n")
		stage := rest[:strings.IndexAny(rest+";", ";&\n")]
		words := strings.FieldsFunc(stage, func(r rune) bool { return strings.ContainsRune(" \t/\"'`)<>", r) })
		if slices.Contains(words, program) {
			return true
		}
	}
	return false
}

func (c command) is(programs ...string) bool { return slices.Contains(programs, c.program) }

func (c command) hasFlag(flags ...string) bool {
	return slices.ContainsFunc(c.flags, func(flag string) bool { return slices.Contains(flags, flag) })
}

func (c command) hasOperand(texts ...string) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool { return slices.Contains(texts, w.text) })
}

func (c command) hasOperandWith(prefix string) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool { return strings.HasPrefix(w.text, prefix) })
}
