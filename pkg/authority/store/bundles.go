package store

import (
	"context"
	"encoding/json"
	"time"

	"ccp/pkg/frost"
)

// A Note says who published a version and why, by their own word.
type Note struct {
	Author  string `json:"author,omitempty"`
	Message string `json:"message,omitempty"`
}

// AddBundle stores a manifest that was verified under the root pin. It is
// [ErrConflict] unless that root is still the newest, and the version is above
// the floor and the highest on its channel.
func (s *Store) AddBundle(ctx context.Context, pin frost.Digest, bundle frost.Verified, note Note) error {
	return s.update(ctx, func(t tx) error {
		if err := t.lockAuthority(pin); err != nil {
			return err
		}
		var floor int64
		if err := t.row(`SELECT version_floor FROM authority`).Scan(&floor); err != nil {
			return err
		} else if bundle.Version() <= floor {
			return ErrConflict
		}
		return t.addBundle(bundle, note)
	})
}

// addBundle needs the lock on the authority.
func (t tx) addBundle(bundle frost.Verified, note Note) error {
	m, id := bundle.Manifest(), bundle.ID()
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	var highest int64
	if err := t.row(`SELECT COALESCE(MAX(version), 0) FROM bundles WHERE channel = $1`, m.Channel).
		Scan(&highest); err != nil {
		return err
	} else if m.Version <= highest {
		return ErrConflict
	}
	now := frost.At(time.Now()) // m.Published is by the admin's clock
	behind, err := t.compliantOn(m.Channel, highest, now)
	if err != nil {
		return err
	}
	err = t.claim(`INSERT INTO bundles (id, channel, version, signer, published_at, files, manifest, author, message)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
		id[:], m.Channel, m.Version, m.KeyID[:], m.Published, len(m.Artifacts), data, note.Author, note.Message)
	if err != nil {
		return err
	}
	published := EventData{Channel: m.Channel, Version: m.Version, Note: note}
	events := []Event{{Type: EventPublished, Time: m.Published, Data: published}}
	return t.queue(append(events, fellBehind(behind, now)...)...)
}

// A Version is one published bundle.
type Version struct {
	Channel   string       `json:"channel"`
	Version   int64        `json:"version"`
	BundleID  frost.Digest `json:"bundle_id"`
	Published frost.Time   `json:"published"`
	Files     int          `json:"files"`
	Note
}

// Versions returns every bundle, by channel and then newest first.
func (s *Store) Versions(ctx context.Context) ([]Version, error) {
	rows, err := s.read.db.QueryContext(ctx, `SELECT id, channel, version, published_at, files, author, message
		FROM bundles ORDER BY channel, version DESC`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	versions := []Version{}
	for rows.Next() {
		var v Version
		var id []byte
		if err := rows.Scan(&id, &v.Channel, &v.Version, &v.Published, &v.Files, &v.Author, &v.Message); err != nil {
			return nil, err
		}
		copy(v.BundleID[:], id)
		versions = append(versions, v)
	}
	return versions, rows.Err()
}

// Latest returns the id and version of a channel's newest bundle.
func (s *Store) Latest(ctx context.Context, channel string) (id frost.Digest, version int64, err error) {
	var raw []byte
	err = s.read.row(ctx, `SELECT id, version FROM bundles WHERE channel = $1 ORDER BY version DESC LIMIT 1`, channel).
		Scan(&raw, &version)
	copy(id[:], raw)
	return id, version, err
}

// Manifest returns the JSON of a bundle's manifest.
func (s *Store) Manifest(ctx context.Context, id frost.Digest) ([]byte, error) {
	var data []byte
	err := s.read.row(ctx, `SELECT manifest FROM bundles WHERE id = $1`, id[:]).Scan(&data)
	return data, err
}
