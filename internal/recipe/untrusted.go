package recipe

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/text/textfile"
)

// UntrustedError says that a run would lack a restraint of the workspace's
// recipe, because that is not trusted.
type UntrustedError struct {
	// Missing says that a trusted recipe is gone, so there is none to trust.
	Missing bool

	reason string
	file   location
	// text is nil for a link, and last if the recipe was never trusted.
	text *content
	last *record
}

const missingAdvice = `Put it back, or run "bridle trust --revoke".`

// Reason is the error without its advice.
func (e *UntrustedError) Reason() string { return e.reason }

func (e *UntrustedError) Error() string {
	advice := trustAdvice
	if e.Missing {
		advice = missingAdvice
	}
	return e.reason + ".\n" + advice + " To go on without, give --untrusted."
}

// Edit is a file that a person should see before trusting a recipe.
type Edit struct {
	Name string
	// Before is the text that was trusted, if that is known, and After the text now.
	Before, After string
	// Remark stands in for After, if the file cannot be shown as text.
	Remark string
	// SHA256 is that of the file now, if it was read.
	SHA256 string
}

// Edits returns the recipe if it was never trusted, and else the files that have
// changed since. It opens only files that were trusted before, and follows no link.
func (e *UntrustedError) Edits() (edits []Edit) {
	switch {
	case e.Missing:
		return nil
	case e.text == nil:
		return []Edit{{Name: FileName, Remark: linkRemark(e.file.path)}}
	case e.last == nil:
		return []Edit{{Name: FileName, After: textfile.Decode(e.text.data), SHA256: e.text.sha256}}
	}
	for _, p := range e.last.Files {
		file, err := e.file.sibling(filepath.FromSlash(p.Name))
		if err != nil || strings.Contains(p.Name, "@") && certainlyAbsent(file.path) {
			continue // a bundle's file changes only with the lock
		}
		if edit := editOf(p, file); edit.SHA256 != p.SHA256 {
			edits = append(edits, edit)
		}
	}
	return edits
}

func editOf(p pin, file location) Edit {
	edit := Edit{Name: p.Name, Before: p.Text, Remark: linkRemark(file.path)}
	data, err := file.read(maxSize[KindProgram])
	if err != nil {
		edit.Remark = "cannot be read any more"
		return edit
	}
	edit.SHA256 = digest(data)
	isText := slices.Contains([]string{".toml", ".js", ".lock"}, filepath.Ext(p.Name))
	switch {
	case edit.Remark != "":
	case isText && int64(len(data)) <= maxSize[KindRecipe]:
		edit.After = textfile.Decode(data)
	default:
		edit.Remark = "has changed; its sha256 is now " + edit.SHA256
	}
	return edit
}

// linkRemark is empty if the path is no link.
func linkRemark(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	return "is a link to " + target
}

// restraintsAmong returns those of a layer's keys that were left out and could
// have restrained the run.
func (b *builder) restraintsAmong(leftOut []string, l *layer) []string {
	return withGuestNames(slices.DeleteFunc(slices.Clone(leftOut), func(key string) bool { return !b.restrains(key, l) }), l)
}

// restrains reports whether leaving a key out could let a run do more, or send
// more text or to another place. A key that is not listed here is taken to restrain.
func (b *builder) restrains(key string, l *layer) bool {
	r := &b.recipe
	switch key {
	case "extends":
		return len(l.Extends) > 0
	case "shell.confine":
		return r.Shell.External && l.Shell.Confine != "external"
	case "shell.credential":
		return slices.ContainsFunc(l.Shell.Credentials, func(c ShellCredential) bool { return slices.Contains(r.Shell.Env, c.Env) })
	case "shell.env":
		_, removed := splitEnv(r.Shell.Env, l.Shell.Env)
		return len(removed) > 0
	case "context.isolated":
		return l.Context.Isolated && !r.Context.Isolated
	case "context.instructions":
		return !l.Context.Instructions && r.Context.Instructions
	case "program.time":
		return l.Program.Time < r.Program.Time
	case "program.tool_calls":
		return l.Program.Calls < r.Program.Calls
	case "program.memory":
		return l.Program.Memory < r.Program.Memory
	case "retrieval.embeddings.base_url":
		return r.Retrieval.Embeddings.Model != ""
	case "permissions.allow", "permissions.preset", "shell.network", "shell.limits.memory", "shell.limits.processes",
		"mcp", "agent", "knowledge", "context.skill_dirs", memoryKey:
		return false // these were left out because they loosen
	}
	harmless := []string{"prompt.", "budget.", "retrieval.", "context.providers.", "context.spill.", "context.prune.", "context.compact."}
	return !slices.ContainsFunc(harmless, func(table string) bool { return strings.HasPrefix(key, table) })
}

// lostRestraints returns the restraints of the trusted recipe that an edit has taken
// out. A nil layer stands for a recipe that is gone.
func (r *record) lostRestraints(now *layer) []string {
	unknown := []string{"what it held when it was trusted"}
	text := r.Files[0].Text
	if text == "" && r.Files[0].SHA256 != digest(nil) {
		return unknown
	}
	then, err := decode(&content{location: location{name: FileName}, data: []byte(text)})
	if err != nil {
		return unknown
	}
	before, after := newBuilder(nil), newBuilder(nil)
	leftOut, err := before.mergeLayer(then, false)
	if err == nil && now != nil {
		_, err = after.mergeLayer(now, false)
	}
	if err != nil {
		return unknown
	}
	h := &holder{}
	h.hold(&after.recipe, before.recipe.Limits())
	return append(before.restraintsAmong(leftOut, then), h.kept...)
}
