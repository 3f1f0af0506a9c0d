package files

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"
)

const maxLockWait = 30 * time.Second

var errLocked = errors.New("another program has kept the file locked for 30 seconds, so it was left as it is")

// lock waits until no other session, in any process, is changing a file.
func lock(ctx context.Context, dir *os.Root, name string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxLockWait, errLocked)
	defer cancel()
	for {
		file, err := openToWrite(dir, name)
		if errors.Is(err, fs.ErrNotExist) {
			return func() {}, nil // create needs no lock
		}
		if err != nil {
			return nil, err
		}
		unlock, err = tryLock(file, dir, name)
		if unlock != nil || err != nil {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(rand.N(10 * time.Millisecond)):
		}
	}
}
