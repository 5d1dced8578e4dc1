package store

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"ccp/pkg/frost"
)

func TestSweepHistory(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		busy, gone := s.addHost(t, "busy", ""), s.addHost(t, "gone", "")
		var adding sync.WaitGroup
		for i := range 2*sweepRows + 10 {
			adding.Go(func() {
				if err := s.addReceipt(t, frost.Receipt{KeyID: busy, Time: frost.Time(1 + i%2)},
					fmt.Sprint("old", i%3)); err != nil {
					t.Error(err)
				}
			})
		}
		adding.Wait()
		must(t, s.addReceipt(t, frost.Receipt{KeyID: gone, Time: 1}, "old0"))
		must(t, s.addReceipt(t, frost.Receipt{KeyID: gone, Time: 2}, "old1"))
		replayable := frost.Receipt{
			KeyID: busy, Nonce: frost.NewNonce(), Time: frost.At(today.Time().Add(-2 * frost.MaxClockSkew)),
		}
		for _, r := range []frost.Receipt{{KeyID: busy, Time: today - 7200}, replayable, {KeyID: busy}} {
			must(t, s.addReceipt(t, r, "new"))
		}
		for _, step := range []struct {
			keep time.Duration
			want string
		}{
			{30 * 24 * time.Hour, "0 deleted, 515 left, 4 sets"},
			{2 * time.Hour, "511 deleted, 4 left, 2 sets"},
			{time.Second, "1 deleted, 3 left, 2 sets"},
		} {
			deleted, err := s.SweepHistory(t.Context(), today, step.keep)
			must(t, err)
			got := fmt.Sprintf("%d deleted, %s left, %s sets", deleted, s.value(t, `SELECT count(*) FROM attestations`),
				s.value(t, `SELECT count(*) FROM observation_sets`))
			if got != step.want {
				t.Errorf("keeping %s: %s, want %s", step.keep, got, step.want)
			}
		}
		if err := s.addReceipt(t, replayable, "new"); !errors.Is(err, ErrConflict) {
			t.Errorf("a replay after the sweep: %v", err)
		}
		evidence, _, err := s.Evidence(t.Context(), gone, "", 9)
		if must(t, err); len(evidence) != 1 || evidence[0].Receipt.Time != 2 {
			t.Errorf("a host that went quiet keeps %+v", evidence)
		}
	})
}

// Two sets take turns, so each is collected just as it is about to be named again.
func TestSweepingFailsNoAttestation(t *testing.T) {
	onBothLocations(t, func(t *testing.T, at Location) {
		s, other := createAt(t, at), createAt(t, at)
		key, done := s.addHost(t, "ann", ""), make(chan struct{})
		var sweeper sync.WaitGroup
		defer sweeper.Wait()
		defer close(done)
		sweeper.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
				}
				if _, err := other.SweepHistory(t.Context(), today, time.Hour); err != nil {
					t.Error(err)
					return
				}
			}
		})
		for i := range 300 {
			must(t, s.addReceipt(t, frost.Receipt{KeyID: key, Time: 1}, fmt.Sprint(i%2)))
		}
	})
}
