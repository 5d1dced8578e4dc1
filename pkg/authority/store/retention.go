package store

import (
	"context"
	"errors"
	"math"
	"time"

	"ccp/pkg/frost"
)

const (
	sweepRows = 250
	// An attestation's row is also what refuses its nonce. Its time may be one
	// skew ahead and is accepted for another, and replicas' clocks differ too.
	replayWindow = 3 * frost.MaxClockSkew
)

// An age orders attestations, oldest first.
type age struct{ received, arrival int64 }

// ConfirmedTime returns a time, no later than now, that has surely been reached even if the clock is wrong.
// Each receipt shows that a host's clock agreed. A host may share the wrong clock, so a gap between
// receipts counts as maxGap at most, until those after it span a day.
func (s *Store) ConfirmedTime(ctx context.Context, now frost.Time, maxGap time.Duration) (frost.Time, error) {
	const latest = `SELECT COALESCE(MAX(received_at), 0) FROM attestations WHERE received_at <= $1`
	var newest, dayBefore frost.Time
	if err := s.read.row(ctx, latest, now).Scan(&newest); err != nil {
		return 0, err
	}
	err := s.read.row(ctx, latest, newest-24*60*60).Scan(&dayBefore)
	return min(newest, dayBefore+frost.Time(maxGap/time.Second)), err
}

// SweepHistory deletes the attestations older than keep, and the
// lists that only they named. It spares each key's latest, and any that could
// be replayed. It works in small commits with pauses, so it may be stopped at
// any point, and run by several replicas at once.
func (s *Store) SweepHistory(ctx context.Context, now frost.Time, keep time.Duration) (deleted int, err error) {
	cutoff := now.Time().Add(-max(keep, replayWindow)).Unix()
	for from, last := (age{-1, 0}), false; !last; {
		started := time.Now()
		var to age
		err := s.read.row(ctx, `SELECT received_at, arrival FROM attestations WHERE (received_at, arrival) > ($1, $2)
			AND received_at < $3
			ORDER BY received_at, arrival LIMIT 1 OFFSET $4`, from.received, from.arrival, cutoff, sweepRows-1).
			Scan(&to.received, &to.arrival)
		last = errors.Is(err, ErrNotFound)
		if last {
			to = age{cutoff - 1, math.MaxInt64}
		} else if err != nil {
			return deleted, err
		}
		var n int
		if err := s.update(ctx, func(t tx) (err error) { n, err = t.sweep(from, to); return err }); err != nil {
			return deleted, err
		}
		deleted, from = deleted+n, to
		time.Sleep(min(time.Since(started), time.Second)) // attestations get half of the writer's time at least
	}
	return deleted, s.update(ctx, func(t tx) error {
		if err := t.sweepHeld(frost.Time(cutoff)); err != nil {
			return err
		}
		_, err := t.exec(`UPDATE identities SET hook_repaired_at = 0, hook_repaired_places = ''
			WHERE hook_repaired_at > 0 AND hook_repaired_at < $1`, cutoff)
		return err
	})
}

func (t tx) sweep(from, to age) (deleted int, err error) {
	if err := t.exclude(lockHistory); err != nil {
		return 0, err
	}
	rows, err := t.Query(`DELETE FROM attestations WHERE (received_at, arrival) > ($1, $2)
		AND (received_at, arrival) <= ($3, $4)
		AND EXISTS (SELECT 1 FROM attestations n WHERE n.key_id = attestations.key_id
		AND n.arrival > attestations.arrival)
		RETURNING observation_set, finding_set`, from.received, from.arrival, to.received, to.arrival)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	sets, findingSets := map[string]bool{}, map[string]bool{}
	for ; rows.Next(); deleted++ {
		var set, findingSet []byte
		if err := rows.Scan(&set, &findingSet); err != nil {
			return 0, err
		}
		sets[string(set)], findingSets[string(findingSet)] = true, true
	}
	if err := rows.Err(); err != nil {
		return 0, err
	}
	for set := range sets {
		_, err := t.exec(`DELETE FROM observation_sets WHERE digest = $1 AND NOT EXISTS (SELECT 1 FROM attestations
			WHERE observation_set = $1)`, []byte(set))
		if err != nil {
			return 0, err
		}
	}
	for set := range findingSets {
		_, err := t.exec(`DELETE FROM finding_sets WHERE digest = $1 AND NOT EXISTS (SELECT 1 FROM attestations
			WHERE finding_set = $1)`, []byte(set))
		if err != nil {
			return 0, err
		}
	}
	return deleted, nil
}
