package resume

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Past is what a journal says of the restraints and the place of its session.
// The zero value is that of no session.
type Past struct {
	id    string
	setup event.Setup
	// terms, if the setup has none, has the folders and what looks like a flag that tightened.
	terms    event.Terms
	header   event.RequestHeader
	controls fold.Controls
	// blank says that the session has had no text for a model yet.
	blank bool
}

// PastOf reads the past of a session whose events are folded.
func PastOf(id string, state *fold.State) (Past, error) {
	start := state.Start()
	p := Past{id: id, setup: state.Setup(), header: state.Header(), controls: state.Controls()}
	p.terms = event.Terms{Workspace: event.Path(start.Workspace), Dir: event.Path(start.Dir)}
	p.blank = p.header.Model == "" && state.Query() == "" && len(state.Queued()) == 0
	if p.setup.Preset == rule.ReadOnly.String() && p.controls.Preset == "" {
		p.terms.Flags.Preset = p.setup.Preset
	}
	for _, r := range p.setup.Rules {
		if r.Origin == "--deny" {
			p.terms.Flags.Deny = append(p.terms.Flags.Deny, r.Rule)
		}
	}
	if p.setup.Terms != nil {
		p.terms = *p.setup.Terms
	}
	if p.terms.Version > event.TermsVersion {
		return p, fmt.Errorf("session %s has restraints that this version of Bridle does not know: upgrade Bridle", id)
	}
	return p, nil
}

// ReadPast reads that of a stored session, without taking the session.
func ReadPast(ctx context.Context, store *journal.Store, id string) (Past, error) {
	var state fold.State
	err := store.Read(ctx, id, func(e event.Event) error {
		switch e.Data.(type) {
		case event.SessionStart, event.SessionResume, event.RequestHeader:
			state.Apply(e)
		}
		return nil
	})
	if err != nil {
		return Past{}, err
	}
	return PastOf(id, &state)
}

// Locate returns the workspace in which the session goes on. If the caller has named
// a folder, here is its workspace.
func (p Past) Locate(here *workspace.Workspace) (workspace.Workspace, error) {
	root := string(p.terms.Workspace)
	if here != nil {
		switch {
		case p.isFolder(here.Root):
			root = here.Root
		case workspace.Within(root, here.Dir):
		case !isGone(p.terms.Workspace):
			return *here, fmt.Errorf("session %s belongs to the workspace %s; resume it from there", p.id, root)
		case workspace.Within(here.Root, root):
			return *here, fmt.Errorf("the workspace of session %s, %s, is gone, and %s is wider; resume it in the project's folder", p.id, root, here.Root)
		default:
			root = here.Root
		}
	}
	if w, err := workspace.At(root, p.moved(string(p.terms.Dir), root)); err == nil {
		return w, nil
	}
	return workspace.At(root, root) // the working folder may be gone
}

// isFolder reports whether root is the session's own folder, by whatever name.
func (p Past) isFolder(root string) bool {
	return p.terms.FolderID != "" && p.terms.FolderID == workspace.FolderID(root)
}

// moved returns where a path is, if the workspace is now at root.
func (p Past) moved(path, root string) string {
	if old := string(p.terms.Workspace); workspace.Within(old, path) {
		return filepath.Join(root, strings.TrimPrefix(path, old))
	}
	return path
}

// flagsAt returns a copy of the session's flags, for its workspace at root. A file
// follows the workspace only into the very same folder: another may be a stranger's.
func (p Past) flagsAt(root string) event.Flags {
	flags := p.terms.Flags
	flags.Policies, flags.Deny = slices.Clone(flags.Policies), slices.Clone(flags.Deny)
	if p.isFolder(root) {
		flags.Recipe = event.Path(p.moved(string(flags.Recipe), root))
		for i, path := range flags.Policies {
			flags.Policies[i] = event.Path(p.moved(string(path), root))
		}
	}
	return flags
}

