package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

func builtinCommands() []Command {
	return []Command{
		{Name: "help", Description: "List the commands", Run: helpCommand},
		{Name: "goal", Usage: "[TEXT | clear]", Description: "Work on until a goal is met or blocked", Run: goalCommand},
		{Name: "plan", Usage: "[TASK | off]", Description: "Change nothing until you accept a plan", Run: planCommand},
		{Name: "compact", Description: "Summarise the conversation so far", Waits: true, Run: compactCommand},
		{Name: "feedback", Usage: "TEXT", Description: "Record a remark that the model never sees", Run: feedbackCommand},
		{Name: "permissions", Usage: "[PRESET | allow RULE]", Description: "Show or change what is permitted", Run: permissionsCommand},
		{Name: "context", Description: "Show what fills the context window", Run: contextCommand},
		{Name: "memory", Usage: "[activate ID | forget ID]", Description: "Review what is remembered", Run: memoryCommand},
		{Name: "index", Description: "Show how far the workspace has been indexed", Run: indexCommand},
		{Name: "model", Usage: "[NAME]", Description: "Show the model, or switch to another", Run: modelCommand},
		{Name: "resume", Usage: "[ID | last]", Description: "List earlier sessions, or go back to one", Switches: true, Run: resumeCommand},
		{Name: "new", Description: "Start a new session", Switches: true, Run: newCommand},
	}
}

// say is the result of a command that has done its work, unless that failed.
func say(text string, err error) (CommandResult, error) {
	if err != nil {
		return CommandResult{}, err
	}
	return CommandResult{Text: text}, nil
}

// table aligns rows whose cells end in tabs.
func table(rows []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, strings.Join(rows, "\n"))
	_ = w.Flush() // a builder takes every write
	return out.String()
}

func helpCommand(_ context.Context, s *Session, _ string) (CommandResult, error) {
	var rows []string
	for _, c := range s.host.commands {
		rows = append(rows, "/"+c.Name+" "+c.Usage+"\t"+c.Description)
	}
	return say(table(rows), nil)
}

func goalCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	switch goal := s.Status().Goal; {
	case goal == "" && (args == "" || args == "clear"):
		return say("There is no goal. Set one with /goal TEXT.", nil)
	case args == "":
		return say("The goal: "+goal, nil)
	case args == "clear":
		return say("The goal is cleared.", s.SetGoal(ctx, ""))
	}
	result, err := say("The agent goes on until it reports the goal met or blocked, or a budget ends.", s.SetGoal(ctx, args))
	if err == nil {
		result.Prompt = "Work towards the goal."
	}
	return result, err
}

func planCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	if args == "off" {
		return say("Plan mode is off.", s.SetPlanning(ctx, false))
	}
	result, err := say("Plan mode is on: nothing is changed until you accept a plan, or type /plan off.", s.SetPlanning(ctx, true))
	if err == nil {
		result.Prompt = args
	}
	return result, err
}

func compactCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	if args != "" {
		return say("", errors.New("/compact takes no arguments"))
	}
	return say("The conversation is compacted. The journal keeps the originals.", s.Compact(ctx))
}

func feedbackCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	if args == "" {
		return say("", errors.New("type /feedback and your remark"))
	}
	return say("Recorded in the journal. The model will not see it.", s.RecordFeedback(ctx, args))
}

func permissionsCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	switch verb, text := firstWord(args); {
	case verb == "allow" && text != "":
		return say("Allowed for this session, unless a rule or a hook objects: "+text, s.Allow(ctx, text, false))
	case verb == "allow":
		return say("", errors.New("give the rule, as in /permissions allow unconfined(npm ci)"))
	case verb == "ask" || verb == "deny":
		return say("", fmt.Errorf("a session takes only allow rules; add this one to %s under [permissions] in a recipe", verb))
	case args != "":
		return say("The preset is now "+args+".", s.SetPreset(ctx, args))
	}
	c := s.state.Controls()
	preset := s.preset(c).String()
	others := slices.DeleteFunc(slices.Clone(rule.PresetNames), func(name string) bool { return name == preset })
	text := "The preset is " + preset + ". The others are " + strings.Join(others, " and ") + "."
	if c.Planning {
		text += "\nPlan mode is on, so nothing can be written."
	}
	var rows []string
	for _, r := range slices.Concat(s.agent.Recipe.Rules, sessionRules(c)) {
		rows = append(rows, r.Verdict.String()+"\t"+r.String()+"\t"+r.Origin)
	}
	for _, g := range s.agent.Guests {
		if len(g.Manifest.Hooks) > 0 {
			rows = append(rows, "hook\t"+g.Name+"\t"+g.Origin)
		}
	}
	return say(strings.TrimSpace(text+"\n"+table(rows)), nil)
}

