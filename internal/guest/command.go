package guest

import (
	"fmt"
	"time"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/workspace"
)

// commandTime bounds an op that runs git or tmux.
const commandTime = 10 * time.Second

func findProgram(name string, w workspace.Workspace) (string, error) {
	if program := process.Find(name, w.Root); program != "" {
		return program, nil
	}
	return "", fmt.Errorf("%s is not on PATH; install it, or remove the guest", name)
}
