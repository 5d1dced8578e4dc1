package store

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"ccp/pkg/frost"
)

// Why an invite that exists cannot be redeemed.
var (
	ErrExpired  = errors.New("the invite has expired")
	ErrSpent    = errors.New("the invite was redeemed by another key")
	ErrKeyInUse = errors.New("the key is enrolled under another name")
)

// maxReadTokens bounds what repeated redemptions can store for one identity.
const maxReadTokens = 10

// hash is the only form in which a token is stored. Tokens are random, so a
// fast hash is enough.
func hash(token string) []byte {
	sum := frost.Sum([]byte(token))
	return sum[:]
}

// An Invite is a name that is held for whoever has the token.
type Invite struct {
	Name, Channel    string
	Created, Expires frost.Time
	Spent            bool
}

// AddInvite stores an open invite, in place of one for that name that expired
// unused. Any other invite for the name is returned with [ErrConflict].
func (s *Store) AddInvite(ctx context.Context, token string, in Invite) (holder Invite, err error) {
	key := strings.ToLower(in.Name)
	err = s.update(ctx, func(t tx) error {
		err := t.row(`SELECT name FROM identities WHERE name_key = $1`, key).Scan(&holder.Name)
		if holder.Spent = err == nil; holder.Spent {
			return ErrConflict
		}
		err = t.claim(`INSERT INTO invites (token_hash, name_key, name, channel, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (name_key) WHERE key_id IS NULL DO UPDATE SET token_hash = $1, name = $3, channel = $4, created_at = $5, expires_at = $6
			WHERE invites.key_id IS NULL AND invites.expires_at <= $5`,
			hash(token), key, in.Name, in.Channel, in.Created, in.Expires)
		if errors.Is(err, ErrConflict) {
			return errors.Join(err, t.row(`SELECT name, channel, created_at, expires_at, key_id IS NOT NULL FROM invites WHERE name_key = $1 AND key_id IS NULL`, key).
				Scan(&holder.Name, &holder.Channel, &holder.Created, &holder.Expires, &holder.Spent))
		}
		return err
	})
	return holder, err
}

// An Identity is an enrolled key.
type Identity struct {
	Key           frost.PublicKey
	Name, Channel string
}

// A Redemption asks to enrol a key with an invite's token.
type Redemption struct {
	Token            string
	Key              frost.PublicKey
	Label            string
	Now              frost.Time
	ReadToken        string
	ReadTokenExpires frost.Time
}

// Redeem spends an invite and stores the identity and its read token, all or
// nothing. The key that spent an invite may redeem it again at any time. It
// fails with [ErrNotFound], [ErrExpired], [ErrSpent] or [ErrKeyInUse].
func (s *Store) Redeem(ctx context.Context, r Redemption) (Identity, error) {
	token, keyID, who := hash(r.Token), r.Key.ID(), Identity{Key: r.Key}
	// A stranger's guess should not queue for the write lock.
	if err := s.read.row(ctx, `SELECT name FROM invites WHERE token_hash = $1`, token).Scan(&who.Name); err != nil {
		return Identity{}, err
	}
	err := s.update(ctx, func(t tx) error {
		first, err := t.exec(`UPDATE invites SET key_id = $1 WHERE token_hash = $2 AND key_id IS NULL AND expires_at > $3`, keyID[:], token, r.Now)
		if err != nil {
			return err
		}
		var winner []byte
		err = t.row(`SELECT name, channel, key_id FROM invites WHERE token_hash = $1`, token).Scan(&who.Name, &who.Channel, &winner)
		switch {
		case err != nil:
			return err
		case winner == nil:
			return ErrExpired
		case !bytes.Equal(winner, keyID[:]):
			return ErrSpent
		case first:
			err := t.claim(`INSERT INTO identities (key_id, public_key, name, channel, label, enrolled_at, name_key) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
				keyID[:], r.Key[:], who.Name, who.Channel, r.Label, r.Now, strings.ToLower(who.Name))
			if errors.Is(err, ErrConflict) {
				return ErrKeyInUse
			} else if err != nil {
				return err
			}
		}
		return t.addReadToken(keyID, r.ReadToken, r.ReadTokenExpires)
	})
	return who, err
}

func (t tx) addReadToken(keyID frost.KeyID, token string, expires frost.Time) error {
	_, err := t.exec(`DELETE FROM read_tokens WHERE key_id = $1 AND token_hash NOT IN
		(SELECT token_hash FROM read_tokens WHERE key_id = $1 ORDER BY expires_at DESC LIMIT $2)`, keyID[:], maxReadTokens-1)
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT INTO read_tokens (token_hash, key_id, expires_at) VALUES ($1, $2, $3)`, hash(token), keyID[:], expires)
	return err
}

// Identity returns the identity whose key has the given id.
func (s *Store) Identity(ctx context.Context, keyID frost.KeyID) (Identity, error) {
	var who Identity
	var key []byte
	err := s.read.row(ctx, `SELECT public_key, name, channel FROM identities WHERE key_id = $1`, keyID[:]).Scan(&key, &who.Name, &who.Channel)
	copy(who.Key[:], key)
	return who, err
}