// limits returns what the session is held to in its workspace of today. Where an
// early release recorded nothing, the host's own agent says what holds.
func (p Past) limits(today event.Limits, own *recipe.Recipe, w workspace.Workspace) event.Limits {
	limits := p.terms.Limits
	if p.setup.Terms == nil {
		limits = p.earlyLimits(today, own)
	}
	if p.blank {
		limits.Endpoint = ""
	}
	limits.Rules = slices.Clone(p.setup.Rules)
	for _, r := range p.setup.Rules {
		if text := p.respell(r.Rule, w); r.Verdict != event.Allow && text != r.Rule {
			limits.Rules = append(limits.Rules, event.Rule{Verdict: r.Verdict, Rule: text, Origin: r.Origin})
		}
	}
	for _, text := range p.controls.Rules { // a person may have saved it to a recipe too
		limits.Rules = append(limits.Rules, event.Rule{Verdict: event.Allow, Rule: text})
	}
	return limits
}

// respell returns a rule that covers the same files as before, if it names them by
// a path and the workspace has moved, or by ~ and the home folder is another.
func (p Past) respell(text string, w workspace.Workspace) string {
	r, err := rule.Parse(text, event.Deny, "")
	if err != nil || r.Tool != string(abi.Read) && r.Tool != string(abi.Write) {
		return text
	}
	whole, oldRoot := r.Pattern, rule.Literal(filepath.ToSlash(string(p.terms.Workspace)))
	if p.setup.Home != "" && workspace.Within("~", whole) {
		whole = rule.Literal(filepath.ToSlash(p.setup.Home)) + whole[len("~"):]
	}
	switch {
	case string(p.terms.Workspace) != w.Root && workspace.Within(oldRoot, whole):
		r.Pattern = "." + whole[len(oldRoot):]
	case p.setup.Home != string([]rune(w.Home)): // as JSON has it
		r.Pattern = whole
	}
	return r.String()
}

// earlyLimits reads a setup that has no terms, starting from today's limits and recipe.
func (p Past) earlyLimits(limits event.Limits, now *recipe.Recipe) event.Limits {
	limits.External, limits.Endpoint = p.setup.External, p.header.Endpoint
	// Its http rules bound only guests, and no command had a token.
	limits.NetworkByRules, limits.Credentials = false, nil
	if p.header.Scripted {
		limits.Endpoint = recipe.ScriptEndpoint
	}
	if p.controls.Preset == "" {
		limits.Preset = p.setup.Preset
	}
	// It does not say which guests had hooks, so all count but the built-in ones that had none.
	hooking := []string{"secrets", "shell-guard", "loop-guard", "require-checks"}
	for _, old := range p.setup.Guests {
		same := func(g recipe.Guest) bool {
			return g.Name == old.Name && g.SHA256 == old.SHA256 && (g.SHA256 != "" || g.Source == old.Source) && !g.Audit
		}
		name, builtin := strings.CutPrefix(old.Source, "builtin:")
		if !old.Audit && (!builtin || slices.Contains(hooking, name)) && !slices.ContainsFunc(now.Guests, same) {
			limits.Hooks = append(limits.Hooks, event.Part{Name: old.Name})
		}
	}
	// Nor does it say what a policy permitted, unless the session had full access.
	for _, old := range p.setup.Policies {
		same := func(f recipe.File) bool { return f.Policy && f.SHA256 == old.SHA256 }
		if p.setup.Preset != rule.DangerFullAccess.String() && !slices.ContainsFunc(now.Files, same) {
			limits.Ceilings = append(limits.Ceilings, event.Ceiling{Policy: old.Name, MaxPreset: rule.WorkspaceWrite.String()})
		}
	}
	return limits
}

// earlyModel returns the last model of a session that an early release wrote,
// since that did not record whether --model had named it.
func (p Past) earlyModel() string {
	if p.setup.Terms != nil || p.header.Scripted {
		return ""
	}
	return p.header.Model
}
