package server

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"ccp/pkg/frost"
)

// DefaultRequestBytes is the largest attestation that fits a server with 512 MB.
const DefaultRequestBytes = 32 << 20

const (
	maxConnections = 2048
	maxDownloads   = 128
	// yieldAfter is how long a connection or download may stall before it gives way to one that waits.
	yieldAfter = 5 * time.Second
	// smallCost is the most that counts as a small request. Those have memory of their own,
	// so that they never wait behind a large one.
	smallCost   = 2 << 20
	smallBudget = 32 << 20
	// largeAtOnce bounds how many large requests compete with small ones for processors.
	largeAtOnce = 4
	// fewPlaces is the most places of an attestation that counts as small.
	fewPlaces = 16
)

// memory is all that requests may hold, in parts that cannot use up one another. What a client
// can make last is in a pool, from which it can be evicted. Work ends by itself, so it is waited for.
type memory struct {
	connections, downloads pool // counted one by one
	buffers                pool // bytes of bodies that await work, and of replies that await the client
	small, large           *semaphore.Weighted
	largeBudget            int64
}

func newMemory(l Limits) *memory {
	request := max(l.RequestBytes, DefaultRequestBytes)
	return &memory{
		connections: pool{budget: maxConnections, grace: yieldAfter},
		downloads:   pool{budget: maxDownloads, grace: yieldAfter},
		buffers:     pool{budget: 2 * request},
		small:       semaphore.NewWeighted(smallBudget),
		large:       semaphore.NewWeighted(7 * request),
		largeBudget: 7 * request,
	}
}

// HeapBytes is the heap that a server with these limits needs at most, beside its manifests.
func (l Limits) HeapBytes() int64 { return 9*max(l.RequestBytes, DefaultRequestBytes) + smallBudget }

func (l Limits) requestBytes() int64 { return cmp.Or(l.RequestBytes, DefaultRequestBytes) }

// costOf estimates the memory that parsing, checking, storing and answering a message takes.
func costOf(bytes, listItems int) int64 { return 16<<10 + 5*int64(bytes) + 300*int64(listItems) }

// A pool shares out a budget. When that is spent, whoever has gone longest without
// progress is evicted, so clients that stall cannot keep out those that do not.
type pool struct {
	budget int64
	grace  time.Duration // a share that made progress more recently is waited for

	mu     sync.Mutex
	used   int64
	shares list.List // of *share, least recent progress first
}

// A share is one client's part of a pool.
type share struct {
	evict    func()      // makes its holder give up; it must not block
	working  atomic.Bool // it is the server that takes its time, not the client
	size     int64
	progress time.Time
	element  *list.Element // nil while it is in no pool
}

// take gives s the size, in place of what it had. One share alone may exceed the budget.
func (p *pool) take(ctx context.Context, s *share, size int64) error {
	for ctx.Err() == nil {
		if p.tryTake(s, size) {
			return nil
		}
		time.Sleep(p.grace / 100)
	}
	return errBusy()
}

func (p *pool) tryTake(s *share, size int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(s)
	for p.used > 0 && p.used+size > p.budget {
		oldest := p.shares.Front().Value.(*share)
		if time.Since(oldest.progress) < p.grace {
			return false
		}
		if oldest.working.Load() {
			oldest.progress = time.Now()
			p.shares.MoveToBack(oldest.element)
			continue
		}
		p.remove(oldest)
		oldest.evict()
	}
	s.size, s.progress, s.element = size, time.Now(), p.shares.PushBack(s)
	p.used += size
	return true
}

// advance notes that s has made progress.
func (p *pool) advance(s *share) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.element != nil {
		s.progress = time.Now()
		p.shares.MoveToBack(s.element)
	}
}

// release gives back all that s has. It is not evicted afterwards.
func (p *pool) release(s *share) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(s)
}

func (p *pool) remove(s *share) {
	if s.element != nil {
		p.shares.Remove(s.element)
		p.used, s.element = p.used-s.size, nil
	}
}

func errBusy() error { return frost.CodeUnavailable.Errorf("the server is busy with other requests") }

// A usage is the memory that one request holds.
type usage struct {
	*memory
	ctx              context.Context // ends when the request is evicted
	connection       *share          // in no pool unless [Serve] accepted it
	bodyBytes        int64
	buffer, download share

	mu     sync.Mutex // an MCP tool runs in a goroutine of its own
	lane   *semaphore.Weighted
	weight int64
}

// work waits until the request may use this much memory, in place of what it had. Until then its
// body may be evicted. The memory is its own until it writes or ends.
func (u *usage) work(cost int64) error {
	u.endWork()
	if err := u.buffers.take(u.ctx, &u.buffer, u.bodyBytes); err != nil {
		return err
	}
	lane := u.small
	if cost > smallCost {
		lane, cost = u.large, min(max(cost, u.largeBudget/largeAtOnce), u.largeBudget)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if lane.Acquire(u.ctx, cost) != nil {
		return errBusy()
	}
	u.lane, u.weight = lane, cost
	u.connection.working.Store(true)
	u.buffers.release(&u.buffer)
	return nil
}

// workOnHistory is [usage.work] for a page of stored attestations, one of which may be of the largest size.
func (u *usage) workOnHistory() error { return u.work(u.largeBudget) }

func (u *usage) endWork() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lane != nil {
		u.lane.Release(u.weight)
		u.lane = nil
		u.connections.advance(u.connection)
		u.connection.working.Store(false)
	}
}

// startDownload waits for a turn to stream this many bytes of files.
func (u *usage) startDownload(bytes int64) error {
	u.endWork()
	if bytes <= chunkBytes {
		return nil
	}
	return u.downloads.take(u.ctx, &u.download, 1)
}

func (u *usage) progressed() {
	u.connections.advance(u.connection)
	u.buffers.advance(&u.buffer)
	u.downloads.advance(&u.download)
}

func (u *usage) release() {
	u.endWork()
	u.buffers.release(&u.buffer)
	u.downloads.release(&u.download)
}
