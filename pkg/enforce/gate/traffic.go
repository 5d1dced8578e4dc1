package gate

import (
	"context"
	"sync"
)

// traffic counts the calls that are at the server, and lets one have it alone.
// Unlike with sync.RWMutex, one that waits for that holds up nobody, so a slow
// call never blocks the ordinary ones behind it.
type traffic struct {
	mu    sync.Mutex
	calls int
	alone bool
	empty chan struct{} // closes when calls gets to 0; nil if nobody waits
}

func (t *traffic) join(ctx context.Context) error { return t.enter(ctx, false) }
func (t *traffic) take(ctx context.Context) error { return t.enter(ctx, true) }

func (t *traffic) enter(ctx context.Context, alone bool) error {
	for {
		t.mu.Lock()
		if t.calls == 0 || !t.alone && !alone {
			t.calls, t.alone = t.calls+1, alone
			t.mu.Unlock()
			return nil
		}
		if t.empty == nil {
			t.empty = make(chan struct{})
		}
		empty := t.empty
		t.mu.Unlock()
		select {
		case <-empty:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *traffic) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.calls--; t.calls == 0 && t.empty != nil {
		close(t.empty)
		t.empty = nil
	}
}
