package cmdline

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// wrapper describes a program that runs the command in its last arguments.
// Its strings are lists of options.
type wrapper struct {
	valued   string // take a value
	operands int    // come between the options and the command
	script   string // take shell text
	chdir    string // take the folder to run in
	shell    string // start a shell if there is no command
	inert    string // make it run nothing
}

var wrappers = map[string]wrapper{
	"--":       {}, // what the parser leaves of time -- COMMAND
	"builtin":  {},
	"busybox":  {},
	"chroot":   {operands: 1},
	"chrt":     {operands: 1, inert: "-p"},
	"command":  {inert: "-v -V"},
	"doas":     {valued: "-u -C", shell: "-s"},
	"env":      {valued: "-u --unset -a --argv0", chdir: "-C --chdir", script: "-S --split-string"},
	"exec":     {valued: "-a"},
	"flock":    {valued: "-w --wait --timeout -E --conflict-exit-code", operands: 1, script: "-c --command"},
	"ionice":   {valued: "-c --class -n --classdata", inert: "-p"},
	"ltrace":   {valued: "-e -o -p -s -u"},
	"nice":     {valued: "-n --adjustment"},
	"nohup":    {},
	"setsid":   {},
	"stdbuf":   {valued: "-i -o -e --input --output --error"},
	"strace":   {valued: "-e -o -p -s -u -E -P"},
	"sudo":     {valued: "-u --user -g --group -h --host -p --prompt -C -R -T -U -r -t", chdir: "-D --chdir", shell: "-s -i --shell --login"},
	"taskset":  {operands: 1, inert: "-p"},
	"time":     {valued: "-f --format -o --output"},
	"timeout":  {valued: "-k --kill-after -s --signal", operands: 1},
	"unbuffer": {},
	"xvfb-run": {valued: "-e -f -n -p -s -w"},
}

// command reads a simple command, and whatever that runs in its turn. stdin is
// the text on its standard input, if that can be seen.
func (r *reader) command(words []word, stdin *word) {
	if len(words) == 0 {
		return
	}
	r.add(words...)
	name, args := path.Base(words[0].text), words[1:]
	if w, ok := wrappers[name]; ok {
		r.nested(func() { r.wrapped(name, w, args, stdin) })
		return
	}
	if r.losses != nil {
		r.losses.command(r.place, name, args)
	}
	switch name {
	case "sh", "bash", "dash", "ash", "ksh", "mksh", "zsh":
		r.subshell(func() { r.shell(args, stdin) })
	case "source", ".":
		if len(args) > 0 {
			r.scriptFile(args[0], stdin)
		}
	case "eval":
		_, args = leadingOptions(args, "")
		r.run(joined(args))
	case "trap":
		_, args = leadingOptions(args, "")
		if len(args) > 1 || len(args) == 1 && args[0].unknown {
			r.subshell(func() { r.run(args[0]) })
		}
	case "watch":
		_, args = leadingOptions(args, "-n --interval -q --equexit")
		r.subshell(func() { r.run(joined(args)) })
	case "su", "runuser", "script":
		given, _ := allOptions(args, "-c --command")
		if text, ok := given.get("-c --command"); ok {
			stdin = &text
		}
		r.subshell(func() { r.runInput(stdin) })
	case "xargs":
		r.subshell(func() { r.xargs(args) })
	case "find":
		r.subshell(func() { r.find(args) })
	case "cd", "pushd", "popd":
		r.cd(name, args)
	default:
		if strings.Contains(words[0].text, "/") {
			r.mayRead(words[0])
		}
		r.operands(name, args)
	}
}

