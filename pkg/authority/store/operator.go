package store

import (
	"context"
	"strings"

	"ccp/pkg/frost"
)

// SetOperatorToken makes token the only operator token.
func (s *Store) SetOperatorToken(ctx context.Context, token string) error {
	return s.update(ctx, func(t tx) error { return t.claim(`UPDATE authority SET operator_hash = $1`, hash(token)) })
}

// IsOperatorToken reports whether token is the operator token.
func (s *Store) IsOperatorToken(ctx context.Context, token string) (is bool, err error) {
	err = s.read.row(ctx, `SELECT EXISTS (SELECT 1 FROM authority WHERE operator_hash = $1)`, hash(token)).Scan(&is)
	return is, err
}

// NameTaken reports whether [Store.AddInvite] would refuse name.
func (s *Store) NameTaken(ctx context.Context, name string, now frost.Time) (taken bool, err error) {
	err = s.read.row(ctx, `SELECT EXISTS (SELECT 1 FROM invites WHERE name_key = $1 AND (key_id IS NOT NULL OR expires_at > $2))`,
		strings.ToLower(name), now).Scan(&taken)
	return taken, err
}

// CountIdentities returns how many keys are enrolled.
func (s *Store) CountIdentities(ctx context.Context) (n int64, err error) {
	err = s.read.row(ctx, `SELECT count(*) FROM identities`).Scan(&n)
	return n, err
}
