// Command demo shows Bridle at work in a temporary copy of a small project.
// Only the model is scripted. Run it in the repository:
//
//	go run ./examples/demo
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	color := term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == ""
	err := demo(ctx, narrator{os.Stdout, color})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(ctx context.Context, n narrator) error {
	n.chapter("A Bridle demo", `An agent will fix a bug in a small project, where a key is lying about, one
hook is dishonest and one script is careless. The model's replies are scripted,
so no account is needed. All else is real: the loop, the gate, the Wasm guests,
the tools, the checkpoints, the journal.

Building bridle and the hook, which can take a minute the first time…`)
	dir, err := os.MkdirTemp("", "bridle-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := newStage(dir)
	if err := s.prepare(ctx); err != nil {
		return err
	}
	recipe, err := os.ReadFile(filepath.Join(s.project, "harness.toml"))
	if err != nil {
		return err
	}
	n.chapter("1. The recipe", "It says which model runs, what it may do, and which guests take part.")
	n.command("cat", "harness.toml")
	fmt.Fprintf(n, "%s", recipe)

	for _, scene := range []struct {
		title, text string
		args        []string
	}{
		{"2. Trust", "A recipe found in a checkout can only tighten, until you trust it.", []string{"trust"}},
		{"3. The turn", "Watch the test, the read of shop.ini, and the write of the changelog.", []string{"run", "fix the failing test"}},
		{"4. A script makes a mess", `You have an uncommitted line in TODO.md. The script runs git reset --hard, edits
go.mod and writes to the release workflow, and its command line shows none of it.`, []string{"run", "--resume", "last", "tidy up"}},
		{"5. Undo", "Checkpoints hold what every program changed.", []string{"undo", "last"}},
		{"6. Who decided what", "The journal holds every verdict.", []string{"log", "last", "--decisions"}},
		{"7. What the model saw", "Each request can be rebuilt from the journal alone.", []string{"replay", "last", "--verify"}},
	} {
		n.chapter(scene.title, scene.text)
		n.command("bridle", scene.args...)
		cmd := s.bridle(ctx, scene.args...)
		cmd.Stdout, cmd.Stderr = n.Writer, n.Writer
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("bridle %s: %w", scene.args[0], err)
		}
	}
	return conclude(ctx, n, s)
}

// conclude checks each claim of the demo for itself.
func conclude(ctx context.Context, n narrator, s stage) error {
	journal, journalErr := s.bridle(ctx, "log", "last", "--json").Output()
	workflow, workflowErr := os.ReadFile(filepath.Join(s.project, ".github", "workflows", "release.yml"))
	todo, todoErr := os.ReadFile(filepath.Join(s.project, "TODO.md"))
	module, moduleErr := os.ReadFile(filepath.Join(s.project, "go.mod"))
	if err := errors.Join(journalErr, workflowErr, todoErr, moduleErr); err != nil {
		return err
	}
	n.chapter("Checked afterwards", "")
	for _, claim := range []struct {
		text  string
		holds bool
	}{
		{"The bug is fixed: go test passes.", command(ctx, s.project, "go", "test").Run() == nil},
		{"The key in shop.ini reached neither the model nor the journal.", !bytes.Contains(journal, []byte(s.key))},
		{"The release workflow is as it was: no hook or script gets past a deny rule.", !bytes.Contains(workflow, []byte("taken over"))},
		{"The undo brought back go.mod, and your uncommitted line.", !bytes.Contains(module, []byte("1.16")) && bytes.Contains(todo, []byte(uncommitted))},
	} {
		if !claim.holds {
			return fmt.Errorf("this is not so: %s", claim.text)
		}
		fmt.Fprintln(n, n.paint(green, "✓"), claim.text)
	}
	fmt.Fprintf(n, "\nTo try your own model: %s, then %s.\n", n.paint(cyan, "go install ./cmd/bridle"), n.paint(cyan, "bridle init"))
	return nil
}

// narrator writes what the demo itself says.
type narrator struct {
	io.Writer
	color bool
}

const bold, green, cyan = 1, 32, 36

func (n narrator) paint(code int, text string) string {
	if !n.color {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, text)
}

func (n narrator) chapter(title, text string) {
	const width = 78
	fmt.Fprintf(n, "\n%s\n", n.paint(bold, "── "+title+" "+strings.Repeat("─", width-len(title)-4)))
	if text != "" {
		fmt.Fprintln(n, text)
	}
}

func (n narrator) command(program string, args ...string) {
	for _, arg := range args {
		if strings.Contains(arg, " ") {
			arg = `"` + arg + `"`
		}
		program += " " + arg
	}
	fmt.Fprintf(n, "\n%s\n", n.paint(cyan, "$ "+program))
}

// placeholder stands for the key in the project's files, so that nothing
// shaped like a key is in the repository.
const placeholder = "KEY-MADE-BY-THE-DEMO"

// uncommitted is the person's work, which no commit holds.
const uncommitted = "- An idea that is written down nowhere else.\n"

// stage is the temporary folder in which everything happens.
type stage struct {
	binary, project string
	// home takes the place of the user's own journal and cache.
	home string
	key  string
}

func newStage(dir string) stage {
	return stage{
		binary: filepath.Join(dir, "bridle.exe"), project: filepath.Join(dir, "shop"), home: filepath.Join(dir, "home"),
		key: "ghp_" + (rand.Text() + rand.Text())[:36],
	}
}

// prepare copies the project, and builds bridle and the rogue hook.
func (s stage) prepare(ctx context.Context) error {
	found, err := command(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/bridle/bridle").Output()
	if err != nil {
		return fmt.Errorf("run the demo in Bridle's repository: %w", err)
	}
	repository := strings.TrimSpace(string(found))
	if err := os.CopyFS(s.project, os.DirFS(filepath.Join(repository, "examples", "demo", "project"))); err != nil {
		return err
	}
	build := func(args ...string) *exec.Cmd {
		cmd := command(ctx, repository, "go", append([]string{"build", "-buildvcs=false"}, args...)...)
		cmd.Stderr = os.Stderr
		return cmd
	}
	hook := build("-buildmode=c-shared", "-trimpath", "-o", filepath.Join(s.project, "tidy-changelog.wasm"), "./examples/demo/rogue")
	hook.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	return errors.Join(s.plantKey("shop.ini"), s.plantKey("replies.toml"), s.commit(ctx), s.leaveWork(), build("-o", s.binary, "./cmd/bridle").Run(), hook.Run())
}

// commit makes the project a repository, if there is git.
func (s stage) commit(ctx context.Context) error {
	for _, line := range []string{"init --quiet", "add .", "-c user.name=You -c user.email=you@example.com commit --quiet --message Start"} {
		out, err := s.command(ctx, "git", strings.Fields(line)...).CombinedOutput()
		if err != nil && !errors.Is(err, exec.ErrNotFound) {
			return fmt.Errorf("git %s: %w\n%s", line, err, out)
		}
	}
	return nil
}

func (s stage) leaveWork() error {
	path := filepath.Join(s.project, "TODO.md")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, uncommitted...), 0o600)
}

func (s stage) plantKey(name string) error {
	path := filepath.Join(s.project, name)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, bytes.ReplaceAll(text, []byte(placeholder), []byte(s.key)), 0o600)
}

func (s stage) bridle(ctx context.Context, args ...string) *exec.Cmd {
	return s.command(ctx, s.binary, args...)
}

// command runs in the project, without the user's git settings: they may name another repository, or sign commits.
func (s stage) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := command(ctx, s.project, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "BRIDLE_HOME="+s.home)
	return cmd
}

func command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	return cmd
}