func (r *reader) wrapped(name string, w wrapper, args []word, stdin *word) {
	valued := w.valued + " " + w.script + " " + w.chdir
	given, rest := leadingOptions(args, valued)
	if given.has(w.inert) {
		return
	}
	rest = rest[min(w.operands, len(rest)):]
	if w.operands > 0 && w.script != "" { // as in flock FILE -c TEXT
		given, rest = leadingOptions(rest, valued)
	}
	for len(rest) > 0 && among(name, "env sudo") && isAssignment(rest[0]) {
		rest = rest[1:]
	}
	if dir, ok := given.get(w.chdir); ok {
		defer func(before place) { r.place = before }(r.place)
		r.enter(dir)
	}
	text, scripted := given.get(w.script)
	switch {
	case scripted:
		r.subshell(func() { r.run(joined(append([]word{text}, rest...))) })
	case len(rest) > 0:
		r.command(rest, stdin)
	case given.has(w.shell):
		r.subshell(func() { r.runInput(stdin) })
	case joined(args).unknown: // the command may be in that word
		r.add(joined(args))
	}
}

func isAssignment(w word) bool {
	name, _, ok := strings.Cut(w.text, "=")
	return ok && (!w.unknown || !strings.ContainsAny(name, "$`*?[{("))
}

// run reads the shell text in a word.
func (r *reader) run(text word) {
	if text.unknown {
		r.add(text)
	} else {
		r.script(text.text)
	}
}

func (r *reader) runInput(stdin *word) {
	r.run(*cmp.Or(stdin, new(unknown("<a script on standard input>"))))
}

// shell reads the arguments of sh and its kin.
func (r *reader) shell(args []word, stdin *word) {
	var inline, piped bool // -c and -s
	for len(args) > 0 && !args[0].unknown && strings.IndexAny(args[0].text, "-+") == 0 {
		option, skip := args[0].text, 1
		switch {
		case among(option, "--version --help"):
			return
		case among(option, "--rcfile --init-file"):
			skip++
		case !strings.HasPrefix(option, "--"):
			inline, piped = inline || strings.Contains(option, "c"), piped || strings.Contains(option, "s")
			skip += strings.Count(strings.ToLower(option), "o")
		}
		args = args[min(skip, len(args)):]
	}
	switch {
	case len(args) == 0 || piped && !inline:
		r.runInput(stdin)
	case inline:
		r.run(args[0])
		r.operands("sh", args[1:])
	default:
		r.scriptFile(args[0], stdin)
		r.operands("sh", args[1:])
	}
}

// scriptFile reads the name of a script. One in a file is a program like any
// other, and is not looked into.
func (r *reader) scriptFile(file word, stdin *word) {
	switch {
	case among(file.text, "/dev/stdin /dev/fd/0 /proc/self/fd/0"):
		r.runInput(stdin)
	case file.unknown && file.pattern == "", strings.HasPrefix(file.text, "/dev/fd/"):
		r.add(unknown(file.text))
	default:
		r.mayRead(file)
	}
}

func (r *reader) xargs(args []word) {
	given, rest := leadingOptions(args, "-a --arg-file -d --delimiter -E -e? -I -i? -J -L -l? -n --max-args -P --max-procs -s --max-chars --process-slot-var")
	if file, ok := given.get("-a --arg-file"); ok {
		r.mayRead(file)
	}
	if len(rest) == 0 {
		rest = []word{known("echo")}
	}
	if mark, ok := given.get("-I -i -J --replace"); ok {
		r.command(filledIn(rest, cmp.Or(mark.text, "{}")), nil)
	} else {
		r.command(append(slices.Clip(rest), unknown("<words from standard input>")), nil)
	}
}

func (r *reader) find(args []word) {
	for _, start := range args {
		if strings.IndexAny(start.text, "-(!") == 0 {
			break
		}
		r.mayRead(start)
	}
	for i := 0; i < len(args); i++ {
		if !among(args[i].text, "-exec -execdir -ok -okdir") {
			continue
		}
		start := i + 1
		for i = start; i < len(args); i++ {
			if args[i].text == ";" || args[i].text == "+" && args[i-1].text == "{}" {
				break
			}
		}
		r.command(filledIn(args[start:i], "{}"), nil)
	}
}

// filledIn returns words with those that hold the mark made unknown.
func filledIn(words []word, mark string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		if strings.Contains(w.text, mark) {
			words[i] = unknown(w.text)
		}
	}
	return words
}
