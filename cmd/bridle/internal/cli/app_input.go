package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/text/textfile"
)

const (
	// maxInput is more than any model's context holds.
	maxInput = 4 << 20
	// patience is how long standard input may stay open before the user is told.
	patience = time.Second
)

// readInput reads standard input as text.
func (a *app) readInput(ctx context.Context) (string, error) {
	// A pipe that a parent left open by accident looks just like a slow one.
	defer time.AfterFunc(patience, func() {
		a.stderr.note("waiting for standard input to end; if there is none, run this with < %s", os.DevNull)
	}).Stop()
	data, err := unlessCancelled(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, maxInput+1)) })
	text := textfile.Decode(data)
	switch {
	case err != nil:
		return "", fmt.Errorf("read standard input: %w", err)
	case len(data) > maxInput:
		return "", exit.Usagef("standard input is over %d MiB; save it to a file, and name the file in the prompt", maxInput>>20)
	case strings.ContainsRune(text, 0):
		return "", exit.Usagef("standard input is not text")
	case textfile.Garbled(data):
		a.stderr.warn("standard input is " + textfile.Garbling)
	}
	return text, nil
}

// confirm asks a question on the terminal. Anything but yes is no.
func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	fmt.Fprint(a.stderr, a.stderr.Paint(render.Strong, question), " [y/N] ")
	answer, err := unlessCancelled(ctx, func() (string, error) { return bufio.NewReader(a.stdin).ReadString('\n') })
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))), err
}
