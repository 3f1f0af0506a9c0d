package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/workspace"
)

// tmuxLocation asks the tmux server that started this process where its pane now is.
func tmuxLocation(ctx context.Context, w workspace.Workspace) (at abi.TmuxLocation, err error) {
	pane := os.Getenv("TMUX_PANE")
	if pane == "" || os.Getenv("TMUX") == "" {
		return at, absence("Bridle is not running in tmux")
	}
	program, err := findProgram("tmux", w)
	if err != nil {
		return at, err
	}
	ctx, cancel := process.WithTimeout(ctx, commandTime)
	defer cancel()
	// Only the last of these can hold a colon.
	const format = "#{window_index}:#{pane_index}:#{session_name}:#{window_name}"
	out, err := process.Output(ctx, process.Command{
		Args: []string{program, "-u", "display-message", "-p", "-t", pane, format},
		Env:  process.Inherit("PATH", "TMUX", "LANG", "LC_ALL", "LC_CTYPE"),
	})
	if err != nil {
		return at, fmt.Errorf("tmux failed: %w", err)
	}
	if fields := strings.SplitN(strings.TrimSuffix(out.Head, "\n"), ":", 4); len(fields) == 4 {
		window, badWindow := strconv.Atoi(fields[0])
		index, badIndex := strconv.Atoi(fields[1])
		if errors.Join(badWindow, badIndex) == nil {
			return abi.TmuxLocation{Session: fields[2], Window: window, WindowName: fields[3], Pane: index}, nil
		}
	}
	return at, absence("tmux no longer has the pane " + pane)
}
