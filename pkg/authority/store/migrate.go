package store

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

// Migrations are numbered from 0001 with no gaps, and never change once released.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate applies the migrations that the database lacks, all or none. Processes
// that start together take turns.
func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	return s.update(ctx, func(t tx) error {
		if err := t.exclude(lockSchema); err != nil {
			return err
		}
		if _, err := t.Exec(`CREATE TABLE IF NOT EXISTS ` + s.versions + ` (version BIGINT PRIMARY KEY)`); err != nil {
			return err
		}
		var version int
		if err := t.row(`SELECT COALESCE(MAX(version), 0) FROM ` + s.versions).Scan(&version); err != nil {
			return err
		}
		if version > len(files) {
			return fault.Failed.Errorf("the database has schema %d, and this release reads up to %d", version,
				len(files)).Hint("upgrade ccpd")
		}
		for ; version < len(files); version++ {
			script, err := migrations.ReadFile(files[version])
			if err != nil {
				return err
			}
			if _, err := t.Exec(string(script)); err != nil {
				return fmt.Errorf("%s: %w", files[version], err)
			}
			if version+1 == 3 { // its new column comes from receipts, which SQL cannot read on both engines
				if err := t.fillDriftedPlaces(); err != nil {
					return fmt.Errorf("%s: %w", files[version], err)
				}
			}
			if _, err := t.exec(`INSERT INTO `+s.versions+` (version) VALUES ($1)`, version+1); err != nil {
				return err
			}
		}
		return nil
	})
}

// fillDriftedPlaces notes where each key that is drifted has its findings.
func (t tx) fillDriftedPlaces() error {
	rows, err := t.Query(`SELECT (SELECT a.receipt FROM attestations a WHERE a.key_id = i.key_id
		ORDER BY a.arrival DESC LIMIT 1) FROM identities i WHERE i.last_verdict = 'drifted'`)
	if err != nil {
		return err
	}
	defer rows.Close()
	marks := map[frost.KeyID]string{}
	for rows.Next() {
		var data []byte
		var r frost.Receipt
		if err := rows.Scan(&data); err != nil {
			return err
		}
		if json.Unmarshal(data, &r) == nil { // a damaged row must not keep the server from starting
			marks[r.KeyID] = driftedIn(&r)
		}
	}
	if err := errors.Join(rows.Err(), rows.Close()); err != nil {
		return err
	}
	for keyID, places := range marks {
		_, err := t.exec(`UPDATE identities SET drifted_places = $2 WHERE key_id = $1`, keyID[:], places)
		if err != nil {
			return err
		}
	}
	return nil
}
