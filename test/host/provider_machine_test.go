//go:build unix

package host_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// repository opens a host with the git provider, and returns a way to run a
// script in its workspace.
func repository(t *testing.T, recipe string) (*ht.World, func(script string)) {
	testenv.Need(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: recipe + builtinGuest("git", "grants.git = true")})
	return w, func(script string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = w.Workspace
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
	}
}

// bothConfinements runs a test with the OS sandbox, if there is one, and without.
func bothConfinements(t *testing.T, test func(t *testing.T, recipe string)) {
	for _, confine := range []string{"auto", "external"} {
		t.Run(confine, func(t *testing.T) { test(t, fmt.Sprintf("[shell]\nconfine = %q\n", confine)) })
	}
}

func TestGitGivesTheBranchAndTheChangesThatMayBeRead(t *testing.T) {
	bothConfinements(t, func(t *testing.T, recipe string) {
		w, sh := repository(t, recipe+"[permissions]\ndeny = ['read(*.key)', 'read(vault/**)', 'read(plans)']\nask = ['read(diary)']")
		s := w.Session(host.SessionOptions{})
		equal(t, "the context outside a repository", contextOfTurn(t, w, s, "go")+noticesOf(w, s), "")
		sh("git init -qb trunk")
		equal(t, "the context", contextOfTurn(t, w, s, "go"), "git/status: On branch trunk, with no commits yet.\nNo changes.")
		sh(`mkdir vault plans; for f in a 'b c' old.key vault/merger plans/layoffs; do echo 1 > "$f"; done; git add .; git commit -qm one
			git checkout -q -t -b topic; git commit -qm two --allow-empty
			for f in a new.key vault/merger plans/layoffs diary 'two
lines'; do echo 2 > "$f"; done; git rm -q 'b c'; git mv old.key moved`)
		got := contextOfTurn(t, w, s, "go")
		ht.Contains(t, got, "On branch topic at ", ", 1 ahead of and 0 behind trunk.\n", "\n M a\nD  b c\nA  moved\n?? \"two\\nlines\"")
		ht.Lacks(t, w.Sent(), ".key", "merger", "layoffs", "diary")
		equal(t, "the context with nothing new", contextOfTurn(t, w, s, "go"), "")
		sh("git checkout -q --detach; for i in $(seq 300); do : > f$i; done")
		ht.Contains(t, contextOfTurn(t, w, s, "go"), "HEAD is detached at ", "\n… and over 160 more")
	})
}

func TestGitRunsNothingThatARepositoryNames(t *testing.T) {
	bothConfinements(t, func(t *testing.T, recipe string) {
		w, sh := repository(t, recipe)
		sh(`arm() {
				git config core.fsmonitor "$trap"; git config core.pager "$trap"; git config pager.status "$trap"
				printf '[filter "a.b c"]\nclean = %s\nrequired\n[Filter "P"]\nprocess = %s\n' "$trap" "$trap" > .git/more
				git config include.path more; mkdir -p .git/hooks; cp "$trap" .git/hooks/post-index-change
				printf 'x filter=P\ny filter=y\n' > .gitattributes; git config filter.y.clean "$trap"; git config filter.y.required true
				touch -t 200101010000 x y
			}
			fill() { git init -qb trunk; echo 1 > x; echo 1 > y; git add . 2> /dev/null; git commit -qm one; }
			trap=$PWD/trap; printf '#!/bin/sh\necho "$@" >> %s/sprung\n' "$PWD" > trap; chmod +x trap
			mkdir sub bin; cp trap bin/git; (cd sub; fill); fill; (cd sub; arm); arm`)
		path := os.Getenv("PATH")
		t.Setenv("PATH", filepath.Join(w.Workspace, "bin")+":"+path)
		s := w.Session(host.SessionOptions{})
		ht.Contains(t, contextOfTurn(t, w, s, "go")+noticesOf(w, s), "On branch trunk", "?? .gitattributes")
		equal(t, "what ran", w.File("sprung"), "")

		t.Setenv("PATH", path)
		sh("git status > /dev/null 2>&1 || :; test -s sprung; rm sprung; git config filter.a=b.clean $PWD/trap")
		equal(t, "the context", contextOfTurn(t, w, s, "go")+w.File("sprung"), "")
		ht.Contains(t, noticesOf(w, s), "cannot be turned off")
	})
}

func TestGitInALinkedWorktree(t *testing.T) {
	bothConfinements(t, func(t *testing.T, recipe string) {
		w, sh := repository(t, recipe)
		sh("git init -q ../main; git -C ../main commit -qm one --allow-empty; git -C ../main worktree add -qb side $PWD; : > new")
		s := w.Session(host.SessionOptions{})
		ht.Contains(t, contextOfTurn(t, w, s, "go")+noticesOf(w, s), "On branch side", "?? new")
	})
}

func TestGitGetsNoKey(t *testing.T) {
	w, sh := repository(t, "[shell]\nconfine = 'external'")
	sh("git init -q")
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "git"), fmt.Appendf(nil, "#!/bin/sh\nenv > %q\n", filepath.Join(w.Workspace, "env")), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("OPENAI_API_KEY", "the-model-key")
	w.Run("go")
	ht.Contains(t, w.File("env"), "PATH=")
	ht.Lacks(t, w.File("env"), "the-model-key")
}

// privateTmux starts a tmux server of the test's own, with one window, and
// returns a way to give it commands. The process then seems to run under it.
func privateTmux(t *testing.T) func(args ...string) string {
	program := testenv.Need(t, "tmux")
	dir, err := os.MkdirTemp("", "tmux") //nolint:usetesting // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "s")
	tmux := func(args ...string) string {
		t.Helper()
		out, err := exec.Command(program, append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("tmux %v: %v\n%s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	t.Setenv("TMUX", socket+",1,0")
	t.Setenv("TMUX_PANE", "")
	tmux("new-session", "-d", "-s", "work", "-n", "edit", "cat")
	t.Cleanup(func() { tmux("kill-server") })
	return tmux
}

func TestTmuxIsReportedOnlyWhenItChanges(t *testing.T) {
	tmux := privateTmux(t)
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: builtinGuest("tmux", "grants.tmux = true")})
	s := w.Session(host.SessionOptions{})
	equal(t, "the context outside a pane", contextOfTurn(t, w, s, "go")+noticesOf(w, s), "")

	pane := tmux("split-window", "-d", "-P", "-F", "#{pane_id}", "cat")
	t.Setenv("TMUX_PANE", pane)
	equal(t, "the context", contextOfTurn(t, w, s, "go"), `tmux/location: You run in tmux session "work", window 0 ("edit"), pane 1.`)
	equal(t, "the context with nothing new", contextOfTurn(t, w, s, "go"), "")
	tmux("break-pane", "-d", "-s", pane, "-n", "é: logs")
	equal(t, "the context", contextOfTurn(t, w, s, "go"), `tmux/location: You run in tmux session "work", window 1 ("é: logs"), pane 0.`)
	tmux("kill-pane", "-t", pane)
	ht.Contains(t, contextOfTurn(t, w, s, "go")+noticesOf(w, s), "tmux/location: [Withdrawn")
}
