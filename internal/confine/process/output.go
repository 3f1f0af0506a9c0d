package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/workspace"
)

// Buffer keeps the start and the end of what is written to it, in constant memory.
// It is safe for concurrent use.
type Buffer struct {
	// Head and Tail are the numbers of bytes to keep.
	Head, Tail int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(p))
	n := min(len(p), b.Head-len(b.head))
	b.head = append(b.head, p[:n]...)
	b.tail = append(b.tail, p[n:]...)
	if len(b.tail) > 2*b.Tail {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-b.Tail:]...)
	}
	return len(p), nil
}

// Text is the output that a [Buffer] has kept.
type Text struct {
	// Cut counts the bytes that are missing between Head and Tail. If there are none, Head holds all.
	Head, Tail string
	Cut        int64
}

// Text returns what the buffer holds.
func (b *Buffer) Text() Text {
	b.mu.Lock()
	defer b.mu.Unlock()
	cut := b.total - int64(b.Head+b.Tail)
	if cut <= 0 {
		return Text{Head: string(b.head) + string(b.tail)}
	}
	return Text{Head: string(b.head), Tail: string(b.tail[len(b.tail)-b.Tail:]), Cut: cut}
}

// maxOutput is how much [Output] keeps.
const maxOutput = 1 << 20

// Output runs a program to its end, and returns the first MiB of its standard output.
// If it fails, the error is the first line of its standard error, if it wrote one.
func Output(ctx context.Context, c Command) (Text, error) {
	stdout, stderr := &Buffer{Head: maxOutput}, &Buffer{Head: maxOutput}
	c.Stdout, c.Stderr = stdout, stderr
	p, err := Start(ctx, c)
	if err != nil {
		return Text{}, err
	}
	err = p.Wait()
	firstLine, _, _ := strings.Cut(strings.TrimSpace(stderr.Text().Head), "\n")
	if p.exitErr != nil && ctx.Err() == nil && firstLine != "" {
		err = errors.Join(errors.New(firstLine), p.sandboxErr)
	}
	return stdout.Text(), err
}

// WithTimeout bounds the programs that should answer at once. Time in which Bridle is paused does not count.
func WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeoutCause(ctx, limit, Stopped(fmt.Sprintf("it gave no answer within %v", limit)))
}

// Find looks for a program along PATH, but not in the untrusted folders, where a
// checkout or a command may have left one of that name. It returns "" if there is none.
func Find(name string, untrusted ...string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		target, err := filepath.EvalSymlinks(program)
		if err == nil && !slices.ContainsFunc(untrusted, func(root string) bool {
			// The top folder is never a workspace, so no command has written there.
			return root != filepath.Dir(root) && (workspace.Within(root, program) || workspace.Within(root, target))
		}) {
			return program
		}
	}
	return ""
}

// Inherit returns the named part of Bridle's environment.
func Inherit(names ...string) (env []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Git returns a git command for a repository whose settings may be hostile. It takes no lock,
// fires no hook and fetches nothing. The caller must see to it that no filter applies.
func Git(program string, args ...string) Command {
	return Command{
		Args: append([]string{program, "--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull}, args...),
		// A partial clone would fetch what it lacks, with a command of its choice.
		Env:       []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"},
		childless: true,
	}
}
