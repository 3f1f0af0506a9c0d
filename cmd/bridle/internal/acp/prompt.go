package acp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// Prompt runs a command or a turn.
func (a *agent) Prompt(ctx context.Context, r sdk.PromptRequest) (none sdk.PromptResponse, _ error) {
	s, err := a.session(r.SessionId)
	if err != nil {
		return none, err
	}
	typed, attached, err := compose(r.Prompt)
	if err != nil {
		return none, err
	}
	var reason sdk.StopReason
	// The SDK has cancelled the prompt before this one, but has not waited for it.
	select {
	case s.turn <- struct{}{}:
		if ctx.Err() == nil {
			reason, err = s.answer(ctx, typed, attached)
		}
		<-s.turn
	case <-ctx.Done():
	}
	if ctx.Err() != nil || errors.Is(err, host.ErrClosed) {
		reason, err = sdk.StopReasonCancelled, nil
	}
	return sdk.PromptResponse{StopReason: reason}, failure(err)
}

func (s *session) answer(ctx context.Context, typed, attached string) (_ sdk.StopReason, err error) {
	s.thread.prompted()
	if host.IsCommand(typed) {
		typed, err = s.command(ctx, typed)
		if typed == "" {
			return sdk.StopReasonEndTurn, err
		}
	}
	result, err := s.Run(ctx, strings.TrimSpace(typed+attached))
	switch result.Reason {
	case event.Blocked:
		return sdk.StopReasonRefusal, nil
	case event.OutOfBudget:
		return sdk.StopReasonMaxTurnRequests, nil
	case event.Unfinished:
		return s.thread.stopReason(), nil
	}
	return sdk.StopReasonEndTurn, err
}

// compose returns what the user typed, with each resource named where it was
// mentioned, and the text that is to follow. A resource before all text only
// follows, so that it cannot turn a command into a prompt.
func compose(blocks []sdk.ContentBlock) (typed, attached string, _ error) {
	for i, block := range blocks {
		var name, content string
		switch {
		case block.Text != nil:
			if i > 0 && blocks[i-1].Text != nil {
				typed += "\n"
			}
			typed += block.Text.Text
			continue
		case block.ResourceLink != nil:
			name = resourceName(block.ResourceLink.Uri)
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			resource := block.Resource.Resource.TextResourceContents
			name, content = resourceName(resource.Uri), ":\n"+fence(resource.Text)
		default:
			return "", "", invalidf("Bridle takes only text; leave out images, sound and binary files")
		}
		mentioned := strings.TrimSpace(typed) != ""
		if mentioned {
			typed = strings.TrimSuffix(typed, " ") + " `" + name + "`"
		}
		if !mentioned || content != "" {
			attached += "\n\n`" + name + "`" + content
		}
	}
	return typed, attached, nil
}

// resourceName gives a file by its path, as the tools take it, and anything else by its URI.
func resourceName(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" {
		return uri
	}
	path := u.Path
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		path = drive
	}
	if u.Fragment != "" {
		path += "#" + u.Fragment
	}
	return filepath.FromSlash(path)
}

// switches reports whether a line begins with a command that switches sessions,
// which only the editor can do.
func (s *session) switches(line string) bool {
	words := strings.Fields(line)
	return len(words) > 0 && slices.ContainsFunc(s.host.Commands(), func(c host.Command) bool {
		return c.Switches && strings.EqualFold("/"+c.Name, words[0])
	})
}

func offered(commands []host.Command) (list []sdk.AvailableCommand) {
	for _, c := range commands {
		if c.Switches {
			continue
		}
		command := sdk.AvailableCommand{Name: c.Name, Description: c.Description}
		if c.Usage != "" {
			command.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.Usage}}
		}
		list = append(list, command)
	}
	return list
}

// command runs a command, and returns the prompt that it leads to, if any.
func (s *session) command(ctx context.Context, line string) (string, error) {
	if s.switches(line) {
		return "", fmt.Errorf("%s is not available here; start or open a thread in the editor", strings.Fields(line)[0])
	}
	result, err := s.Command(ctx, line)
	if err != nil {
		return "", err
	}
	if result.Diff {
		s.thread.tell(fenceAs("diff", render.Text(result.Text)))
		return "", nil
	}
	// Several lines are a table, which Markdown would run together. That of /help lists every command.
	if lines := slices.DeleteFunc(strings.Split(result.Text, "\n"), s.switches); len(lines) > 1 {
		s.thread.tell(fenced(strings.Join(lines, "\n")))
	} else {
		s.thread.tell(literal(result.Text))
	}
	return result.Prompt, nil
}
