package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"ccp/pkg/frost"
)

// ErrCursor means that a cursor is not one that [Store.Evidence] returned.
var ErrCursor = errors.New("the cursor is not one that this server gave out")

// SpendNonce records a signed request until it is too old to be accepted. It is
// [ErrConflict] if the key has used the nonce before.
func (s *Store) SpendNonce(ctx context.Context, keyID frost.KeyID, nonce frost.Nonce, now, until frost.Time) error {
	return s.update(ctx, func(t tx) error {
		// The newest of the expired ones stay: if the clock has jumped ahead, they have not expired.
		_, err := t.exec(`DELETE FROM request_nonces WHERE keep_until <
			(SELECT MAX(keep_until) FROM request_nonces WHERE keep_until < $1) - $2`,
			now, int64(replayWindow.Seconds()))
		if err != nil {
			return err
		}
		return t.claim(`INSERT INTO request_nonces (key_id, nonce, keep_until) VALUES ($1, $2, $3)
			ON CONFLICT DO NOTHING`, keyID[:], nonce[:], until)
	})
}

// AddReadToken stores a token for an identity, dropping its oldest if it has many.
func (s *Store) AddReadToken(ctx context.Context, keyID frost.KeyID, g frost.ReadGrant) error {
	return s.update(ctx, func(t tx) error { return t.addReadToken(keyID, g.Token, g.Expires) })
}

// Reader returns the identity that a read token is for, if it has not expired.
func (s *Store) Reader(ctx context.Context, token string, now frost.Time) (keyID frost.KeyID, err error) {
	var raw []byte
	err = s.read.row(ctx, `SELECT t.key_id FROM read_tokens t JOIN identities i ON i.key_id = t.key_id
		WHERE t.token_hash = $1 AND t.expires_at > $2 AND i.revoked_at = 0`, hash(token), now).Scan(&raw)
	copy(keyID[:], raw)
	return keyID, err
}

// Profile returns what is held on an identity, less its evidence.
func (s *Store) Profile(ctx context.Context, keyID frost.KeyID) (*frost.MyData, error) {
	me := &frost.MyData{KeyID: keyID, ReadTokensExpire: []frost.Time{}}
	var key []byte
	err := s.read.row(ctx, `SELECT public_key, name, channel, label, enrolled_at, invited_at,
		hook_repaired_at, hook_repaired_places FROM identities WHERE key_id = $1`, keyID[:]).
		Scan(&key, &me.Name, &me.Channel, &me.Label, &me.Enrolled, &me.Invited, &me.HookRepair.Time,
			repairedPlaces{&me.HookRepair})
	if err != nil {
		return nil, err
	}
	copy(me.PublicKey[:], key)
	keys, _, err := s.keysOf(ctx, keyID)
	if err != nil {
		return nil, err
	}
	me.EarlierKeys = slices.DeleteFunc(keys, func(k frost.PublicKey) bool { return k == me.PublicKey })
	rows, err := s.read.db.QueryContext(ctx, `SELECT expires_at FROM read_tokens WHERE key_id = $1 ORDER BY expires_at`,
		keyID[:])
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var expires frost.Time
		if err := rows.Scan(&expires); err != nil {
			return nil, err
		}
		me.ReadTokensExpire = append(me.ReadTokensExpire, expires)
	}
	return me, rows.Err()
}

// pageBytes ends a page of evidence, however few records it has.
const pageBytes = 4 << 20

// keysOf returns the keys of the name that keyID has, newest first.
func (s *Store) keysOf(ctx context.Context, keyID frost.KeyID) (keys []frost.PublicKey, ids [][]byte, err error) {
	err = s.read.scan(ctx, `SELECT public_key, key_id FROM identities WHERE name_key = (SELECT name_key FROM identities
		WHERE key_id = $1)
		ORDER BY `+newestKeyFirst, []any{keyID[:]}, func(rows *sql.Rows) error {
		var key frost.PublicKey
		var raw, id []byte
		err := rows.Scan(&raw, &id)
		copy(key[:], raw)
		keys, ids = append(keys, key), append(ids, id)
		return err
	})
	return keys, ids, err
}

var errPageFull = errors.New("the page is full")

// Evidence returns up to limit of the records of an identity's name after
// cursor, newest first, and the cursor of the rest, or "". The first cursor is "".
func (s *Store) Evidence(
	ctx context.Context, keyID frost.KeyID, cursor string, limit int,
) (page []frost.Evidence, next string, err error) {
	key, arrival, nonce := uint(0), int64(math.MaxInt64), []byte{0}
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, "%d.%d.%x", &key, &arrival, &nonce); err != nil {
			return nil, "", ErrCursor
		}
	}
	_, ids, err := s.keysOf(ctx, keyID)
	page = []frost.Evidence{}
	counted, bytes := map[frost.Digest]bool{}, 0
	add := func(rows *sql.Rows) error {
		if len(page) == limit || bytes > pageBytes {
			return errPageFull
		}
		var e frost.Evidence
		var set, attestation, receipt, findings []byte
		var setBytes int
		if err := rows.Scan(&arrival, &nonce, &set, &attestation, &receipt, &findings, &setBytes); err != nil {
			return err
		}
		if err := errors.Join(json.Unmarshal(attestation, &e.Attestation),
			json.Unmarshal(receipt, &e.Receipt)); err != nil {
			return err
		}
		if findings != nil {
			if err := json.Unmarshal(findings, &e.Receipt.Findings); err != nil {
				return err
			}
		}
		copy(e.ObservationSet[:], set)
		bytes += len(attestation) + len(receipt) + len(findings)
		if !counted[e.ObservationSet] {
			counted[e.ObservationSet], bytes = true, bytes+setBytes
		}
		page = append(page, e)
		return nil
	}
	// One key at a time, so that each page is read in the order of an index.
	for ; err == nil && key < uint(len(ids)); key, arrival = key+1, math.MaxInt64 {
		err = s.read.scan(ctx,
			`SELECT a.arrival, a.nonce, a.observation_set, a.attestation, a.receipt,
			(SELECT f.findings FROM finding_sets f WHERE f.digest = a.finding_set), length(o.observations)
			FROM attestations a JOIN observation_sets o ON o.digest = a.observation_set
			WHERE a.key_id = $1 AND (a.arrival, a.nonce) < ($2, $3) ORDER BY a.arrival DESC, a.nonce DESC LIMIT $4`,
			[]any{ids[key], arrival, nonce, limit + 1}, add)
		if errors.Is(err, errPageFull) {
			return page, fmt.Sprintf("%d.%d.%x", key, arrival, nonce), nil
		}
	}
	return page, "", err
}

// Observations returns the list that an [frost.Evidence] names.
func (s *Store) Observations(ctx context.Context, set frost.Digest) (list []frost.Observation, err error) {
	var data []byte
	err = s.read.row(ctx, `SELECT observations FROM observation_sets WHERE digest = $1`, set[:]).Scan(&data)
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	return list, err
}
