package store

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"ccp/pkg/frost"
)

const newestKeyFirst = `revoked_at = 0 DESC, revoked_at DESC, enrolled_at DESC, key_id DESC`

// A HostKey is a key that a name has had.
type HostKey struct {
	KeyID    frost.KeyID `json:"key_id"`
	Enrolled frost.Time  `json:"enrolled"`
	Revoked  frost.Time  `json:"revoked,omitzero"` // or replaced
}

// A HostPage is a host and some of its receipts.
type HostPage struct {
	Time    frost.Time      `json:"time"`
	Host    Host            `json:"host"`
	Keys    []HostKey       `json:"keys"`             // newest first
	Next    string          `json:"next,omitempty"`   // absent on the last page
	History []frost.Receipt `json:"history,omitzero"` // of all its keys, newest first
}

// Host returns a name's state and up to limit of its receipts after cursor. The
// first cursor is "". It fails with [ErrNotFound] or [ErrCursor].
func (s *Store) Host(ctx context.Context, name, cursor string, limit int, now frost.Time) (page HostPage, err error) {
	before, nameKey := int64(math.MaxInt64), strings.ToLower(name)
	if cursor != "" {
		if before, err = strconv.ParseInt(cursor, 10, 64); err != nil {
			return page, ErrCursor
		}
	}
	found, err := s.Fleet(ctx, FleetQuery{name: nameKey, Limit: 1}, now)
	if err != nil {
		return page, err
	} else if name == "" || len(found.Hosts) == 0 {
		return page, ErrNotFound
	}
	page = HostPage{Time: now, Host: found.Hosts[0], Keys: []HostKey{}, History: []frost.Receipt{}}
	err = s.read.scan(ctx, `SELECT key_id, enrolled_at, revoked_at FROM identities WHERE name_key = $1
		ORDER BY `+newestKeyFirst, []any{nameKey}, func(rows *sql.Rows) error {
		var key HostKey
		var id []byte
		err := rows.Scan(&id, &key.Enrolled, &key.Revoked)
		copy(key.KeyID[:], id)
		page.Keys = append(page.Keys, key)
		return err
	})
	if err != nil {
		return page, err
	}
	// The inner query sorts index entries, and not receipts.
	bytes := 0
	err = s.read.scan(ctx, `SELECT p.arrival, (SELECT r.receipt FROM attestations r WHERE r.key_id = p.key_id
		AND r.arrival = p.arrival LIMIT 1)
		FROM (SELECT a.key_id, a.arrival FROM identities i JOIN attestations a ON a.key_id = i.key_id
			WHERE i.name_key = $1 AND a.arrival < $2 ORDER BY a.arrival DESC LIMIT $3) p
		ORDER BY p.arrival DESC`, []any{nameKey, before, limit + 1}, func(rows *sql.Rows) error {
		if len(page.History) == limit || bytes > pageBytes {
			return errPageFull
		}
		var data []byte
		var r frost.Receipt
		err := errors.Join(rows.Scan(&before, &data), json.Unmarshal(data, &r))
		page.History, bytes = append(page.History, r), bytes+len(data)
		return err
	})
	if errors.Is(err, errPageFull) {
		page.Next, err = strconv.FormatInt(before, 10), nil
	}
	return page, err
}

// NewSession returns what a browser keeps in place of a staff token. The token
// cannot be had from it, every replica can check it, and it ends at until or
// when the token is replaced.
func NewSession(token string, until frost.Time) string { return session(hash(token), int64(until)) }

func session(tokenHash []byte, until int64) string {
	mac := hmac.New(sha256.New, tokenHash)
	fmt.Fprint(mac, "ccpd fleet session 1 ", until)
	return fmt.Sprintf("%d.%x", until, mac.Sum(nil))
}

// IsSession reports whether text is from [NewSession], and has not ended.
func (s *Store) IsSession(ctx context.Context, text string, now frost.Time) (bool, error) {
	var hashes [2][]byte
	if err := s.read.row(ctx, `SELECT operator_hash, support_hash FROM authority`).
		Scan(&hashes[0], &hashes[1]); err != nil {
		return false, err
	}
	digits, _, _ := strings.Cut(text, ".")
	until, _ := strconv.ParseInt(digits, 10, 64) // text that is no number matches no session
	for _, tokenHash := range hashes {
		if len(tokenHash) > 0 && until > int64(now) && hmac.Equal([]byte(text), []byte(session(tokenHash, until))) {
			return true, nil
		}
	}
	return false, nil
}
