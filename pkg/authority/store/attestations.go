package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"ccp/pkg/frost"
)

// A record is one attestation on its way to disk.
type record struct {
	receipt                                    *frost.Receipt
	set                                        frost.Digest
	observations, attestationJSON, receiptJSON []byte
	replayed                                   bool
}

// A group is the records that share one commit.
type group struct {
	records []*record
	done    chan struct{}
	err     error
}

// A recorder gathers the records that arrive during one commit into the next,
// so that a busy server pays for one sync per group.
type recorder struct {
	committing sync.Mutex
	mu         sync.Mutex
	next       *group
}

// AddAttestation durably stores a with its receipt. It is [ErrConflict] if the
// key has used that nonce before.
func (s *Store) AddAttestation(ctx context.Context, a *frost.Attestation, receipt *frost.Receipt) error {
	r := &record{receipt: receipt}
	rest := *a
	rest.Observations = nil
	var errs [3]error
	r.observations, errs[0] = json.Marshal(a.Observations)
	r.attestationJSON, errs[1] = json.Marshal(&rest)
	r.receiptJSON, errs[2] = json.Marshal(receipt)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	r.set = frost.Sum(r.observations)

	g, leader := s.recorder.join(r)
	if leader {
		s.recorder.commit(g, func() error {
			// The group must not fail because its leader's client left.
			return s.update(context.WithoutCancel(ctx), g.insert)
		})
	}
	<-g.done
	if g.err == nil && r.replayed {
		return ErrConflict
	}
	return g.err
}

// join adds r to the next group. Its first member is the leader, which commits.
func (c *recorder) join(r *record) (g *group, leader bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if leader = c.next == nil; leader {
		c.next = &group{done: make(chan struct{}), err: errors.New("the commit did not finish")}
	}
	c.next.records = append(c.next.records, r)
	return c.next, leader
}

// commit waits for the group before g, closes g to new members and writes it.
func (c *recorder) commit(g *group, write func() error) {
	defer close(g.done)
	c.committing.Lock()
	defer c.committing.Unlock()
	c.mu.Lock()
	c.next = nil
	c.mu.Unlock()
	g.err = write()
}

// insert takes each kind of row in one order, so that replicas cannot deadlock.
func (g *group) insert(t tx) error {
	// Or retention could collect a set between finding it here and naming it.
	if err := t.share(lockHistory); err != nil {
		return err
	}
	slices.SortFunc(g.records, func(a, b *record) int { return bytes.Compare(a.set[:], b.set[:]) })
	for i, r := range g.records {
		if i == 0 || r.set != g.records[i-1].set {
			if _, err := t.exec(`INSERT INTO observation_sets (digest, observations) VALUES ($1, $2) ON CONFLICT DO NOTHING`, r.set[:], r.observations); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(g.records, func(a, b *record) int {
		return cmp.Or(bytes.Compare(a.receipt.KeyID[:], b.receipt.KeyID[:]), bytes.Compare(a.receipt.Nonce[:], b.receipt.Nonce[:]))
	})
	for _, r := range g.records {
		// A key's arrivals rise even if this replica's clock is behind another's.
		fresh, err := t.exec(`INSERT INTO attestations (key_id, nonce, received_at, arrival, verdict, observation_set, attestation, receipt)
			VALUES ($1, $2, $3, COALESCE((SELECT MAX(arrival) + 1 FROM attestations WHERE key_id = $1 AND arrival >= $4), $4), $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
			r.receipt.KeyID[:], r.receipt.Nonce[:], int64(r.receipt.Time), time.Now().UnixNano(), string(r.receipt.Verdict), r.set[:], r.attestationJSON, r.receiptJSON)
		if err != nil {
			return err
		}
		r.replayed = !fresh
	}
	for _, r := range g.records {
		if r.replayed {
			continue
		}
		_, err := t.exec(`UPDATE identities SET attested_at = $2, attested_channel = $3, attested_version = $4, last_verdict = $5, last_findings = $6 WHERE key_id = $1`,
			r.receipt.KeyID[:], int64(r.receipt.Time), r.receipt.Channel, r.receipt.BundleVersion, string(r.receipt.Verdict), int64(len(r.receipt.Findings)))
		if err != nil {
			return err
		}
	}
	return nil
}
