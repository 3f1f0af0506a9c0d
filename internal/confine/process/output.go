package process

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/confine/awake"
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
	return awake.WithTimeoutCause(ctx, limit, Stopped(fmt.Sprintf("it gave no answer within %v", limit)))
}
