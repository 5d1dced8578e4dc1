package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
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
	Uses             int  // above 0, it enrols that many machines under names that start with Name

	Taken *Holder // set by [Store.AddInvites]
}

// A Holder is what keeps a name from being invited.
type Holder struct {
	Name    string
	Revoked bool
	Until   frost.Time // when the holder is an open invite

	channel   string
	tokenHash string
	key       frost.KeyID
	moved     int64 // the sequence of its last move
	report    LastReport
}

// AddInvites stores every invite or none, and fills in each one's Channel. If
// any name is taken it sets Taken, on all such, and is [ErrConflict]. Adding an open
// invite again is no conflict.
func (s *Store) AddInvites(ctx context.Context, invites []Invite, dryRun bool) error {
	names := make([]string, len(invites))
	for i, in := range invites {
		names[i] = in.Name
	}
	return s.update(ctx, func(t tx) error {
		enrolled, invited, err := t.holders(names)
		if err != nil {
			return err
		}
		var rows [][]any
		for i := range invites {
			in, nameKey := &invites[i], strings.ToLower(names[i])
			in.settle(enrolled[nameKey], invited[nameKey])
			if in.Taken == nil {
				rows = append(rows, []any{
					hex.EncodeToString(hash(in.Token)), nameKey, in.Name, in.Channel,
					int64(in.Created), int64(in.Expires), in.Uses,
				})
			}
		}
		switch {
		case len(rows) < len(invites):
			return ErrConflict
		case dryRun || len(rows) == 0:
			return nil
		}
		return t.putInvites(rows)
	})
}

// settle fills in Channel and Taken, given what holds the name now.
func (in *Invite) settle(enrolled, invited *Holder) {
	if earlier := cmp.Or(enrolled, invited); in.Replace && earlier != nil {
		in.Channel = cmp.Or(in.Channel, earlier.channel)
	}
	in.Channel = cmp.Or(in.Channel, frost.DefaultChannel)
	switch {
	case enrolled != nil && (!in.Replace || in.Uses > 0): // a prefix is never a machine's name too
		in.Taken = enrolled
	case invited != nil && !in.Replace && invited.Until > in.Created && invited.tokenHash != string(hash(in.Token)):
		in.Taken = invited
	}
}

func (t tx) putInvites(rows [][]any) error {
	list, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	tokenHash := `unhex(r.value->>0)`
	if t.postgres {
		tokenHash = `decode(r.value->>0, 'hex')`
	}
	// Without a WHERE, SQLite would read ON as the start of a join's condition.
	_, err = t.exec(`INSERT INTO invites (token_hash, name_key, name, channel, created_at, expires_at, uses)
		SELECT `+tokenHash+`, r.value->>1, r.value->>2, r.value->>3, CAST(r.value->>4 AS BIGINT),
		CAST(r.value->>5 AS BIGINT), CAST(r.value->>6 AS BIGINT) FROM `+t.jsonRows()+` WHERE true
		ON CONFLICT (name_key) WHERE key_id IS NULL DO UPDATE
		SET token_hash = excluded.token_hash, name = excluded.name, channel = excluded.channel,
		created_at = excluded.created_at, expires_at = excluded.expires_at, uses = excluded.uses,
		used = CASE WHEN invites.token_hash = excluded.token_hash THEN invites.used ELSE 0 END`, string(list))
	return err
}

// jsonRows is a table r of the JSON arrays in $1, so that one statement serves any number of rows.
func (t tx) jsonRows() string {
	if t.postgres {
		return `jsonb_array_elements($1::text::jsonb) r`
	}
	return `json_each($1) r`
}

// holders returns the newest key and the unspent invite of each name that has one, by name in lower
// case. No name changes hands until the transaction ends.
func (t tx) holders(names []string) (enrolled, invited map[string]*Holder, err error) {
	keys := make([][1]string, len(names))
	for i, name := range names {
		keys[i][0] = strings.ToLower(name)
	}
	list, err := json.Marshal(keys)
	if err := cmp.Or(err, t.exclude(lockNames)); err != nil {
		return nil, nil, err
	}
	named := `name_key IN (SELECT r.value->>0 FROM ` + t.jsonRows() + `)`
	enrolled, invited = map[string]*Holder{}, map[string]*Holder{}
	err = t.scan(`SELECT name, channel, revoked_at <> 0, key_id, move_sequence, attested_channel, attested_format
		FROM identities WHERE `+named+`
		ORDER BY revoked_at = 0, revoked_at`, string(list), func(rows *sql.Rows) error {
		var h Holder
		var key []byte
		var format int
		err := rows.Scan(&h.Name, &h.channel, &h.Revoked, &key, &h.moved, &h.report.BundleChannel, &format)
		h.report.IgnoresMoves = h.report.BundleChannel != "" && format < frost.EvidenceFormat
		copy(h.key[:], key)
		enrolled[strings.ToLower(h.Name)] = &h
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	err = t.scan(`SELECT name, channel, expires_at, token_hash FROM invites WHERE key_id IS NULL AND `+named,
		string(list), func(rows *sql.Rows) error {
			var h Holder
			err := rows.Scan(&h.Name, &h.channel, &h.Until, &h.tokenHash)
			invited[strings.ToLower(h.Name)] = &h
			return err
		})
	return enrolled, invited, err
}

func (t tx) scan(query string, arg any, each func(*sql.Rows) error) error {
	rows, err := t.Query(query, arg)
	if err != nil {
		return err
	}
	return eachRow(rows, each)
}

// An OpenInvite is an invite that has been neither spent nor revoked. It may have expired.
type OpenInvite struct {
	Name    string     `json:"name"` // a prefix, if it is shared
	Shared  bool       `json:"shared"`
	Channel string     `json:"channel"`
	Uses    int        `json:"uses"`
	Used    int        `json:"used"`
	Created frost.Time `json:"created"`
	Expires frost.Time `json:"expires"`
}

// OpenInvites lists the shared invites, and then the others, by name.
func (s *Store) OpenInvites(ctx context.Context) ([]OpenInvite, error) {
	list := []OpenInvite{}
	err := s.read.scan(ctx, `SELECT name, channel, uses, used, created_at, expires_at FROM invites
		WHERE key_id IS NULL ORDER BY uses = 0, name_key`, nil, func(rows *sql.Rows) error {
		var in OpenInvite
		err := rows.Scan(&in.Name, &in.Channel, &in.Uses, &in.Used, &in.Created, &in.Expires)
		in.Shared, in.Uses = in.Uses > 0, max(in.Uses, 1)
		list = append(list, in)
		return err
	})
	return list, err
}

// NameTaken reports whether an invite for name would have to replace something.
func (s *Store) NameTaken(ctx context.Context, name string, now frost.Time) (taken bool, err error) {
	err = s.read.row(ctx, `SELECT EXISTS (SELECT 1 FROM identities WHERE name_key = $1)
		OR EXISTS (SELECT 1 FROM invites WHERE name_key = $1 AND key_id IS NULL AND expires_at > $2)`,
		strings.ToLower(name), now).Scan(&taken)
	return taken, err
}
