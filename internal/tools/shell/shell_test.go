//go:build unix

package shell

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRules(t *testing.T, preset rule.Preset, external bool) *rule.Set {
	root := t.TempDir()
	w, err := workspace.At(root, root)
	must(t, err)
	return rule.NewSet(w, preset, external, nil)
}

func sandboxed(t *testing.T, preset rule.Preset) *rule.Set {
	testenv.Need(t, "bwrap")
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Missing(t, "a working bubblewrap: "+err.Error())
	}
	return newRules(t, preset, false)
}

// everyWay runs a test under each confinement.
func everyWay(t *testing.T, test func(*testing.T, *rule.Set)) {
	t.Run("sandboxed", func(t *testing.T) { test(t, sandboxed(t, rule.WorkspaceWrite)) })
	t.Run("external", func(t *testing.T) { test(t, newRules(t, rule.WorkspaceWrite, true)) })
	t.Run("unconfined", func(t *testing.T) { test(t, newRules(t, rule.DangerFullAccess, false)) })
}

func run(t *testing.T, o Options, rules *rule.Set, command string) abi.ToolResult {
	t.Helper()
	plan, err := newShell(o).plan(rules, arguments{Command: command})
	must(t, err)
	return plan.Run(t.Context())
}

func TestWhatCountsAsUnconfined(t *testing.T) {
	check := func(rules *rule.Set, asked, want bool) {
		t.Helper()
		plan, err := newShell(Options{}).plan(rules, arguments{Command: "x=1", Unconfined: asked})
		must(t, err)
		if slices.ContainsFunc(plan.Effects, func(e abi.Effect) bool { return e.Kind == abi.Unconfined }) != want {
			t.Errorf("got %v, want unconfined to be %v", plan.Effects, want)
		}
	}
	rules := sandboxed(t, rule.WorkspaceWrite)
	check(rules, false, false)
	check(rules, true, true)
	check(newRules(t, rule.DangerFullAccess, false), false, true)
	t.Setenv("PATH", t.TempDir())
	check(rules, false, true)
	check(newRules(t, rule.WorkspaceWrite, true), false, false)
	check(newRules(t, rule.WorkspaceWrite, true), true, true)
}

func TestLostSandboxRunsNothing(t *testing.T) {
	rules := sandboxed(t, rule.WorkspaceWrite)
	plan, err := newShell(Options{}).plan(rules, arguments{Command: "echo reached"})
	must(t, err)
	t.Setenv("PATH", t.TempDir())
	if got := plan.Run(t.Context()); !got.IsError || !strings.Contains(got.Content, "nothing ran") {
		t.Errorf("got %+v", got)
	}
}

func TestResults(t *testing.T) {
	everyWay(t, func(t *testing.T, rules *rule.Set) {
		for command, want := range map[string]abi.ToolResult{
			"echo a; echo b >&2\r\necho c\r\n": {Content: "a\nb\nc"},
			"pwd":                              {Content: rules.Workspace.Dir},
			"cat":                              {Content: "(no output)"},
			"echo no; exit 3":                  {Content: "no\nexit status 3", IsError: true},
			"(: < /dev/tty) 2> /dev/null || echo none":          {Content: "none"},
			`printf '\033[31ma\033]0;t\007\377\r\nb\rc'`:        {Content: "a?\nb\nc"},
			`echo a; printf '%s%%\r' $(seq 1500); printf '\nb'`: {Content: "a\n[… 1499 earlier states of this line, ended by \\r …] 1500%\nb"},
		} {
			if got := run(t, Options{}, rules, command); got != want {
				t.Errorf("%q: got %+v, want %+v", command, got, want)
			}
		}
		if got := run(t, Options{}, rules, "seq 150000").Content; strings.Count(got, "\n") != 149_999 {
			t.Errorf("output under the bound has %d bytes", len(got))
		}
		got := run(t, Options{}, rules, "seq 500000").Content
		if !regexp.MustCompile(`\n\d{5}\n\[….*\]\n\d{6}\n`).MatchString(got[headBytes-100 : headBytes+200]) {
			t.Errorf("the cut is not between lines: %q", got[headBytes-100:headBytes+200])
		}
		if len(got) > 1_000_200 || !strings.HasPrefix(got, "1\n2\n") || !strings.HasSuffix(got, "\n500000") || !strings.Contains(got, "of 3388895 bytes cut") {
			t.Errorf("long output has %d bytes: %.50q", len(got), got)
		}
	})
}

