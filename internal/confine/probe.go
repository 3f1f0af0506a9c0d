package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

const orContainer = `or, if Bridle runs in a container that is the boundary, set confine = "external" under [shell]`

// backend is a program that confines commands.
type backend struct {
	name string
	// ifAbsent and ifBroken say what the user can do.
	ifAbsent string
	ifBroken func(program string, failure error) cure
	prepare  func(ctx context.Context, program string, o Options) (*Sandbox, error)
	trial    func(ctx context.Context, program string, scratch workspace.Workspace) error
}

// native returns this system's backend, or nil.
func native() *backend {
	switch runtime.GOOS {
	case "linux":
		return &backend{"bwrap", "install the bubblewrap package", func(program string, failure error) cure {
			return cureBubblewrap(os.DirFS("/"), program, failure.Error())
		}, prepareBubblewrap, tryBubblewrap}
	case "darwin":
		return &backend{"sandbox-exec", "add /usr/bin to it", func(string, error) cure {
			return cure{advice: "approve each command"}
		}, prepareSeatbelt, trySeatbelt}
	}
	return nil
}

// Program names the program that confines commands on this system, if one does.
func Program() string {
	if b := native(); b != nil {
		return b.name
	}
	return ""
}

// trials holds the outcome of each program's trial.
var trials = struct {
	sync.Mutex
	of map[string]error
}{of: map[string]error{}}

// Probe returns nil if the OS sandbox is present and really confines, and else
// says why not and what to do. It runs a trial the first time only. A program in
// an untrusted folder, where a command may have left it, is passed over.
func Probe(ctx context.Context, untrusted ...string) error {
	_, err := checkedProgram(ctx, untrusted...)
	return err
}

// checkedProgram returns the path of the backend's program, once it has passed its trial.
func checkedProgram(ctx context.Context, untrusted ...string) (string, error) {
	b := native()
	if b == nil {
		return "", fmt.Errorf("the OS sandbox needs Linux or macOS; approve each command, %s", orContainer)
	}
	program := process.Find(b.name, untrusted...)
	if program == "" {
		return "", fmt.Errorf("%s is not on PATH; %s, %s", b.name, b.ifAbsent, orContainer)
	}
	trials.Lock()
	defer trials.Unlock()
	err, tried := trials.of[program]
	if !tried {
		err = b.try(ctx, program)
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		if err != nil {
			err = fmt.Errorf("%s cannot confine here (%w); %s", b.name, err, b.ifBroken(program, err))
		}
		trials.of[program] = err
	}
	return program, err
}

// trialTime bounds a command that should end at once.
const trialTime = 20 * time.Second

// try runs the trial in a folder of its own.
func (b *backend) try(ctx context.Context, program string) error {
	dir, err := os.MkdirTemp("", "bridle-probe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	w, err := workspace.At(dir, dir)
	if err != nil {
		return err
	}
	ctx, cancel := process.WithTimeout(ctx, trialTime)
	defer cancel()
	return b.trial(ctx, program, w)
}

// tryBubblewrap runs a command in a read-only workspace, and sees that it cannot write.
func tryBubblewrap(ctx context.Context, program string, w workspace.Workspace) error {
	s, err := prepareBubblewrap(ctx, program, Options{Rules: rule.NewSet(w, rule.ReadOnly, false, nil)})
	if err != nil {
		return err
	}
	out, err := process.Output(ctx, process.Command{Args: []string{"/bin/sh", "-c", "(: > written) 2> /dev/null; echo ran"}, Sandbox: s})
	_, statErr := os.Stat(filepath.Join(w.Root, "written"))
	switch {
	case err != nil:
		return err
	case !strings.HasSuffix(out.Head, "ran\n"):
		return errors.New("it did not run the command")
	case statErr == nil:
		return errors.New("a command wrote to a read-only folder")
	}
	return nil
}
