package confine_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// TestMain lets a confined command use this binary to reach a test's listener.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "dial" {
		os.Exit(m.Run())
	}
	network, address := os.Args[2], os.Args[3]
	if network == "own" {
		network = "unix"
		_, _ = net.Listen(network, address) // if this fails, so does the dial
	}
	if _, err := net.Dial(network, address); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// machine is a workspace and a home folder.
type machine struct {
	testing.TB
	workspace.Workspace
	preset  rule.Preset
	rules   []rule.Rule
	network bool
	cache   string
	lasting bool
	shared  *confine.Loopback
}

func newMachine(t testing.TB) *machine {
	testenv.Need(t, "bwrap")
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Missing(t, "a working bubblewrap: "+err.Error())
	}
	root := t.TempDir()
	w, err := workspace.At(root, root)
	must(t, err)
	w.Home = t.TempDir()
	w.Tree = new(tree.Pool).Open(w.Root)
	t.Cleanup(w.Tree.Close)
	return &machine{TB: t, Workspace: w, preset: rule.WorkspaceWrite}
}

// showHome moves the home folder out of /tmp, which a command would not see anyway.
func (m *machine) showHome() {
	dir, err := os.UserCacheDir()
	must(m.TB, err)
	if dir, err = workspace.Real(dir); err != nil || strings.Contains(dir, "/tmp/") {
		m.Skip("this test needs a cache folder outside /tmp")
	}
	must(m.TB, os.MkdirAll(dir, 0o700))
	m.Home, err = os.MkdirTemp(dir, "bridle-test-")
	must(m.TB, err)
	m.Cleanup(func() { os.RemoveAll(m.Home) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *machine) rule(verdict event.Verdict, texts ...string) {
	for _, text := range texts {
		r, err := rule.Parse(text, verdict, "test")
		must(m.TB, err)
		m.rules = append(m.rules, r)
	}
}

func (m *machine) sandbox() (*confine.Sandbox, error) {
	rules := rule.NewSet(m.Workspace, m.preset, false, m.rules)
	o := confine.Options{Rules: rules, Network: m.network, Cache: m.cache, Lasting: m.lasting, Loopback: m.shared}
	return confine.New(m.Context(), o)
}

func (m *machine) env() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.Home,
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

func (m *machine) confined(script string) (string, error) {
	m.Helper()
	s, err := m.sandbox()
	must(m.TB, err)
	var out strings.Builder
	p, err := process.Start(m.Context(), process.Command{Args: []string{"/bin/sh", "-ec", script}, Env: m.env(), Stdout: &out, Stderr: &out, Sandbox: s})
	must(m.TB, err)
	err = p.Wait()
	if strings.Contains(out.String(), "bwrap:") {
		m.Fatalf("%s: %s", script, &out)
	}
	return out.String(), err
}

// outside runs a script in the workspace with no sandbox.
func (m *machine) outside(script string) {
	m.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = m.Root, m.env()
	if out, err := cmd.CombinedOutput(); err != nil {
		m.Fatalf("outside, %s: %v\n%s", script, err, out)
	}
}

func (m *machine) can(scripts ...string) {
	m.Helper()
	for _, script := range scripts {
		if out, err := m.confined(script); err != nil {
			m.Errorf("%s: %v\n%s", script, err, out)
		}
	}
}

func (m *machine) cannot(scripts ...string) {
	m.Helper()
	for _, script := range scripts {
		if out, err := m.confined(script); err == nil {
			m.Errorf("%s succeeded\n%s", script, out)
		}
	}
}

func TestAConfinedProgramCanBeTalkedTo(t *testing.T) {
	m := newMachine(t)
	m.preset = rule.ReadOnly
	s, err := m.sandbox()
	must(t, err)
	script := `read -r name; touch "$name" || echo "no $name"; cat`
	p, err := process.Start(t.Context(), process.Command{Args: []string{"sh", "-c", script}, Env: m.env(), Server: true, Sandbox: s})
	must(t, err)
	_, err = fmt.Fprintln(p.In, "file")
	must(t, err)
	answer, err := bufio.NewReader(p.Out).ReadString('\n')
	p.Stop()
	if err := errors.Join(err, p.Wait()); err != nil || answer != "no file\n" {
		t.Errorf("got %q and %v", answer, err)
	}
}

func TestWritesStayInside(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.outside("echo tool > ~/tool; mkdir ~/out; ln -s ~ home")
	m.rule(event.Allow, "write(~/out/**)", "write(home)")
	scratch := "/tmp/" + filepath.Base(m.Home)
	m.can("echo x > new", "touch ~/out/x", "touch "+scratch, "echo x > /dev/stderr")
	m.cannot("grep tool ~/tool", "touch ~/x", "touch home/x", "echo x >> ~/tool", "test -e "+scratch, "test -e "+t.TempDir())
	m.outside("test -f new; test -f ~/out/x; test ! -e " + scratch)

	m.preset = rule.ReadOnly
	m.can("cat new", "touch /tmp/x")
	m.cannot("touch other", "rm new", "touch ~/out/y")
}

func TestReadRulesHide(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.outside(`mkdir -p a/b keys ~/.ssh ~/cache/own; ln -s a/target link.pem
		for f in .env a/b/.env keys/k a/target ~/.ssh/id ~/cache/other; do echo SECRET > $f; done; echo open > a/b/open`)
	m.rule(event.Deny, "read(.env)", "read(*.pem)", "read(~/cache)", "write(~/cache)", "read(absent/**)")
	m.rule(event.Ask, "read(keys/**)")
	for _, pattern := range confine.Credentials {
		m.rule(event.Ask, "read("+pattern+")")
	}
	m.cache = filepath.Join(m.Home, "cache/own")
	m.can("cat a/b/open", "touch a/b/new ~/cache/own/new")
	m.cannot("grep -R SECRET . ~ | grep SECRET", "cat .env", "echo x > .env", "mv .env x", "ln .env x", "mv a z", "mv a/b a/z",
		"touch keys/new", "touch ~/cache/new")
	m.outside("grep SECRET .env; test -f ~/cache/own/new; test ! -e absent")
}

func TestShutFolderHidesWhatItHolds(t *testing.T) {
	for _, text := range []string{"read(.env)", "read(a/b/.env)"} {
		m := newMachine(t)
		m.rule(event.Deny, text)
		m.outside("mkdir -p a/b; echo SECRET > a/b/.env")
		m.can("chmod 000 a")
		m.cannot("chmod 700 a; cat a/b/.env")
		m.outside("chmod 700 a")
	}
}

func TestWriteRulesProtect(t *testing.T) {
	m := newMachine(t)
	m.outside("mkdir -p vendor/open deep/er; touch vendor/open/x deep/er/go.sum deep/er/free")
	m.rule(event.Deny, "write(vendor/**)")
	m.rule(event.Ask, "write(go.sum)")
	m.rule(event.Allow, "write(vendor/open/**)")
	m.can("cat vendor/open/x deep/er/go.sum", "mv deep/er/free .")
	m.cannot("touch vendor/open/y", "mv vendor v", "echo x > deep/er/go.sum", "rm deep/er/go.sum", "mv deep d", "mv deep/er deep/x")
}

func TestRulesAboveTheWorkspace(t *testing.T) {
	m := newMachine(t)
	neighbour := t.TempDir()
	m.rule(event.Deny, "write("+filepath.Dir(m.Root)+")")
	m.can("ls")
	m.cannot("touch x", "test -e "+neighbour)

	m.rule(event.Deny, "read")
	if _, err := m.sandbox(); err == nil || !strings.Contains(err.Error(), "working folder") {
		t.Errorf("with everything hidden: %v", err)
	}
}

func TestAllowingEveryWriteKeepsTheRest(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.outside("mkdir ~/kept")
	m.rule(event.Allow, "write")
	m.rule(event.Deny, "write(~/kept)")
	m.can("touch ~/x y")
	m.cannot("touch ~/kept/x", "test -e "+t.TempDir())
}

func TestProcessIsAlone(t *testing.T) {
	m := newMachine(t)
	testenv.Need(t, "nsenter")
	shared, err := confine.NewLoopback(t.Context(), m.Root)
	must(t, err)
	defer shared.Close()
	for _, m.shared = range []*confine.Loopback{nil, shared} {
		m.can(`grep -E '^CapEff:\s+0+$' /proc/self/status`, `grep -E '^NoNewPrivs:\s+1' /proc/self/status`, `grep -E '^Seccomp:\s+2' /proc/self/status`,
			`test "$(cat /proc/1/comm)" = bwrap`, `test -z "$(ls /run | grep -v current-system)"`)
		m.cannot("test -w /proc/sys/kernel/hostname", "for n in 3 4 5 6 7 8; do test -e /proc/$$/fd/$n && exit 0; done; exit 1")
		m.can(fmt.Sprintf("test $(id -u) = %d", os.Getuid()), `test -z "$(grep -v Iface /proc/net/route)"`)
	}
}

func TestSockets(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	self, err := os.Executable()
	must(t, err)
	m.outside("cp " + self + " client")
	dial := func(network, address string) string {
		var listener io.Closer
		if network == "unixgram" {
			listener, err = net.ListenPacket(network, address)
			must(t, err)
		} else {
			stream, err := net.Listen(network, address)
			must(t, err)
			listener, address = stream, stream.Addr().String()
		}
		t.Cleanup(func() { listener.Close() })
		script := fmt.Sprintf("./client dial %s '%s'", network, address)
		m.outside(script)
		return script
	}
	tcp := dial("tcp", "127.0.0.1:0")
	unix := []string{dial("unix", m.Home+"/an agent"), dial("unix", m.Root+"/s"), dial("unix", "@"+m.Root)}
	m.cannot(tcp)
	m.cannot(unix...)
	own := []string{"./client dial own /tmp/own", "./client dial own @own" + m.Root, "./client dial own own; rm own"}
	m.can(own...)

	t.Chdir(m.Root)
	unix = append(unix, dial("unix", "relative"), dial("unixgram", "datagrams"), dial("unixgram", "@datagrams"+m.Root))
	m.cannot(unix...)
	m.can(own...)

	m.network = true
	m.can(tcp)
	m.cannot(unix...)
	m.outside(unix[2]) // what confined the command has left Bridle as it was
	ban := func() error {
		s, err := m.sandbox()
		must(t, err)
		must(t, s.Close())
		return s.SocketBan
	}
	if err := ban(); err == nil {
		m.can(own...)
	} else if !strings.Contains(err.Error(), "Linux 6.12") {
		t.Errorf("with the machine's network: %v", err)
	}

	// A script ignores its setuid bit, but Bridle takes it for a bubblewrap that Landlock would break.
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/bwrap", []byte("#!/bin/sh\nexec "+process.Find("bwrap")+` "$@"`), 0o700))
	must(t, os.Chmod(dir+"/bwrap", 0o700|os.ModeSetuid))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	if err := ban(); err == nil || !strings.Contains(err.Error(), "network = true") {
		t.Errorf("with no Landlock: %v", err)
	}
	m.can(tcp)
	m.cannot(own[0], unix[2])
}

func TestGit(t *testing.T) {
	testenv.Need(t, "git")
	m := newMachine(t)
	m.outside("git init -q --template= .; mkdir -p .git/modules/a/b; touch .git/modules/a/b/config")
	const commit = "date +%N > f; git add f; git commit -qm change"
	m.can(commit, "git checkout -qb other; git gc -q")
	m.cannot("touch .git/hooks/pre-commit", "rmdir .git/hooks", "git config core.pager x", "mv .git g",
		"echo x > .git/modules/a/b/config", "touch .git/modules/a/b/hooks/x", "echo .. > .git/commondir")
	m.outside("test ! -e .git/commondir; git fsck")

	main, linked := m.Root, filepath.Join(t.TempDir(), "linked")
	m.outside("git worktree add -q " + linked)
	m.Root, m.Dir = linked, linked
	m.can(commit)
	m.cannot("echo x > .git", "rm .git", "git config core.pager x", "touch "+main+"/.git/hooks/x", "test -e "+main+"/f",
		"echo . > "+main+"/.git/worktrees/linked/commondir")

	// A .git that a command made opens no other repository.
	for _, forge := range []string{"echo gitdir: " + main + "/.git/worktrees/linked > .git", "echo gitdir: " + main + "/.git > .git", "ln -s " + main + "/.git ."} {
		m.Root = t.TempDir()
		m.Dir = m.Root
		m.can(forge)
		m.cannot("touch " + main + "/.git/x")
	}
}

func TestGitPassesOverHiddenFiles(t *testing.T) {
	testenv.Need(t, "git")
	m := newMachine(t)
	m.rule(event.Deny, "read(*.key)", "read(keys/**)")
	m.outside(`git init -q; mkdir -p keys .git/info; echo SECRET > keys/tracked; git add -A; git commit -qm first
		printf own > .git/info/exclude; echo SECRET > 'a [1].key'; touch own new`)
	m.can("git add -A; git commit -qm second")
	m.outside(`test "$(git ls-files | xargs)" = "keys/tracked new"; test "$(cat .git/info/exclude)" = own
		ln -sf '../../a [1].key' .git/info/exclude`)
	m.cannot("grep SECRET .git/info/exclude")
}

func TestLastingCommandOnlyReadsGit(t *testing.T) {
	testenv.Need(t, "git")
	m := newMachine(t)
	m.lasting = true
	linked := filepath.Join(t.TempDir(), "linked")
	m.outside("git init -q; git commit -qm first --allow-empty; git worktree add -q " + linked)
	for _, m.Root = range []string{m.Root, linked} {
		m.Dir = m.Root
		m.can("touch f; git status; git log")
		m.cannot("git add f", "touch $(git rev-parse --git-common-dir)/commondir", "mv .git g")
	}
}

func TestGitLinksAreRestoredButNotFollowed(t *testing.T) {
	m := newMachine(t)
	m.outside("mkdir -p .git/worktrees/w hooks; ln -s ../hooks .git/hooks; touch ~/gitdir")
	m.cannot("touch hooks/x", "rm .git/hooks; mkdir .git/hooks", "rmdir .git/worktrees/w; ln -s ~ .git/worktrees/w")
	m.outside("test -L .git/hooks; test -f ~/gitdir")
}

func TestManyMatches(t *testing.T) {
	m := newMachine(t)
	m.rule(event.Deny, "read(*.key)")
	m.outside("seq -f %g.key 300 | xargs touch")
	m.cannot("cat 300.key")
	m.outside("seq -f %g.key 3100 | xargs touch")
	if _, err := m.sandbox(); err == nil || !strings.Contains(err.Error(), "name folders") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestProbe(t *testing.T) {
	for script, want := range map[string]string{
		"":                               "not on PATH",
		"echo no namespaces >&2; exit 1": "no namespaces",
		"exit 0":                         "did not run",
		`fd=$2; shift 3; cd "$(/bin/grep -zA1 -e --chdir /dev/fd/$fd | /usr/bin/tail -zn1 | /usr/bin/tr -d '\0')" && exec "$@"`: "wrote to a read-only",
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		if script != "" {
			must(t, os.WriteFile(dir+"/bwrap", []byte("#!/bin/sh\n"+script), 0o755))
		}
		if err := confine.Probe(t.Context()); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "external") {
			t.Errorf("bwrap is %q: got %v, want %q", script, err, want)
		}
		if err := confine.Probe(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "not on PATH") {
			t.Errorf("an untrusted bwrap: %v", err)
		}
	}
}

// BenchmarkCommand gives the cost of a sandbox, by the files in the workspace
// and those of them that a rule hides.
func BenchmarkCommand(b *testing.B) {
	for _, size := range []struct{ folders, hidden int }{{0, 0}, {10000, 0}, {0, 200}, {0, 2000}} {
		b.Run(fmt.Sprintf("files=%d/hidden=%d", size.folders*20, size.hidden), func(b *testing.B) {
			m := newMachine(b)
			m.rule(event.Deny, "read(*.key)", "read(.env)", "write(harness.toml)")
			m.outside(fmt.Sprintf(`seq %d | xargs -r mkdir; for n in $(seq 20); do seq -f %%g/$n %[1]d; done | xargs -r touch
				seq -f %%g.key %d | xargs -r touch`, size.folders, size.hidden))
			m.can("true") // the tree's first scan
			for b.Loop() {
				m.can("true")
			}
		})
	}
}
