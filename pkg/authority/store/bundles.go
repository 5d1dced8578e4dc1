package store

import (
	"context"
	"encoding/json"

	"ccp/pkg/frost"
)

// AddBundle stores a manifest. It is [ErrConflict] unless its version is the
// highest on its channel.
func (s *Store) AddBundle(ctx context.Context, bundle frost.Verified) error {
	data, err := json.Marshal(bundle.Manifest())
	if err != nil {
		return err
	}
	id := bundle.ID()
	return s.update(ctx, func(t tx) error {
		return t.claim(`INSERT INTO bundles (id, channel, version, manifest) SELECT $1, $2, $3, $4
			WHERE NOT EXISTS (SELECT 1 FROM bundles WHERE channel = $2 AND version >= $3) ON CONFLICT DO NOTHING`,
			id[:], bundle.Channel(), bundle.Version(), data)
	})
}

// Latest returns the id and version of a channel's newest bundle.
func (s *Store) Latest(ctx context.Context, channel string) (id frost.Digest, version int64, err error) {
	var raw []byte
	err = s.read.row(ctx, `SELECT id, version FROM bundles WHERE channel = $1 ORDER BY version DESC LIMIT 1`, channel).Scan(&raw, &version)
	copy(id[:], raw)
	return id, version, err
}

// Manifest returns the JSON of a bundle's manifest.
func (s *Store) Manifest(ctx context.Context, id frost.Digest) ([]byte, error) {
	var data []byte
	err := s.read.row(ctx, `SELECT manifest FROM bundles WHERE id = $1`, id[:]).Scan(&data)
	return data, err
}
