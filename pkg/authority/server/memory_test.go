package server

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestAFullPoolEvictsWhoeverHasStalledLongest(t *testing.T) {
	p := pool{budget: 3}
	var evicted []int
	shares := make([]share, 4)
	for i := range shares {
		shares[i].evict = func() { evicted = append(evicted, i) }
	}
	for i := range 3 {
		p.tryTake(&shares[i], 1)
	}
	p.advance(&shares[0])
	if !p.tryTake(&shares[3], 2) || !slices.Equal(evicted, []int{1, 2}) {
		t.Errorf("evicted %v", evicted)
	}
	p.grace = time.Hour
	if p.tryTake(&shares[1], 1) {
		t.Error("a share that is making progress was evicted")
	}
	shares[0].progress, shares[3].progress = time.Time{}, time.Time{}
	shares[0].working.Store(true)
	if !p.tryTake(&shares[1], 1) || !slices.Equal(evicted, []int{1, 2, 3}) {
		t.Errorf("with the oldest waiting for the server, evicted %v", evicted)
	}
	for i := range shares {
		p.release(&shares[i])
	}
	if p.used != 0 {
		t.Errorf("%d are still in use", p.used)
	}
}

func TestSmallRequestsDoNotWaitForLargeOnes(t *testing.T) {
	mem := newMemory(Limits{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	large, small := usage{memory: mem, ctx: ctx}, usage{memory: mem, ctx: ctx}
	large.connection, small.connection = new(share), new(share)
	if large.work(1<<40) != nil || small.work(smallCost) != nil {
		t.Fatal("a small request got no memory")
	}
	if mem.large.TryAcquire(1) {
		t.Error("a large request left room for another")
	}
}
