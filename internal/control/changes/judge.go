package changes

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/confine/dotenv"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Bounds on one [event.WorkspaceChange].
const (
	maxListed   = 5000
	maxDiffs    = 32 << 10
	maxFindings = 20
)

// grace is how long the hooks may go on judging once the turn is stopped.
const grace = 5 * time.Second

// judgement decides which of one window's changes stay.
type judgement struct {
	*Watcher
	gate     *gate.Gate
	decision gate.Decision
	window   *checkpoint.Window
	// late outlasts the turn's context for a while, and lasting for good.
	late, lasting context.Context
	done          func()

	subjects []*subject
	change   event.WorkspaceChange
}

// subject is one changed file, and the writes as which it is judged.
type subject struct {
	checkpoint.Item
	file   event.ChangedFile
	writes []*gate.Write
}

func (w *Watcher) newJudgement(ctx context.Context, g *gate.Gate, d gate.Decision, window *checkpoint.Window) *judgement {
	j := &judgement{Watcher: w, gate: g, decision: d, window: window, lasting: context.WithoutCancel(ctx)}
	late, cancel := context.WithCancelCause(j.lasting)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) }) })
	j.late, j.done = late, func() {
		stop()
		cancel(nil)
	}
	j.change = event.WorkspaceChange{ID: d.ID, Tool: d.Tool, Unclear: window.Unclear()}
	changes := map[string]checkpoint.Change{}
	all := window.Changes()
	for _, c := range all {
		changes[c.Path] = c
	}
	for _, item := range checkpoint.Items(all) {
		s := &subject{Item: item, file: item.File()}
		s.file.Announced = true
		for _, name := range []string{item.From, item.Path} {
			if name != "" && window.Opaque && !d.Announces(name) {
				j.addWrites(s, changes[name])
			}
		}
		j.subjects = append(j.subjects, s)
	}
	j.tieEditedRenames()
	return j
}

// tieEditedRenames ties a new file to a deleted one that had its inode and most of its lines.
// The inode alone would not do, since a file system gives a free one to the next new file.
func (j *judgement) tieEditedRenames() {
	const most = 100
	gone := map[uint64]*subject{}
	for _, s := range j.subjects {
		if s.Kind() == event.Deleted && s.Before.Mode.IsRegular() && s.Before.Inode != 0 && s.Tied == nil && !s.Internal() {
			gone[s.Before.Inode] = s
		}
	}
	compared := 0
	for _, s := range j.subjects {
		from := gone[s.After.Inode]
		if from == nil || s.Kind() != event.Created || !s.After.Covered() || compared == most {
			continue
		}
		compared++
		before, after := j.window.Text(j.lasting, from.Path, from.Before), j.window.Text(j.lasting, s.Path, s.After)
		if sharesMostLines(before, after) {
			s.Tied, from.Tied = append(s.Tied, from.Path), append(from.Tied, s.Path)
		}
	}
}

func sharesMostLines(before, after string) bool {
	has := map[string]bool{}
	for line := range strings.Lines(after) {
		has[strings.TrimSpace(line)] = true
	}
	balance := 0
	for line := range strings.Lines(before) {
		if has[strings.TrimSpace(line)] {
			balance++
		} else {
			balance--
		}
	}
	return before != "" && balance >= 0
}

// addWrites has a change to one path judged.
func (j *judgement) addWrites(s *subject, c checkpoint.Change) {
	harmless, ask := j.Protects(c, func(v checkpoint.Version) string { return j.window.Text(j.lasting, c.Path, v) })
	write := &gate.Write{Path: c.Path, Harmless: harmless, Internal: s.Internal()}
	if ask != "" && j.gate.Rules().Preset != rule.DangerFullAccess {
		write.Findings = []event.Finding{{Verdict: event.Ask, By: event.ByHost, Reason: ask}}
	}
	s.file.Announced, s.file.Harmless = false, harmless && (len(s.writes) == 0 || s.file.Harmless)
	s.writes = append(s.writes, write)
	if c.After.Mode.Type() == fs.ModeSymlink && c.After.Covered() {
		for _, name := range j.pathsThrough(c.Path) {
			s.writes = append(s.writes, &gate.Write{Path: name, Harmless: harmless})
		}
	}
}

// pathsThrough returns some of the paths that have come to exist through a link to one of the workspace's folders.
func (j *judgement) pathsThrough(link string) (names []string) {
	const most = 200
	target := workspace.Follow(j.Workspace.Root, filepath.FromSlash(link))
	if !j.Workspace.Holds(target) {
		return nil
	}
	for queue := []string{""}; len(queue) > 0 && len(names) < most; queue = queue[1:] {
		entries, _ := workspace.List(filepath.Join(target, queue[0])) // a file has none
		for _, entry := range entries {
			rest := path.Join(queue[0], entry.Name())
			names = append(names, link+"/"+rest)
			if entry.IsDir() && entry.Name() != ".git" {
				queue = append(queue, rest)
			}
		}
	}
	return names
}

