package confine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// prepareSeatbelt uses sandbox-exec, the way into macOS's Seatbelt.
func prepareSeatbelt(ctx context.Context, program string, o Options) (*Sandbox, error) {
	l, err := newLayout(ctx, o)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Temp: o.Rules.Workspace.Temp, layout: l, release: func() {}}
	if s.Temp == "" {
		s.Temp, err = os.MkdirTemp("", "bridle-command-")
		if err != nil {
			return nil, err
		}
		s.release = func() { os.RemoveAll(s.Temp) }
	}
	l.request(s.Temp, cache)
	text := profile(l, restrictedGlobs(o.Rules, abi.Read), restrictedGlobs(o.Rules, abi.Write), o.Network)
	s.outer = process.Command{Args: []string{program, "-p", text}, Dir: o.Rules.Workspace.Dir}
	// Seatbelt can deny a file, but not replace it. Git fails if it is denied its settings, so it gets a copy.
	if settings := l.contents[workspace.Follow("/", l.gitSettings()[0])]; settings != nil {
		name := fmt.Sprintf(".gitconfig-%x", sha256.Sum256(settings))
		s.outer.Env = []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(s.Temp, name)}
		if err := inFolder(s.Temp, s.Temp, func(dir *os.Root) error { return dir.WriteFile(name, settings, 0o600) }); err != nil {
			s.release()
			return nil, err
		}
	}
	return s, nil
}

// seatbeltTrial prints a word for each thing that it can do. It takes the port
// of the trial's own listener.
const seatbeltTrial = `exec 2> /dev/null
(: > inside) && echo work
(: > ../outside) && echo write-outside
(: < ../beside) && echo read-outside
(: < keys/a.key) && echo read-hidden
/bin/ln keys/a.key link && (: < link) && echo link-hidden
/bin/mv keys moved && /bin/mv moved keys && echo move-hidden
(: <> "/dev/tcp/127.0.0.1/$1") && echo connect
/bin/rm -f inside link`

// trySeatbelt runs one script bare and then confined, so that a step that fails
// for another reason does not pass for one that was refused.
func trySeatbelt(ctx context.Context, program string, scratch workspace.Workspace) error {
	root := filepath.Join(scratch.Root, "work")
	err := errors.Join(os.MkdirAll(filepath.Join(root, "keys"), 0o700),
		os.WriteFile(filepath.Join(root, "keys", "a.key"), nil, 0o600), os.WriteFile(filepath.Join(scratch.Root, "beside"), nil, 0o600))
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	trial := process.Command{Args: []string{"/bin/bash", "-c", seatbeltTrial, "trial", port}, Dir: root}

	out, err := process.Output(ctx, trial)
	if err != nil || len(strings.Fields(out.Head)) != strings.Count(seatbeltTrial, "echo") {
		return fmt.Errorf("the trial does not work even unconfined, where it gives %q", out.Head)
	}
	hide := rule.Rule{Verdict: event.Deny, Tool: string(abi.Read), Pattern: "*.key"}
	rules := rule.NewSet(workspace.Workspace{Root: root, Dir: root}, rule.WorkspaceWrite, false, []rule.Rule{hide})
	trial.Sandbox, err = prepareSeatbelt(ctx, program, Options{Rules: rules})
	if err != nil {
		return err
	}
	out, err = process.Output(ctx, trial)
	switch could := strings.Fields(out.Head); {
	case err != nil:
		return err
	case !slices.Contains(could, "work"):
		return errors.New("a command could not write to its workspace")
	case len(could) > 1:
		return fmt.Errorf("a command could %s", strings.Join(could[1:], ", "))
	}
	return nil
}