func contextCommand(_ context.Context, s *Session, _ string) (CommandResult, error) {
	const barWidth = 20
	if s.state.Window() == 0 {
		return say("The model has been sent nothing yet.", nil)
	}
	m, shares := s.state.Measure(), s.state.Shares()
	var rows []string
	for _, share := range shares {
		bar := strings.Repeat("█", (share.Tokens*barWidth+shares[0].Tokens-1)/shares[0].Tokens)
		rows = append(rows, fmt.Sprintf("%.40s\t~%s\t%s", share.Source, humanize.Comma(int64(share.Tokens)), bar))
	}
	return say(fmt.Sprintf("%s of %s tokens (%d%%)\n%s",
		humanize.Comma(int64(m.Size)), humanize.Comma(int64(m.Window)), 100*m.Size/m.Window, table(rows)), nil)
}

func modelCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	if args != "" {
		return say("The model is now "+args+". The recipe's window and price still apply.", s.SetModel(ctx, args))
	}
	if h := s.model.Header(s.state.Controls().Model); !h.Scripted {
		return say("The model is "+h.Model+", at "+h.Endpoint+".", s.model.Ready())
	}
	return say("The model is scripted, by "+s.model.Script.Name+".", nil)
}

func resumeCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	const listed = 10
	filter := journal.Filter{Workspace: s.workspace.Root}
	if args != "last" {
		filter.Prefix = args
	}
	found, err := s.host.store.SessionsOfFolder(ctx, filter, workspace.FolderID(s.workspace.Root))
	found = slices.DeleteFunc(found, func(o journal.Session) bool {
		return o.ID == s.ID() || o.Foreign() || o.Parent != "" || o.Title == "" || o.Tenant != s.opts.Tenant || o.Principal != s.opts.Principal
	})
	switch {
	case err != nil:
		return say("", err)
	case len(found) == 0 && filter.Prefix == "":
		return say("", marked{errors.New("this workspace has no other session to resume"), ErrNotFound})
	case len(found) == 0:
		return say("", marked{fmt.Errorf("no other session of this workspace starts with %.40q; /resume lists them", args), ErrNotFound})
	case args == "last" || args != "" && len(found) == 1:
		next, err := s.host.resume(ctx, found[0].ID, s.opts, s.host.resuming.another(found[0].ID))
		if errors.Is(err, ErrWider) {
			err = fmt.Errorf("%w\n/resume takes no flags, so leave, and give it to: bridle --resume %s", err, found[0].ID)
		}
		return switchTo("Resumed session ", next, err)
	}
	var rows []string
	for _, o := range found[:min(len(found), listed)] {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%.44s", o.ID, humanize.Time(o.Updated), o.Title))
	}
	return say(table(rows)+"\nType /resume and the start of an ID.", nil)
}

func newCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	if args != "" {
		return say("", errors.New("/new takes no arguments; send the prompt after it"))
	}
	// A resumed session has these from its journal, and not from its options.
	opts := s.opts
	opts.Workspace, opts.Dir, opts.Restriction = s.workspace.Root, s.workspace.Dir, s.restriction()
	next, err := s.host.NewSession(ctx, opts)
	return switchTo("Started session ", next, err)
}

func switchTo(text string, next *Session, err error) (CommandResult, error) {
	if err != nil {
		return CommandResult{}, err
	}
	return CommandResult{Text: text + next.ID() + ".", Session: next}, nil
}

func firstWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}
