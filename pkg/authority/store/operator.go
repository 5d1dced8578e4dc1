package store

import (
	"bytes"
	"context"
)

// SetOperatorToken makes token the only operator token.
func (s *Store) SetOperatorToken(ctx context.Context, token string) error {
	return s.update(ctx, func(t tx) error { return t.claim(`UPDATE authority SET operator_hash = $1`, hash(token)) })
}

// SetSupportToken makes token the only support token.
func (s *Store) SetSupportToken(ctx context.Context, token string) error {
	return s.update(ctx, func(t tx) error { return t.claim(`UPDATE authority SET support_hash = $1`, hash(token)) })
}

// StaffToken reports whether token is the operator token, or the support token.
func (s *Store) StaffToken(ctx context.Context, token string) (operator, support bool, err error) {
	var operatorHash, supportHash []byte
	err = s.read.row(ctx, `SELECT operator_hash, support_hash FROM authority`).Scan(&operatorHash, &supportHash)
	return bytes.Equal(operatorHash, hash(token)), bytes.Equal(supportHash, hash(token)), err
}

// CountIdentities returns how many keys are enrolled and not revoked.
func (s *Store) CountIdentities(ctx context.Context) (n int64, err error) {
	err = s.read.row(ctx, `SELECT count(*) FROM identities WHERE revoked_at = 0`).Scan(&n)
	return n, err
}
