package store

import (
	"context"
	"errors"
	"strings"

	"ccp/pkg/frost"
)

// An Invite is a name that is held for whoever has the token.
type Invite struct {
	Token            string
	Name             string
	Channel          string // "" for the name's last channel, or else the default
	Created, Expires frost.Time
	Replace          bool // take the name from an open invite now, and from a key when redeemed

	Taken *Holder // set by [Store.AddInvites]
}

// A Holder is what keeps a name from being invited.
type Holder struct {
	Name    string
	Revoked bool
	Until   frost.Time // when the holder is an open invite
}

var errDryRun = errors.New("dry run")

// AddInvites stores every invite or none, and fills in each one's Channel. If
// any name is taken it sets Taken, on all such, and is [ErrConflict]. Adding an open
// invite again is no conflict.
func (s *Store) AddInvites(ctx context.Context, invites []Invite, dryRun bool) error {
	err := s.update(ctx, func(t tx) (outcome error) {
		if dryRun {
			outcome = errDryRun
		}
		for i := range invites {
			if err := t.addInvite(&invites[i]); err != nil {
				return err
			} else if invites[i].Taken != nil {
				outcome = ErrConflict
			}
		}
		return outcome
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func (t tx) addInvite(in *Invite) error {
	key := strings.ToLower(in.Name)
	// An expired or replaced invite is deleted. This also waits for a
	// redemption in progress, so that the identity it makes is seen below.
	displaced := in.Created
	if in.Replace {
		displaced = 1 << 62
	}
	var open Holder
	var channel string
	err := t.row(`UPDATE invites SET name = name WHERE name_key = $1 AND key_id IS NULL
		RETURNING name, channel, expires_at`, key).Scan(&open.Name, &channel, &open.Until)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	var enrolled Holder
	err = t.row(`SELECT name, channel, revoked_at <> 0 FROM identities WHERE name_key = $1
		ORDER BY revoked_at <> 0, revoked_at DESC LIMIT 1`, key).Scan(&enrolled.Name, &channel, &enrolled.Revoked)
	if err == nil && !in.Replace {
		in.Taken = &enrolled
		return nil
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if in.Channel == "" {
		in.Channel = frost.DefaultChannel
		if in.Replace && channel != "" {
			in.Channel = channel
		}
	}
	added, err := t.exec(`INSERT INTO invites (token_hash, name_key, name, channel, created_at, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (name_key) WHERE key_id IS NULL DO UPDATE
		SET token_hash = $1, name = $3, channel = $4, created_at = $5, expires_at = $6
		WHERE invites.expires_at <= $7 OR invites.token_hash = $1`, hash(in.Token), key, in.Name, in.Channel,
		in.Created, in.Expires, displaced)
	if err == nil && !added {
		in.Taken = &open
		return t.row(`SELECT name, expires_at FROM invites WHERE name_key = $1 AND key_id IS NULL`, key).
			Scan(&open.Name, &open.Until)
	}
	return err
}

// NameTaken reports whether an invite for name would have to replace something.
func (s *Store) NameTaken(ctx context.Context, name string, now frost.Time) (taken bool, err error) {
	err = s.read.row(ctx, `SELECT EXISTS (SELECT 1 FROM identities WHERE name_key = $1)
		OR EXISTS (SELECT 1 FROM invites WHERE name_key = $1 AND key_id IS NULL AND expires_at > $2)`,
		strings.ToLower(name), now).Scan(&taken)
	return taken, err
}
