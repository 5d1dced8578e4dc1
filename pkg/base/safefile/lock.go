package safefile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"ccp/pkg/base/fault"
)

const lockTimeout = 2 * time.Minute

// Lock takes an exclusive advisory lock on the file at path, creating it. The
// system releases the lock if the process dies. The holder may delete the file.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return acquire(ctx, path, (*flock.Flock).TryLockContext)
}

// Share is [Lock] for a lock that many may hold at once. It shows [IsHeld] that they are running.
func Share(ctx context.Context, path string) (unlock func(), err error) {
	return acquire(ctx, path, (*flock.Flock).TryRLockContext)
}

// IsHeld reports whether some process holds the lock at path. It neither waits nor creates the file.
func IsHeld(path string) bool {
	l := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = l.Unlock() }()
	free, err := l.TryLock()
	return err == nil && !free
}

func acquire(
	ctx context.Context, path string, try func(*flock.Flock, context.Context, time.Duration) (bool, error),
) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	for {
		l := flock.New(path, flock.SetPermissions(Private))
		_, err = try(l, ctx, 5*time.Millisecond)
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return nil, fault.Failed.Errorf("another process holds %s", path).Hint("let it finish, then run this again")
		case err != nil:
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		// A lock on a file that its last holder deleted keeps nobody out.
		held, _ := l.Stat()
		if current, _ := os.Stat(path); os.SameFile(held, current) {
			return func() { _ = l.Unlock() }, nil
		}
		_ = l.Unlock()
	}
}