// consult has the rules and the hooks judge the writes, and sums up what they found.
func (j *judgement) consult() {
	var writes []*gate.Write
	for _, s := range j.subjects {
		writes = append(writes, s.writes...)
	}
	j.gate.JudgeWrites(j.late, j.decision, writes)
	for _, s := range j.subjects {
		for _, write := range s.writes {
			if verdict := write.Verdict(); verdict > event.Allow {
				s.file.Verdict = max(s.file.Verdict, verdict)
			}
			for _, f := range write.Findings {
				j.change.Findings = addFinding(j.change.Findings, f)
			}
		}
	}
	slices.SortStableFunc(j.subjects, func(a, b *subject) int { return int(b.file.Verdict) - int(a.file.Verdict) })
}

// addFinding keeps a rule's first finding, and each reason of a hook's.
func addFinding(findings []event.Finding, f event.Finding) []event.Finding {
	alike := 0
	for _, other := range findings {
		if other.By == f.By && other.Name == f.Name && other.Origin == f.Origin && other.Verdict == f.Verdict {
			alike++
		}
	}
	if slices.Contains(findings, f) || alike >= maxFindings || alike > 0 && (f.By == event.ByRule || f.By == event.ByPreset) {
		return findings
	}
	return append(findings, f)
}

// describe says which files the model may not read, and gives the others their diffs as far as there is room.
func (j *judgement) describe() {
	rules, room := j.gate.Rules(), maxDiffs
	for _, s := range j.listed() {
		s.Hidden = s.Hidden || hides(rules, s.Path) || s.From != "" && hides(rules, s.From)
		for _, tied := range s.Tied {
			s.Hidden = s.Hidden || hides(rules, tied)
		}
		s.file.Hidden = s.Hidden
		if room <= 0 || !j.window.Opaque {
			continue
		}
		// One large file leaves room for the others.
		text := clipLines(j.window.Diff(j.lasting, s.Item), min(room, maxDiffs/2))
		s.file.Diff = screen(j.late, j.gate.Hooks, text)
		const leastCost = 200
		if text != "" {
			room -= max(len(text), leastCost)
		}
	}
}

// DiffSource is the source that the pre_context hooks are told a diff has.
const DiffSource = feature.SourcePrefix + "diff"

// screen returns a diff as the pre_context hooks leave it, since it may hold what the model would not be shown.
func screen(ctx context.Context, hooks *hook.Chain, diff string) string {
	if diff == "" {
		return ""
	}
	out, _ := hooks.Screen(ctx, surface.Source{Kind: surface.FromFeature, Name: DiffSource}, diff) // after an error there is no text
	return out.Text
}

// clipLines returns the whole lines of a diff that fit, and says how many more there were.
func clipLines(diff string, size int) string {
	if len(diff) <= size {
		return diff
	}
	end := strings.LastIndexByte(diff[:size], '\n') + 1
	return fmt.Sprintf("%s[… %d more lines]\n", diff[:end], strings.Count(diff[end:], "\n"))
}

// listed returns the subjects that people are told of, and counts the rest.
func (j *judgement) listed() (listed []*subject) {
	j.change.More = 0
	for _, s := range j.subjects {
		switch {
		case s.Internal() && s.urgency() == 0:
		case len(listed) < maxListed:
			listed = append(listed, s)
		default:
			j.change.More++
		}
	}
	return listed
}

// standing returns the subjects that fit, and have not been put back.
func (j *judgement) standing(fits func(*subject) bool) []*subject {
	return slices.DeleteFunc(slices.Clone(j.subjects), func(s *subject) bool { return s.file.PutBack || !fits(s) })
}

// ofCall judges changes that are a call's own, and puts back those that are refused.
func (j *judgement) ofCall(ctx context.Context) {
	if len(j.subjects) == 0 {
		return
	}
	if how := j.window.Broken(j.lasting); how != "" {
		j.describe()
		j.reverse(how)
		return
	}
	j.consult()
	// A refused change leaves the disk before anything else is done.
	j.refuse(j.standing(func(s *subject) bool { return s.file.Verdict == event.Deny }))
	j.describe()
	asked := j.standing(func(s *subject) bool { return s.file.Verdict == event.Ask })
	if len(asked) > 0 && j.change.Reversed == "" && j.ask(ctx, asked) != event.AllowedOnce {
		j.refuse(asked)
	}
	if j.window.Opaque {
		j.findDiscarded()
	}
}

