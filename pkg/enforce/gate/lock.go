package gate

import (
	"context"
	"sync"
)

// A serverLock is shared by the calls that are at the server, or held by one alone.
// Unlike with sync.RWMutex, a call that waits to hold it alone delays no other, so
// a slow call never blocks the ordinary ones behind it.
type serverLock struct {
	mu    sync.Mutex
	calls int
	alone bool
	empty chan struct{} // closes when calls gets to 0; nil if nobody waits
}

func (l *serverLock) share(ctx context.Context) error     { return l.acquire(ctx, false) }
func (l *serverLock) takeAlone(ctx context.Context) error { return l.acquire(ctx, true) }

func (l *serverLock) acquire(ctx context.Context, alone bool) error {
	for {
		l.mu.Lock()
		if l.calls == 0 || !l.alone && !alone {
			l.calls, l.alone = l.calls+1, alone
			l.mu.Unlock()
			return nil
		}
		if l.empty == nil {
			l.empty = make(chan struct{})
		}
		empty := l.empty
		l.mu.Unlock()
		select {
		case <-empty:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *serverLock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls--
	if l.calls == 0 && l.empty != nil {
		close(l.empty)
		l.empty = nil
	}
}
