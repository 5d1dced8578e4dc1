package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

// A MissingError lists the names that have neither an invite nor a history.
type MissingError struct{ Names []string }

func (e *MissingError) Error() string {
	return "no machine or invite has the name " + ui.Some(e.Names, 20)
}

// knownHolders is [tx.holders] that fails with a [*MissingError] unless every name has one.
func (t tx) knownHolders(names []string) (enrolled, invited map[string]*Holder, err error) {
	if enrolled, invited, err = t.holders(names); err != nil {
		return nil, nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return enrolled[strings.ToLower(name)] != nil || invited[strings.ToLower(name)] != nil
	})
	if len(missing) > 0 {
		return nil, nil, &MissingError{missing}
	}
	return enrolled, invited, nil
}

// excludeNamesAndAttestations comes before a change to many identities. A batch of
// attestations takes the same rows in another order, which could deadlock.
func (t tx) excludeNamesAndAttestations() error {
	return errors.Join(t.exclude(lockNames), t.exclude(lockHistory))
}

// A Revocation says what was ended. A second one ends nothing.
type Revocation struct {
	Name   string `json:"name"`
	Key    bool   `json:"key_revoked"`
	Invite bool   `json:"invite_revoked"`
}

// Revoke ends the open invite and the active key of every name, or else fails with a [*MissingError].
func (s *Store) Revoke(ctx context.Context, names []string, now frost.Time) (ended []Revocation, err error) {
	err = s.update(ctx, func(t tx) error {
		if err := t.excludeNamesAndAttestations(); err != nil {
			return err
		}
		enrolled, _, err := t.knownHolders(names)
		if err != nil {
			return err
		}
		var keys []frost.KeyID
		for _, name := range names {
			if h := enrolled[strings.ToLower(name)]; h != nil {
				keys = append(keys, h.key)
			}
		}
		return t.changeHosts(ctx, keys, now, func() error {
			ended, err = t.revokeNames(names, now)
			return err
		})
	})
	return ended, err
}

func (t tx) revokeNames(names []string, now frost.Time) (ended []Revocation, err error) {
	for _, name := range names {
		r, nameKey := Revocation{Name: name}, strings.ToLower(name)
		r.Invite, err = t.exec(`DELETE FROM invites WHERE name_key = $1 AND key_id IS NULL`, nameKey)
		if err != nil {
			return nil, err
		}
		if r.Key, err = t.revokeName(nameKey, now); err != nil {
			return nil, err
		}
		ended = append(ended, r)
	}
	return ended, nil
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
