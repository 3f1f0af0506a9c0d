//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/text/textfile"
)

const operatorToken = "a-token-of-the-operators"

// startServer runs bridle serve on a free port, until the test ends.
func startServer(t testing.TB, dir string, env []string, args ...string) (*exec.Cmd, servertest.Client) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bridle", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Env = dir, append([]string{"BRIDLE_TOKEN=" + operatorToken}, env...)
	stderr, err := cmd.StderrPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if _, url, ok := strings.Cut(lines.Text(), "listening on "); ok {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return cmd, servertest.Client{T: t, URL: url, Token: operatorToken}
		}
	}
	t.Fatalf("the server did not start:\n%s", &said)
	return nil, servertest.Client{}
}

func TestTheServersPage(t *testing.T) {
	u := newUser(t)
	testenv.Need(t, "curl")
	data, err := os.ReadFile("../../docs/reference/server.md")
	u.check(err)
	page := textfile.Decode(data)
	u.script("[[reply]]\ntext = 'Hello.'")
	ht.WriteFiles(t, u.dir, map[string]string{
		"server.toml": regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(page)[1],
		"review.toml": "model.script = 'replies.toml'", "acme/app/a": "", "acme/docs/a": "",
	})
	_, c := startServer(t, u.dir, u.env, "--config", "server.toml")
	u.env = append(u.env, "BRIDLE_TOKEN="+c.Token)

	// A word in capitals stands for the ID that was first printed in its place.
	known := []string{"http://127.0.0.1:7420", c.URL}
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)```").FindAllStringSubmatch(page, -1) {
		for _, example := range strings.Split(strings.ReplaceAll(block[1], "\\\n", ""), "\n$ ")[1:] {
			line, want, _ := strings.Cut(strings.NewReplacer(known...).Replace(example), "\n")
			pattern := regexp.MustCompile("(?s)" + strings.NewReplacer("…", ".*", "SESSION", `(?P<SESSION>\w+)`, "TURN", `(?P<TURN>\w+)`).Replace(regexp.QuoteMeta(strings.TrimSpace(want))))
			out := u.sh(0, line)
			match := pattern.FindStringSubmatch(out)
			if match == nil {
				t.Fatalf("%s prints:\n%s\nand the page says:\n%s", line, out, want)
			}
			for i, name := range pattern.SubexpNames()[1:] {
				known = append(known, name, match[i+1])
			}
		}
	}
}

func TestAKilledServerCarriesOnWithEveryAcknowledgedTurn(t *testing.T) {
	u := newUser(t)
	u.script("[[reply]]\ncall = [{ tool = 'shell', args = { command = 'echo started >> starts; cat pipe' } }]\n" +
		"[[reply]]\nexpect = ['Outcome unknown']\ntext = 'Resumed.'\n[[reply]]\nexpect = ['second']\ntext = 'Next.'")
	u.sh(0, "mkfifo pipe")
	server, c := startServer(t, u.dir, u.env)
	s := c.NewSession("{}")
	first, second := s.Start("first", "Idempotency-Key", "k"), s.Start("second")
	pipe, err := os.OpenFile(filepath.Join(u.dir, "pipe"), os.O_WRONLY, 0)
	u.check(err)
	u.check(server.Process.Kill())
	u.exits(server, -1)
	u.check(pipe.Close())

	server, s.Client = startServer(t, u.dir, u.env)
	if again := s.Start("first", "Idempotency-Key", "k"); again != first || s.Wait(first, event.Completed).Text != "Resumed." || s.Wait(second, event.Completed).Text != "Next." {
		t.Errorf("the turns did not go on:\n%s", s.Journal())
	}
	if starts := u.sh(0, "cat starts"); starts != "started\n" {
		t.Errorf("the command's starts: %q", starts)
	}
	s.Follow(0)
	u.check(server.Process.Signal(syscall.SIGTERM))
	u.exits(server, 0)
	u.sh(0, "bridle replay last --verify", "3 requests rebuilt")
}

func TestTheServersTokens(t *testing.T) {
	u := newUser(t)
	u.script("[[reply]]\ncall = [{ tool = 'shell', args = { command = 'env' } }]\n[[reply]]\nexpect = ['PWD=']\nreject = ['" + operatorToken + "']\ntext = 'Done.'")
	u.sh(2, "bridle serve --listen 127.0.0.1:0", "needs a token", "bridle token new")
	u.sh(2, "bridle serve --listen 7420", "HOST:PORT")
	u.sh(2, "BRIDLE_TOKEN=short bridle serve --listen :0", "at least 16 characters")
	u.sh(2, "bridle token new 'a b' dev", "name of a tenant")

	_, c := startServer(t, u.dir, append(u.env, "HEADER=Bearer "+operatorToken), "--preset", "danger-full-access")
	c.NewSession("{}").Run("go")
	u.sh(1, "BRIDLE_TOKEN=short bridle serve --listen 127.0.0.1:0", "another server is using")

	c.Token = strings.TrimSpace(u.sh(0, "bridle token new acme dev 2>/dev/null"))
	ht.Contains(t, c.Must(200, "GET /v1/catalog", ""), `"tenant":"acme","principal":"dev"`)
	u.sh(1, `grep -r `+c.Token+` "$HOME"`)
	id := servertest.Decode[struct{ ID string }](t, u.sh(0, "bridle token list --json")).ID
	u.sh(0, "bridle token revoke "+id)
	c.Must(401, "GET /v1/catalog", "")
	u.sh(2, "bridle token revoke "+id, "bridle token list")
}

func TestTheServerSendsTelemetry(t *testing.T) {
	u := newUser(t)
	u.script("[[reply]]\ntext = 'Done.'")
	collector := u.collect()
	server, c := startServer(t, u.dir, u.env)
	s := c.NewSession("{}")
	s.Run("go")
	u.check(server.Process.Signal(syscall.SIGTERM))
	u.exits(server, 0)
	collector.has("invoke_agent bridle:", "bridle.turn.reason=completed", "gen_ai.conversation.id="+s.ID)
}

func TestACommandFindsNoSecretInTheServersFirstEnvironment(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets it be wiped")
	}
	u := newUser(t)
	u.script("[[reply]]\ncall = [{ tool = 'shell', args = { command = 'echo plain=$PLAIN' } }]\n[[reply]]\nexpect = ['plain=kept']\ntext = 'Done.'")
	server, c := startServer(t, u.dir, append(u.env, "PLAIN=kept"), "--preset", "danger-full-access")
	c.NewSession("{}").Run("go")
	shown, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", server.Process.Pid))
	u.check(err)
	ht.Lacks(t, string(shown), operatorToken, "=")
}
