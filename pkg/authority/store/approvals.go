package store

import (
	"context"
	"encoding/json"
	"errors"

	"ccp/pkg/frost"
)

// ErrTooManyApprovals means that an identity has its limit of open requests.
var ErrTooManyApprovals = errors.New("too many open approval requests")

// FileApproval stores f's request, unless it is there or has expired, and takes
// out the grants that wait for it. Of racing calls, one gets each grant.
func (s *Store) FileApproval(
	ctx context.Context, f *frost.ApprovalFiling, now frost.Time,
) (grants []frost.ApprovalGrant, err error) {
	err = s.update(ctx, func(t tx) error {
		if f.Expires > now {
			if err := t.addApproval(f, now); err != nil {
				return err
			}
		}
		grants, err = t.takeGrants(f.Request, f.KeyID, now)
		return err
	})
	return grants, err
}

func (t tx) addApproval(f *frost.ApprovalFiling, now frost.Time) error {
	// This changes nothing. It locks the identity's row, so that its requests are counted one at a time.
	if active, err := t.exec(`UPDATE identities SET label = label WHERE key_id = $1 AND revoked_at = 0`,
		f.KeyID[:]); err != nil {
		return err
	} else if !active {
		return ErrRevoked
	}
	added, err := t.exec(`INSERT INTO approval_requests (digest, key_id, expires_at, sealed) VALUES ($1, $2, $3, $4)
		ON CONFLICT DO NOTHING`,
		f.Request[:], f.KeyID[:], f.Expires, f.Sealed)
	if err != nil || !added {
		return err
	}
	var open int
	if err := t.row(`SELECT COUNT(*) FROM approval_requests WHERE key_id = $1 AND expires_at > $2`, f.KeyID[:], now).
		Scan(&open); err != nil {
		return err
	} else if open > frost.MaxOpenApprovals {
		return ErrTooManyApprovals
	}
	for _, approver := range f.Approvers {
		_, err := t.exec(`INSERT INTO approval_readers (digest, approver, granted_at) VALUES ($1, $2, 0)
			ON CONFLICT DO NOTHING`, f.Request[:], approver[:])
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tx) takeGrants(request frost.Digest, keyID frost.KeyID, now frost.Time) ([]frost.ApprovalGrant, error) {
	rows, err := t.Query(`DELETE FROM approval_grants WHERE digest = $1 AND key_id = $2 AND expires_at > $3
		RETURNING document`, request[:], keyID[:], now)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	grants := []frost.ApprovalGrant{}
	for rows.Next() {
		var data []byte
		var g frost.ApprovalGrant
		if err := errors.Join(rows.Scan(&data), json.Unmarshal(data, &g)); err != nil {
			return nil, err
		}
		grants = append(grants, g)
	}
	return grants, rows.Err()
}

// WithdrawApproval deletes an identity's request, if it is there, and its grants.
func (s *Store) WithdrawApproval(ctx context.Context, keyID frost.KeyID, request frost.Digest) error {
	return s.update(ctx, func(t tx) error {
		if _, err := t.exec(`DELETE FROM approval_requests WHERE digest = $1 AND key_id = $2`, request[:],
			keyID[:]); err != nil {
			return err
		}
		_, err := t.exec(`DELETE FROM approval_grants WHERE digest = $1 AND key_id = $2`, request[:], keyID[:])
		return err
	})
}

// Approvals returns a page of the open requests that name approver, in the
// order of their digests, from the first that is greater than after.
func (s *Store) Approvals(
	ctx context.Context, approver frost.KeyID, after frost.Digest, now frost.Time,
) (frost.ApprovalPage, error) {
	page := frost.ApprovalPage{Requests: []frost.RelayedApproval{}}
	rows, err := s.read.db.QueryContext(ctx, `SELECT q.digest, q.expires_at, q.sealed, i.name, i.key_id, r.granted_at
		FROM approval_readers r JOIN approval_requests q ON q.digest = r.digest JOIN identities i ON i.key_id = q.key_id
		WHERE r.approver = $1 AND r.digest > $2 AND q.expires_at > $3 ORDER BY r.digest`, approver[:], after[:], now)
	if err != nil {
		return page, err
	}
	defer rows.Close()
	for size := 0; rows.Next(); {
		if size >= frost.MaxApprovalPageBytes/2 {
			page.Next = page.Requests[len(page.Requests)-1].Request
			return page, nil
		}
		var item frost.RelayedApproval
		var digest, keyID []byte
		if err := rows.Scan(&digest, &item.Expires, &item.Sealed, &item.Name, &keyID, &item.Granted); err != nil {
			return page, err
		}
		copy(item.Request[:], digest)
		copy(item.KeyID[:], keyID)
		page.Requests = append(page.Requests, item)
		size += 512 + len(item.Sealed)*4/3 // as JSON
	}
	return page, rows.Err()
}

// OpenApprovals returns the open requests that an identity has filed.
func (s *Store) OpenApprovals(
	ctx context.Context, keyID frost.KeyID, now frost.Time,
) (open []frost.OpenApproval, err error) {
	rows, err := s.read.db.QueryContext(ctx, `SELECT digest, expires_at FROM approval_requests WHERE key_id = $1
		AND expires_at > $2 ORDER BY expires_at`, keyID[:], now)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var item frost.OpenApproval
		var digest []byte
		if err := rows.Scan(&digest, &item.Expires); err != nil {
			return nil, err
		}
		copy(item.Request[:], digest)
		open = append(open, item)
	}
	return open, rows.Err()
}

// AddGrant keeps g for the machine that asked. It is [ErrNotFound] unless an
// open request names g's approver, and [ErrConflict] if that approver has left
// this grant or a later one before.
func (s *Store) AddGrant(ctx context.Context, g *frost.ApprovalGrant, now frost.Time) error {
	document, err := json.Marshal(g)
	if err != nil {
		return err
	}
	approver := g.Approver.ID()
	// Anyone can sign a grant, so an unknown approver is refused before the write lock is taken.
	var keyID []byte
	err = s.read.row(ctx, `SELECT q.key_id FROM approval_requests q JOIN approval_readers r ON r.digest = q.digest
		WHERE q.digest = $1 AND r.approver = $2 AND q.expires_at > $3`, g.Request[:], approver[:], now).Scan(&keyID)
	if err != nil {
		return err
	}
	return s.update(ctx, func(t tx) error {
		err := t.claim(`UPDATE approval_readers SET granted_at = $3 WHERE digest = $1 AND approver = $2
			AND granted_at < $3`, g.Request[:], approver[:], g.Time)
		if err != nil {
			return err
		}
		_, err = t.exec(`INSERT INTO approval_grants (digest, approver, key_id, expires_at, document)
			VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (digest, approver) DO UPDATE SET expires_at = $4, document = $5`, g.Request[:], approver[:],
			keyID, g.Expires, document)
		return err
	})
}

// SweepApprovals deletes the requests and grants that expired after from, and no later than to.
func (s *Store) SweepApprovals(ctx context.Context, from, to frost.Time) error {
	const expired = ` WHERE expires_at > $1 AND expires_at <= $2`
	return s.update(ctx, func(t tx) error {
		if _, err := t.exec(`DELETE FROM approval_requests`+expired, from, to); err != nil {
			return err
		}
		_, err := t.exec(`DELETE FROM approval_grants`+expired, from, to)
		return err
	})
}