// TestNothingOutlivesTheCall gives a child the writing end of a pipe, which
// reads as ended only when the child is dead.
func TestNothingOutlivesTheCall(t *testing.T) {
	everyWay(t, func(t *testing.T, rules *rule.Set) {
		fifo := filepath.Join(rules.Workspace.Dir, "fifo")
		must(t, syscall.Mkfifo(fifo, 0o600))
		for want, args := range map[string]arguments{
			"started":             {Command: "exec 3> fifo; sleep 600 & echo started"},
			"cancelled":           {Command: "exec 3> fifo; trap '' TERM; sleep 600 & echo >&3; wait"},
			"timed out after 1 s": {Command: "exec 3> fifo; sleep 600 & yes", Seconds: 1},
		} {
			plan, err := newShell(Options{}).plan(rules, args)
			must(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan abi.ToolResult, 1)
			go func() { result <- plan.Run(ctx) }()
			pipe, err := os.Open(fifo)
			must(t, err)
			if n, _ := pipe.Read(make([]byte, 1)); n > 0 {
				cancel()
			}
			_, err = io.Copy(io.Discard, pipe)
			must(t, err)
			if got := <-result; !strings.Contains(got.Content, want) || got.IsError != (want != "started") {
				t.Errorf("%q: got %.100q, want %q", args.Command, got.Content, want)
			}
			cancel()
			pipe.Close()
		}
	})
}

func TestEnvironment(t *testing.T) {
	const key = "not-a-real-key-0123456789"
	for name, value := range map[string]string{
		"MODEL_KEY": key, "COPY": key, "HEADER": "Bearer " + key, "LOCAL_KEY": "bin", "NAMED": "1", "OTHER": "1",
		"LC_TIME": "C", "GOPROXY": "https://me:word@example.com", "GIT_PAGER": "less", "http_proxy": "http://proxy.example.com",
	} {
		t.Setenv(name, value)
	}
	o := Options{Env: []string{"NAMED", "MODEL_KEY", "COPY"}, Withheld: []string{"MODEL_KEY", "LOCAL_KEY", "UNSET"}}
	everyWay(t, func(t *testing.T, rules *rule.Set) {
		got := "\n" + run(t, o, rules, "env").Content
		all := rules.Preset == rule.DangerFullAccess
		for part, want := range map[string]bool{
			key: false, "\nLOCAL_KEY=": false, "\nOTHER=": all, "me:word": all, "\nGOPROXY=https://example.com": !all, "\nhttp_proxy=": all || rules.External,
			"\nNAMED=1": true, "\nLC_TIME=C": true, "\nPATH=": true, "\nGIT_PAGER=cat": true,
		} {
			if strings.Contains(got, part) != want {
				t.Errorf("%q is in the environment: %v", part, !want)
			}
		}
	})
}

func TestHints(t *testing.T) {
	writing, reading := sandboxed(t, rule.WorkspaceWrite), sandboxed(t, rule.ReadOnly)
	for _, c := range []struct {
		rules         *rule.Set
		command, want string
	}{
		{writing, "mkdir .git; touch .git/config", "(no output)"},
		{writing, "touch .git/config", "`unconfined: true`, which asks the user.]"},
		{writing, "echo Could not resolve host; false", "has no network"},
		{reading, "touch f", "read-only preset"},
	} {
		if got := run(t, Options{}, c.rules, c.command); !strings.Contains(got.Content, c.want) {
			t.Errorf("%q: got %q, want %q", c.command, got.Content, c.want)
		}
	}
}

func TestCacheIsTheWorkspacesOwn(t *testing.T) {
	o, one, other := Options{CacheDir: filepath.Join(t.TempDir(), "new")}, sandboxed(t, rule.WorkspaceWrite), sandboxed(t, rule.WorkspaceWrite)
	run(t, o, one, `touch "$XDG_CACHE_HOME/kept"`)
	const look = `ls "$XDG_CACHE_HOME"`
	if here, there := run(t, o, one, look), run(t, o, other, look); here.Content != "kept" || there.Content != "(no output)" {
		t.Errorf("one workspace sees %q, and the other %q", here.Content, there.Content)
	}
}

func TestRuleSharesTheUsersCache(t *testing.T) {
	own, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("GOCACHE", own)
	w := sandboxed(t, rule.WorkspaceWrite).Workspace
	allow := []rule.Rule{{Verdict: event.Allow, Tool: "write", Pattern: own}}
	for rules, want := range map[*rule.Set]bool{
		rule.NewSet(w, rule.WorkspaceWrite, false, allow): true,
		rule.NewSet(w, rule.WorkspaceWrite, false, nil):   false,
		rule.NewSet(w, rule.ReadOnly, false, allow):       false,
	} {
		if got := run(t, Options{}, rules, `mkdir -p "$GOCACHE/a" && echo "$GOCACHE"`); got.IsError || (got.Content == own) != want {
			t.Errorf("got %+v, want shared to be %v", got, want)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add([]byte("é\x1b[1m\x1b]8;;x\x1b\\\xc2\x9b\xff\r\n"), uint16(60000))
	f.Fuzz(func(t *testing.T, chunk []byte, times uint16) {
		o := newOutput()
		for range times {
			_, err := o.Write(chunk)
			must(t, err)
		}
		got := render(o.Text())
		if len(got) > headBytes+tailBytes+200 || !utf8.ValidString(got) ||
			strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Fatalf("got %d bytes: %.200q", len(got), got)
		}
	})
}

func newShell(o Options) *Shell { return &Shell{options: o} }
