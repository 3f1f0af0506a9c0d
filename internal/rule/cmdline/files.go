package cmdline

import (
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/rule"
)

var (
	device     = lazy.Regexp(`^/dev/(null|zero|full|u?random|tty|std(in|out|err)|fd/\d+)$`)
	descriptor = lazy.Regexp(`^(\d+-?|-)$`)
	// prefix matches what comes before the file in --config=FILE, if=FILE and @FILE.
	prefix = lazy.Regexp(`^([\w-]+=@?|@)`)
)

var truncating = []syntax.RedirOperator{syntax.RdrOut, syntax.RdrClob, syntax.RdrAll, syntax.DplOut}

func (r *reader) redirect(redirect *syntax.Redirect) {
	target := r.word(redirect.Word)
	kinds := []abi.EffectKind{abi.Write}
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.DplIn:
		return
	case syntax.DplOut:
		if descriptor().MatchString(target.text) {
			return
		}
	case syntax.RdrIn:
		kinds = []abi.EffectKind{abi.Read}
	case syntax.RdrInOut:
		kinds = []abi.EffectKind{abi.Read, abi.Write}
	}
	if _, piped := redirect.Word.Parts[0].(*syntax.ProcSubst); piped || device().MatchString(target.text) {
		return
	}
	if r.losses != nil && slices.Contains(truncating, redirect.Op) {
		r.losses.redirect(r.place, target)
	}
	paths := r.paths(target)
	if r.confinement != Sandboxed && (target.unknown || len(paths) == 0) {
		// No path rule can judge it, so it must not pass on the command's allow rule.
		r.add(known(redirect.Op.String()), unknown(target.text))
	}
	for _, kind := range kinds {
		for _, e := range r.pathEffects(kind, paths) {
			if !rule.Leaves(e) || r.confinement != Sandboxed || r.guarded(e) {
				r.record(e)
			}
		}
	}
}

// Lists of programs, and of options, whose operands are not what they seem.
const (
	// readsNothing take words, or look only at a file's name or whether it exists.
	readsNothing = "echo printf : true false test [ basename dirname which type unset read set exit return sleep kill"
	// takesText have a pattern or a script as their first operand.
	takesText = "grep egrep fgrep rg ag sed awk gawk jq"
	// textOptions are followed by a message or a pattern.
	textOptions = "--message --grep --exclude --exclude-dir --ignore --ignore-pattern"
)

// operands records the files among a program's arguments that a deny or ask
// rule guards. Any other argument may not be a file at all, and gives no effect.
func (r *reader) operands(program string, args []word) {
	if among(program, readsNothing) {
		return
	}
	read, written := r.sortOperands(program, args)
	for _, w := range read {
		r.mayRead(w)
	}
	for _, w := range written {
		r.mayTouch(abi.Write, w)
	}
}

// sortOperands returns the arguments that a program may read, and those that
// it is known to write.
func (r *reader) sortOperands(program string, args []word) (read, written []word) {
	switch {
	case among(program, "rm rmdir unlink tee mkdir shred chmod chown chgrp"):
		_, written = allOptions(args, "")
	case among(program, "touch truncate"):
		_, written = allOptions(args, "-d --date -r --reference -s --size -t")
	case among(program, "cp mv ln install"):
		read, written = r.copied(args)
		if program == "mv" {
			written = append(written, read...)
		}
	case among(program, takesText):
		valued := "-e --regexp -f --file -A -B -C -m -g --glob --include " + textOptions
		if program == "sed" {
			valued = "-e --expression -f --file -i?"
		}
		given, operands := allOptions(args, valued)
		if !given.has("-e --expression --regexp -f --file") && len(operands) > 0 {
			operands = operands[1:]
		}
		if program == "sed" && given.has("-i --in-place") {
			written = operands
		}
		file, _ := given.get("-f --file")
		read = append(slices.Clip(operands), file)
	default:
		for i, arg := range args {
			option, _, _ := strings.Cut(arg.text, "=")
			switch {
			case among(option, textOptions):
			case i > 0 && (among(args[i-1].text, textOptions) || program == "git" && among(args[i-1].text, "-m -am")):
			case program == "dd" && option == "of":
				written = append(written, withoutPrefix(arg))
			default:
				read = append(read, withoutPrefix(arg))
			}
		}
	}
	return read, written
}

func withoutPrefix(w word) word {
	if strings.ContainsAny(w.pattern, "=@") {
		w.pattern = prefix().ReplaceAllString(w.pattern, "")
	}
	return w
}

// copied returns the sources of cp and its kin, and where they may land.
func (r *reader) copied(args []word) (sources, targets []word) {
	given, sources := allOptions(args, "-t --target-directory -S --suffix -m --mode")
	target, ok := given.get("-t --target-directory")
	if last := len(sources) - 1; !ok && last > 0 {
		sources, target = sources[:last], sources[last]
	}
	targets = []word{target}
	if slices.ContainsFunc(r.paths(target), r.isDir) {
		for _, source := range sources {
			targets = append(targets, word{unknown: target.unknown, pattern: target.pattern + "/" + path.Base(source.pattern)})
		}
	}
	return sources, targets
}

func (r *reader) mayRead(w word) { r.mayTouch(abi.Read, w) }

func (r *reader) mayTouch(kind abi.EffectKind, w word) {
	paths := r.paths(w)
	if kind == abi.Read && strings.ContainsAny(w.pattern, " \n") { // prose or code, unless there is such a file
		paths = slices.DeleteFunc(paths, func(path string) bool {
			if r.rules.Workspace.Past {
				return true
			}
			_, err := os.Lstat(path)
			return err != nil
		})
	}
	for _, e := range r.pathEffects(kind, paths) {
		if r.guarded(e) {
			r.record(e)
		}
	}
}

func (r *reader) pathEffects(kind abi.EffectKind, paths []string) []abi.Effect {
	var effects []abi.Effect
	for _, name := range paths {
		if resolved, err := r.rules.Workspace.Resolve(name); err == nil {
			effects = append(effects, resolved.Effects(kind)...)
		} else {
			effects = append(effects, abi.Effect{Kind: kind, Path: r.rules.Workspace.Name(name)})
		}
	}
	return effects
}

// guarded reports whether a deny or ask rule matches an effect.
func (r *reader) guarded(e abi.Effect) bool {
	found, matched := r.rules.Match(e)
	return matched && found.Verdict != event.Allow
}
