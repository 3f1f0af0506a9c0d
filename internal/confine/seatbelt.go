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
	"strconv"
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
	unreadable := restrictedGlobs(o.Rules, abi.Read)
	if o.Server != nil { // the layout keeps a rule on all reading, and leaves the server its program
		unreadable = slices.DeleteFunc(unreadable, func(g rule.Glob) bool { return g == rule.Glob{Base: "/"} })
	}
	text := profile(l, unreadable, restrictedGlobs(o.Rules, abi.Write))
	text += terminalProfile + socketProfile(o, workspace.Follow("/", s.Temp))
	s.outer = process.Command{Args: []string{program, "-p", text}, Dir: o.Rules.Workspace.Dir, Env: []string{ownXcrunCache(s.Temp)}}
	// Seatbelt can deny a file, but not replace it. Git fails if it is denied its settings, so it gets a copy.
	if settings := l.contents[workspace.Follow("/", l.gitSettings()[0])]; settings != nil {
		name := fmt.Sprintf(".gitconfig-%x", sha256.Sum256(settings))
		s.outer.Env = append(s.outer.Env, "GIT_CONFIG_GLOBAL="+filepath.Join(s.Temp, name))
		if err := inFolder(s.Temp, s.Temp, func(dir *os.Root) error { return dir.WriteFile(name, settings, 0o600) }); err != nil {
			s.release()
			return nil, err
		}
	}
	return s, nil
}

// ownXcrunCache copies the cache in which the system's git, make and cc look up the real programs,
// and returns the variable that names the copy. Writing the user's would choose what they run.
func ownXcrunCache(temp string) string {
	const name = "xcrun_db"
	if users, err := os.ReadFile(filepath.Join(os.TempDir(), name)); err == nil {
		_ = inFolder(temp, temp, func(dir *os.Root) error { // without it, xcrun makes a new one
			if _, err := dir.Lstat(name); err == nil {
				return nil
			}
			return dir.WriteFile(name, users, 0o600)
		})
	}
	return name + "=" + filepath.Join(temp, name)
}

// seatbeltTrial prints a word for each thing that it can do. It takes the ports of two listeners
// of the trial's own, of which the second stands for the proxy. Without the developer's tools,
// the system's git would offer to install them.
const seatbeltTrial = `exec 2> /dev/null
(: > inside) && echo work
(: <> "/dev/tcp/127.0.0.1/$2") && echo proxy
if /usr/bin/xcode-select -p > /dev/null; then said=$(/usr/bin/git --version 2>&1); fi && [[ $said != *"cache file"* ]] && echo tools
(: > ../outside) && echo write-outside
(: < ../beside) && echo read-outside
(: < keys/a.key) && echo read-hidden
/bin/ln keys/a.key link && (: < link) && echo link-hidden
/bin/mv keys moved && /bin/mv moved keys && echo move-hidden
(: <> "/dev/tcp/127.0.0.1/$1") && echo connect
/bin/rm -f inside link`

// needs holds the trial's words for what a confined command must still be able to do.
var needs = []struct{ word, deed string }{
	{"work", "write to its workspace"}, {"proxy", "reach its proxy"}, {"tools", "run the system's git cleanly"},
}

// trySeatbelt runs one script bare and then confined, so that a step that fails
// for another reason does not pass for one that was refused.
func trySeatbelt(ctx context.Context, program string, scratch workspace.Workspace) error {
	root := filepath.Join(scratch.Root, "work")
	err := errors.Join(os.MkdirAll(filepath.Join(root, "keys"), 0o700),
		os.WriteFile(filepath.Join(root, "keys", "a.key"), nil, 0o600), os.WriteFile(filepath.Join(scratch.Root, "beside"), nil, 0o600))
	if err != nil {
		return err
	}
	var ports [2]int
	for i := range ports {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	trial := process.Command{Args: []string{"/bin/bash", "-c", seatbeltTrial, "trial", strconv.Itoa(ports[0]), strconv.Itoa(ports[1])}, Dir: root}

	out, err := process.Output(ctx, trial)
	bare := strings.Fields(out.Head)
	steps := strings.Count(seatbeltTrial, "echo")
	if !slices.Contains(bare, "tools") { // they are broken without any sandbox
		steps--
	}
	if err != nil || len(bare) != steps {
		return fmt.Errorf("the trial does not work even unconfined, where it gives %q", out.Head)
	}
	hide := rule.Rule{Verdict: event.Deny, Tool: string(abi.Read), Pattern: "*.key"}
	rules := rule.NewSet(workspace.Workspace{Root: root, Dir: root}, rule.WorkspaceWrite, false, []rule.Rule{hide})
	trial.Sandbox, err = prepareSeatbelt(ctx, program, Options{Rules: rules, ProxyPort: ports[1]})
	if err != nil {
		return err
	}
	out, err = process.Output(ctx, trial)
	if err != nil {
		return err
	}
	could := strings.Fields(out.Head)
	for _, need := range needs {
		if slices.Contains(bare, need.word) && !slices.Contains(could, need.word) {
			return errors.New("a command could not " + need.deed)
		}
		could = slices.DeleteFunc(could, func(word string) bool { return word == need.word })
	}
	if len(could) > 0 {
		return fmt.Errorf("a command could %s", strings.Join(could, ", "))
	}
	return nil
}
