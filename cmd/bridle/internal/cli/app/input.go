package app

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
	// inputNoticeDelay is how long standard input may stay open before the user is told.
	inputNoticeDelay = time.Second
)

// ReadInput reads standard input as text.
func (a *App) ReadInput(ctx context.Context) (string, error) {
	// A pipe that a parent left open by accident looks just like a slow one.
	defer time.AfterFunc(inputNoticeDelay, func() {
		a.Stderr.Note("waiting for standard input to end; if there is none, run this with < %s", os.DevNull)
	}).Stop()
	data, err := UnlessCancelled(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.Stdin, maxInput+1)) })
	text := textfile.Decode(data)
	switch {
	case err != nil:
		return "", fmt.Errorf("read standard input: %w", err)
	case len(data) > maxInput:
		return "", exit.Usagef("standard input is over %d MiB; save it to a file, and name the file in the prompt", maxInput>>20)
	case strings.ContainsRune(text, 0):
		return "", exit.Usagef("standard input is not text")
	case textfile.Garbled(data):
		a.Stderr.Warn("standard input is " + textfile.Garbling)
	}
	return text, nil
}

// Confirm asks a question on the terminal. Anything but yes is no.
func (a *App) Confirm(ctx context.Context, question string) (bool, error) {
	fmt.Fprint(a.Stderr, a.Stderr.Paint(render.Strong, question), " [y/N] ")
	answer, err := UnlessCancelled(ctx, func() (string, error) { return bufio.NewReader(a.Stdin).ReadString('\n') })
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))), err
}
