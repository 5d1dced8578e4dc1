package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"ccp/pkg/frost"
)

// A Placement is the channel that a name is on, and what a move of it must name.
type Placement struct {
	Name     string      `json:"name"`
	Channel  string      `json:"channel"`
	KeyID    frost.KeyID `json:"key_id,omitzero"` // zero if it has no active key
	Invited  bool        `json:"invited"`
	Sequence int64       `json:"sequence"` // of its last move
	LastReport
}

// A LastReport is what a machine's latest attestation says about moving it. It is zero if there is none.
type LastReport struct {
	BundleChannel string `json:"bundle_channel,omitempty"`
	IgnoresMoves  bool   `json:"ignores_moves,omitempty"` // its ccp is too old
}

// Placements returns one for each name, or fails with a [*MissingError].
func (s *Store) Placements(ctx context.Context, names []string) (list []Placement, err error) {
	err = s.update(ctx, func(t tx) error {
		enrolled, invited, err := t.knownHolders(names)
		if err != nil {
			return err
		}
		for _, name := range names {
			p := Placement{Name: name}
			if h := invited[strings.ToLower(name)]; h != nil {
				p.Channel, p.Invited = h.channel, true
			}
			if h := enrolled[strings.ToLower(name)]; h != nil && !h.Revoked {
				p.Channel, p.KeyID, p.Sequence, p.LastReport = h.channel, h.key, h.moved, h.report
			}
			list = append(list, p)
		}
		return nil
	})
	return list, err
}

// AddMoves puts each name's key and invites on its new channel. It changes nothing, and is
// [ErrConflict], if any name's key or last move is no longer that of its [Placement].
func (s *Store) AddMoves(ctx context.Context, moves []frost.Move, now frost.Time) error {
	var all, required []*statement
	var keys []frost.KeyID
	for _, m := range moves {
		open := &statement{
			query: `UPDATE invites SET channel = $1 WHERE name_key = $2 AND key_id IS NULL`,
			args:  []any{m.Channel, strings.ToLower(m.Name)},
		}
		all = append(all, open)
		if m.KeyID == (frost.KeyID{}) {
			required = append(required, open)
			continue
		}
		spent, key, err := moveKey(m)
		if err != nil {
			return err
		}
		all, required, keys = append(all, spent, key), append(required, key), append(keys, m.KeyID)
	}
	return s.update(ctx, func(t tx) error {
		if err := t.excludeNamesAndAttestations(); err != nil {
			return err
		}
		if err := t.changeHosts(ctx, keys, now, func() error { return t.execAll(ctx, all) }); err != nil {
			return err
		}
		for _, s := range required {
			if !s.hit {
				return ErrConflict
			}
		}
		return nil
	})
}

// moveKey returns what moves an enrolled key, and the invite that it has spent and may redeem again.
func moveKey(m frost.Move) (spent, key *statement, err error) {
	document, err := json.Marshal(m)
	spent = &statement{query: `UPDATE invites SET channel = $1 WHERE key_id = $2`, args: []any{m.Channel, m.KeyID[:]}}
	key = &statement{
		query: `UPDATE identities SET channel = $1, last_move = $2, move_sequence = $3
			WHERE key_id = $4 AND name_key = $5 AND revoked_at = 0 AND move_sequence < $3`,
		args: []any{m.Channel, document, m.Sequence, m.KeyID[:], strings.ToLower(m.Name)},
	}
	return spent, key, err
}

// movesToRepeat returns what makes each key's last move again, in tables that may lack it.
func (t tx) movesToRepeat() (repeat []*statement, err error) {
	rows, err := t.Query(`SELECT last_move FROM identities WHERE move_sequence > 0`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var document []byte
		var m frost.Move
		if err := errors.Join(rows.Scan(&document), json.Unmarshal(document, &m)); err != nil {
			return nil, err
		}
		spent, key, err := moveKey(m)
		if err != nil {
			return nil, err
		}
		repeat = append(repeat, spent, key)
	}
	return repeat, rows.Err()
}

// LastMove returns a key's latest move, or nil if it has none or is not enrolled.
func (s *Store) LastMove(ctx context.Context, key frost.KeyID) (m *frost.Move, err error) {
	var document []byte
	err = s.read.row(ctx, `SELECT last_move FROM identities WHERE key_id = $1 AND move_sequence > 0`, key[:]).
		Scan(&document)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(document, &m)
	return m, err
}
