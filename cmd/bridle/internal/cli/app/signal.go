package app

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/confine/process"
)

// Interruptible returns a context that the first signal cancels. The second
// ends the process, which the journal survives. Ctrl-Z pauses the commands too.
func Interruptible() (_ context.Context, stop func()) {
	process.PauseTogether()
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // nohup has asked to go on
			signal.Notify(signals, s)
		}
	}
	go func() {
		<-signals
		cancel(exit.ErrInterrupted)
		<-signals
		os.Exit(int(exit.Cancelled))
	}()
	return ctx, func() { signal.Stop(signals) }
}

// UnlessCancelled waits for something that cannot itself be cancelled, such as
// a read of standard input.
func UnlessCancelled[T any](ctx context.Context, wait func() (T, error)) (none T, _ error) {
	var value T
	failed := make(chan error, 1)
	go func() {
		var err error
		value, err = wait()
		failed <- err
	}()
	select {
	case err := <-failed:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// SurviveBrokenPipe makes a write to a reader that has left fail, so that sessions
// end in good order and not by SIGPIPE.
func SurviveBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