// ofUnclear judges changes that the person may have made. Its error says that some
// would be refused, and that nobody has decided about them.
func (j *judgement) ofUnclear(ctx context.Context, when occasion) error {
	if len(j.subjects) == 0 {
		return nil
	}
	j.consult()
	j.describe()
	objected := j.standing(func(s *subject) bool { return s.file.Verdict > event.Allow })
	// Whatever a server could plant, it could also run.
	if len(objected) == 0 || when == undoing || when == closing && strings.HasPrefix(j.decision.Tool, rule.MCPPrefix) {
		return nil
	}
	if when == asking {
		switch j.ask(ctx, objected) {
		case event.AllowedOnce:
			return nil
		case event.Rejected:
			j.putBack(objected)
			return nil
		}
	}
	j.putBack(slices.DeleteFunc(slices.Clone(objected), func(s *subject) bool { return s.Before.Exists() || !s.runsLater() }))
	if when == closing {
		return nil
	}
	var files []event.ChangedFile
	for _, s := range objected {
		files = append(files, s.file)
	}
	return mark.As(fmt.Errorf("%s changed beside a job or a server, or around a crash, and nobody is there to say whether that may stay (%s); "+
		"look at it with bridle diff %s, and take it back with bridle undo %[3]s --yes if it is the agent's",
		gate.Paths(files, func(event.ChangedFile) bool { return true }), gate.Objections(j.change.Findings), j.Checkpoints.ID()), feature.ErrUnfinished)
}

// runsLater reports whether Bridle itself objects, because another program would run the file.
func (s *subject) runsLater() bool {
	return slices.ContainsFunc(s.writes, func(w *gate.Write) bool {
		return slices.ContainsFunc(w.Findings, func(f event.Finding) bool {
			return strings.HasPrefix(f.Origin, rule.BuiltIn) || f.By == event.ByHost && f.Verdict == event.Ask
		})
	})
}

// ask asks whether some changes may stay.
func (j *judgement) ask(ctx context.Context, about []*subject) event.Outcome {
	question := event.WorkspaceChange{Unclear: j.change.Unclear}
	for _, s := range about {
		if len(question.Files) < maxListed {
			question.Files = append(question.Files, s.file)
		}
		for _, write := range s.writes {
			for _, f := range write.Findings {
				question.Findings = addFinding(question.Findings, f)
			}
		}
	}
	j.window.Hold(j.lasting)
	approval, block := j.gate.AskAbout(ctx, j.decision, question)
	if block != nil {
		j.change.Findings = append(j.change.Findings, *block)
		return event.Unavailable
	}
	j.change.Approval = approval
	return approval.Outcome
}

// refuse puts some of a call's changes back, or all if they cannot be parted.
func (j *judgement) refuse(refused []*subject) {
	if len(refused) == 0 {
		return
	}
	if why := j.window.Indivisible(); why != "" {
		j.reverse(why + ", and a part of it was refused")
	} else {
		j.putBack(refused)
	}
}

func (j *judgement) reverse(why string) {
	j.change.Reversed = why
	j.restore(nil)
}

func (j *judgement) putBack(some []*subject) {
	var paths []string
	for _, s := range some {
		paths = append(append(paths, s.Path), s.Tied...)
		if s.From != "" {
			paths = append(paths, s.From)
		}
	}
	if paths != nil {
		j.restore(paths)
	}
}

func (j *judgement) restore(paths []string) {
	done, err := j.window.PutBack(j.lasting, paths)
	if err != nil {
		j.change.Left = append(j.change.Left, event.LeftFile{Path: ".", Reason: err.Error()})
		return
	}
	j.change.Left, j.change.Kept = append(j.change.Left, done.Left[:min(len(done.Left), maxListed)]...), keptName(j.State, done.Kept)
	remains := map[string]bool{}
	for _, c := range j.window.Changes() {
		remains[c.Path] = true
	}
	for _, s := range j.subjects {
		s.file.PutBack = !remains[s.Path]
	}
}

func (j *judgement) findDiscarded() {
	lost := map[string]bool{}
	for _, name := range j.window.Discarded(j.lasting, func(name string) bool { return dotenv.IsSecretName(path.Base(name)) }) {
		lost[name] = true
	}
	for _, s := range j.subjects {
		s.file.Discarded = lost[s.Path]
	}
	slices.SortStableFunc(j.subjects, func(a, b *subject) int { return cmp.Compare(b.urgency(), a.urgency()) })
}

func (s *subject) urgency() int {
	if s.file.Discarded && s.file.Verdict == 0 {
		return 1
	}
	return int(s.file.Verdict)
}

// finish records the window, and journals what came of it.
func (j *judgement) finish() event.WorkspaceChange {
	defer j.done()
	rules, hidden := j.gate.Rules(), map[string]bool{}
	for _, s := range j.subjects {
		hidden[s.Path] = s.Hidden
	}
	if err := j.window.Record(j.lasting, func(name string) bool { return hidden[name] || hides(rules, name) }); err != nil {
		j.Warn(event.Notice{Source: gate.Checkpoint, Text: "A change could not be recorded, so it cannot be undone: " + err.Error()})
	}
	for _, s := range j.listed() {
		j.change.Files = append(j.change.Files, s.file)
	}
	if j.change.Files == nil && j.change.Reversed == "" && j.change.Findings == nil {
		return event.WorkspaceChange{}
	}
	j.change.Files = append([]event.ChangedFile{}, j.change.Files...)
	_ = j.gate.Log.Append(j.change) // the next append reports a failure
	return j.change
}
