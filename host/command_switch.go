package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/workspace"
)

func resumeCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	const listed = 10
	runtime, opts, root := s.host.runtime, s.inner.Options(), s.inner.Workspace.Root
	filter := journal.Filter{Workspace: root}
	if args != "last" {
		filter.Prefix = args
	}
	found, err := runtime.Journal.SessionsOfFolder(ctx, filter, workspace.FolderID(root))
	found = slices.DeleteFunc(found, func(o journal.Session) bool {
		return o.ID == s.ID() || o.Foreign() || o.Parent != "" || o.Title == "" || o.Tenant != opts.Tenant || o.Principal != opts.Principal
	})
	switch {
	case err != nil:
		return CommandResult{}, err
	case len(found) == 0 && filter.Prefix == "":
		return CommandResult{}, mark.As(errors.New("this workspace has no other session to resume"), ErrNotFound)
	case len(found) == 0:
		return CommandResult{}, mark.As(fmt.Errorf("no other session of this workspace starts with %.40q; /resume lists them", args), ErrNotFound)
	case args == "last" || args != "" && len(found) == 1:
		next, err := s.host.session(runtime.Resume(ctx, found[0].ID, opts, true))
		if errors.Is(err, ErrWider) {
			err = fmt.Errorf("%w\n/resume takes no flags, so leave, and give it to: bridle --resume %s", err, found[0].ID)
		}
		return switchTo("Resumed session ", next, err)
	}
	var rows []string
	for _, o := range found[:min(len(found), listed)] {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%.44s", o.ID, humanize.Time(o.Updated), o.Title))
	}
	return CommandResult{Text: feature.Table(rows) + "\nType /resume and the start of an ID."}, nil
}

func newCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	if args != "" {
		return CommandResult{}, errors.New("/new takes no arguments; send the prompt after it")
	}
	// A resumed session has these from its journal, and not from its options.
	opts := s.inner.Options()
	opts.Workspace, opts.Dir = s.inner.Workspace.Root, s.inner.Workspace.Dir
	next, err := s.host.session(s.host.runtime.NewSession(ctx, opts))
	return switchTo("Started session ", next, err)
}

func switchTo(text string, next *Session, err error) (CommandResult, error) {
	if err != nil {
		return CommandResult{}, err
	}
	return CommandResult{Text: text + next.ID() + ".", Session: next}, nil
}
