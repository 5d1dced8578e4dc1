package store

import (
	"context"
	"errors"
	"strings"

	"ccp/pkg/frost"
)

// Revoke ends a name's open invite and its active key, and reports which there
// were. It is [ErrNotFound] if the name has neither an invite nor a history.
func (s *Store) Revoke(ctx context.Context, name string, now frost.Time) (key, invite bool, err error) {
	nameKey := strings.ToLower(name)
	err = s.update(ctx, func(t tx) error {
		// Deleting the invite first waits for a redemption in progress, so its key is revoked too.
		if invite, err = t.exec(`DELETE FROM invites WHERE name_key = $1 AND key_id IS NULL`, nameKey); err != nil {
			return err
		}
		if key, err = t.revokeName(nameKey, now); err != nil || key || invite {
			return err
		}
		return t.row(`SELECT name FROM identities WHERE name_key = $1 LIMIT 1`, nameKey).Scan(&name)
	})
	return key, invite, err
}

// revokeName revokes a name's active key, if it has one.
func (t tx) revokeName(nameKey string, now frost.Time) (bool, error) {
	var keyID []byte
	err := t.row(`SELECT key_id FROM identities WHERE name_key = $1 AND revoked_at = 0`, nameKey).Scan(&keyID)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return t.revokeKey(keyID, now)
}

// revokeKey keeps a key's history, and takes away all that it could still use.
func (t tx) revokeKey(keyID []byte, now frost.Time) (bool, error) {
	active, err := t.exec(`UPDATE identities SET revoked_at = $2 WHERE key_id = $1 AND revoked_at = 0`, keyID, now)
	if err != nil || !active {
		return false, err
	}
	for _, table := range []string{"invites", "read_tokens", "approval_requests", "approval_grants"} {
		if _, err := t.exec(`DELETE FROM `+table+` WHERE key_id = $1`, keyID); err != nil {
			return false, err
		}
	}
	return true, nil
}
